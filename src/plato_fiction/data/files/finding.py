"""Finding the files and datasets that a user named."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import xxhash

from ...errors import InputError
from . import remote

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Input:
    """A file, or a Hub dataset. `name` is as short as it can be while it differs from the other inputs' names."""

    name: str
    location: str
    on_hub: bool = False

    @property
    def is_remote(self) -> bool:
        return self.on_hub or "://" in self.location

    def open(self) -> IO[bytes]:
        return remote.open_url(self.location) if self.is_remote else Path(self.location).open("rb")

    def version(self) -> str:
        """A string that changes when the content does."""
        if self.on_hub:
            return remote.dataset_version(self.location)
        if self.is_remote:
            return remote.url_version(self.location)
        digest = xxhash.xxh3_128()
        try:
            if Path(self.location).is_file():
                with self.open() as file:
                    while chunk := file.read(1 << 20):
                        digest.update(chunk)
        except OSError as error:
            return str(error)
        return digest.hexdigest()


def find_inputs(paths: Paths, base: str | os.PathLike[str] | None = None) -> list[Input]:
    """Expand files, folders, globs, URLs and Hub names, in the order given. Paths are relative to `base`."""
    found: dict[str, bool] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(given)
        if not path:
            raise InputError("an empty path was given")
        if "://" in path:
            found.update(dict.fromkeys(remote.find_urls(path), False))
        elif files := _find_local(path, Path(base or "").expanduser()):
            found.update(dict.fromkeys(files, False))
        elif base is None and remote.is_dataset_name(path):
            found[path] = True
        else:
            raise InputError(f"{Path(base or '', path)}: no such file or folder")
    if not found:
        raise InputError("no files were given")
    names = _short_names(list(found))
    return [Input(place if on_hub else names[place], place, on_hub) for place, on_hub in found.items()]


def _find_local(pattern: str, base: Path) -> list[str]:
    path = base / Path(pattern).expanduser()
    if path.exists():
        matches, seen = [path], set[Path]()
    else:
        names = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)  # noqa: PTH111, PTH207
        matches, seen = [base / name for name in names], set()
    files = sorted({os.path.abspath(file) for match in matches for file in _walk(match, seen)}, key=reading_order)  # noqa: PTH100
    if matches and not files:
        raise InputError(f"{path}: the folder is empty")
    return files


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in seen:  # a link may lead back to its own folder
        seen.add(real)
        for child in sorted(path.iterdir()):
            # A hidden folder is listed by itself, so that it is reported once and not file by file.
            yield from [child] if child.name.startswith(".") else _walk(child, seen)


def reading_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `2.txt` before `10.txt`."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def _short_names(locations: list[str]) -> dict[str, str]:
    """The last part of each path, with as many folders before it as it takes to tell them apart."""
    # A URL's query may hold a key, and a file's name may hold bytes that are not text.
    parts = {
        place: Path(printable(place.partition("?")[0] if "://" in place else place)).parts[1:] or (place,)
        for place in locations
    }
    names: dict[str, str] = {}
    depth = 0
    while parts:
        depth += 1
        counts = Counter(path[-depth:] for path in parts.values())
        for place, path in list(parts.items()):
            if counts[path[-depth:]] == 1 or depth > len(path):
                names[place] = "/".join(path[-depth:]) + (f" ({len(names)})" if counts[path[-depth:]] > 1 else "")
                del parts[place]
    return names


def printable(name: str) -> str:
    """A name with control characters and stray bytes spelt out, so that it is safe to store and to show."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], name)
