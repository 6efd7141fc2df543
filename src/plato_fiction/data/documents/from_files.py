"""Opening an input, whatever it is, and cutting it into documents."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from ...errors import InputError
from .. import books
from ..dialogue import subtitles
from ..files import archives, remote, tables
from ..files.finding import Input, printable, reading_order
from ..options import Options
from .from_tables import column_names, read_rows
from .from_text import check_is_book, read_dialogue_text
from .kinds import BookFile, Document, Skipped, Stored, Story

_PAPERWORK = re.compile(
    r"(?:(?:data)?licen[cs]e|readme|copying|changelog)(?:[._-](?:mit|apache|cc|en|ja))?(?:\.(?:txt|md|html?))?"
    r"|(?:dataset_infos?|dataset_dict)\.json",
    re.IGNORECASE,
)
_GLANCE = 1000


def read_input(given: Input, options: Options, *, streaming: bool = False) -> Iterator[Document]:
    """Yield at least one document for every file, be it only the reason why it was skipped."""
    if given.on_hub:
        yield from _read_dataset(given, options, streaming)
        return
    try:
        _check_name(PurePosixPath(given.name).name)
        if not given.is_remote and not Path(given.location).is_file():
            raise InputError("not a regular file")
        with archives.reading(), given.open() as file:
            yield from _read_file(given.name, file, options, archives.Allowance(archives.size_of(file)))
    except InputError as error:
        yield Skipped(file=given.name, reason=str(error))


def holds_metadata(inputs: list[Input], options: Options, *, streaming: bool = False) -> bool:
    """Whether any stored session has metadata. A table's columns must be known before its first row is written."""
    # Read as narration, a corpus of conversations is given up at its first rows, as one of stories is below.
    options, glanced = Options(encoding=options.encoding), False
    for given in inputs:
        glance = streaming and given.is_remote  # a stream must not be downloaded before it starts
        if PurePosixPath(given.name.lower().removesuffix(".gz")).suffix in books.SUFFIXES or (glance and glanced):
            continue
        glanced |= glance
        for document in islice(read_input(given, options, streaming=streaming), _GLANCE if glance else None):
            if isinstance(document, Stored) and "metadata" in document.session:
                return True
            if isinstance(document, Story) and document.file == given.name:
                break
    return False


def _read_dataset(given: Input, options: Options, streaming: bool) -> Iterator[Document]:
    splits = remote.open_dataset(given.location, streaming=streaming)
    chosen = min(splits, key=lambda split: (split != "train", not split.startswith("train")))
    for split, rows in splits.items():
        if split != chosen:
            yield Skipped(file=f"{given.name} ({split})", reason=f"only the split {chosen!r} is read")
            continue
        try:
            yield from read_rows(given.name, enumerate(rows, 1), "", options)
        except InputError as error:
            yield Skipped(file=given.name, reason=str(error))


def _check_name(name: str) -> None:
    if name.startswith((".", "~$")):
        raise InputError("hidden")
    if _PAPERWORK.fullmatch(name):
        raise InputError("a licence or readme")


def _read_file(
    name: str, file: IO[bytes], options: Options, allowance: archives.Allowance, depth: int = 0
) -> Iterator[Document]:
    suffixes = PurePosixPath(name.lower()).suffixes
    while suffixes[-1:] == [".gz"]:
        suffixes.pop()
        depth = _deeper(depth)
        file = archives.open_gzip(file, allowance)
    suffix = suffixes[-1] if suffixes else ""
    if not file.read(1):
        raise InputError("empty")
    file.seek(0)
    if suffix == ".zip":
        # Seeking backwards in packed data would unpack it again for every member.
        seekable = io.BytesIO(archives.read_whole(file)) if depth else file
        yield from _read_zip(name, archives.open_zip(seekable), options, allowance, _deeper(depth))
    elif suffix in tables.SUFFIXES:
        rows, encoding = tables.read_table(file, suffix, options.encoding, column_names(options))
        yield from read_rows(name, rows, encoding, options)
    elif suffix not in books.SUFFIXES | subtitles.SUFFIXES and re.fullmatch(r"\.[a-z][a-z0-9]{0,7}", suffix):
        raise InputError(f"{suffix} is not a supported format")
    elif options.style != "dialogue":
        data = archives.read_whole(file)
        if suffix not in books.MARKUP_SUFFIXES:
            check_is_book(data, options)
        yield BookFile(file=name, suffix=suffix, data=data, size=len(data))
    elif suffix in books.MARKUP_SUFFIXES:
        raise InputError("a book, not a dialogue corpus; read it as narration or speech")
    else:
        yield from read_dialogue_text(name, file, options)


def _deeper(depth: int) -> int:
    if depth == archives.MAX_DEPTH:
        raise InputError(f"archives are nested deeper than the limit of {archives.MAX_DEPTH}")
    return depth + 1


def _read_zip(
    name: str, archive: zipfile.ZipFile, options: Options, allowance: archives.Allowance, depth: int
) -> Iterator[Document]:
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if not members:
        raise InputError("an empty archive")
    allowance.spend(sum(member.file_size for member in members))
    seen: Counter[str] = Counter()
    for member in sorted(members, key=lambda member: reading_order(member.filename)):
        path = PurePosixPath(printable(archives.member_name(member)).lstrip("/"))
        seen[str(path)] += 1
        inner = f"{name}/{path}" if seen[str(path)] == 1 else f"{name}/({seen[str(path)]})/{path}"
        try:
            _check_name(path.name)
            with archives.reading(), archives.open_member(archive, member) as file:
                yield from _read_file(inner, file, options, allowance, depth)
        except InputError as error:
            yield Skipped(file=inner, reason=str(error))
