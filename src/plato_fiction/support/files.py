"""Writing results whole or not at all, and the JSON that they are stored in."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from ..errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

Json = dict[str, Any]

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target`, a file or a new folder, only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        yield scratch / target.name
        (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def json_document(content: Mapping[str, Any]) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()


def json_line(row: Mapping[str, Any]) -> bytes:
    # Some readers take these for line ends.
    line = _encode(row).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
    return f"{line}\n".encode()


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with path.open("wb") as file:
        file.writelines(map(json_line, rows))


def read_json(path: Path) -> Json:
    """The object in a JSON file, or an empty one if there is no such file."""
    return _parse(path.read_bytes(), str(path)) if path.is_file() else {}


def read_model[Model: BaseModel](path: Path, kind: type[Model]) -> Model | None:
    """The checked content of a JSON file, or None if there is no such file."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(read_json(path)) if path.is_file() else None
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format_version",):
            raise InputError(f"{path} has format {first['input']!r}. Upgrade plato-fiction to read it.") from None
        raise InputError(f"{path} is damaged: {first['loc'][0]}: {first['msg']}") from None


def read_rows(path: Path) -> list[Json]:
    """The object on each line of a file, or none if there is no such file."""
    lines = enumerate(path.read_bytes().splitlines() if path.is_file() else [], 1)
    return [_parse(line, f"{path}, line {number},") for number, line in lines if line.strip()]


def _parse(data: bytes, place: str) -> Json:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{place} is damaged: it should hold a JSON object.")
    return content
