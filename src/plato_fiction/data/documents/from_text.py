"""Telling a text that is dialogue from one that is a book."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

from ...errors import InputError
from ..books import strip_invisible
from ..dialogue import Layout, Records, find_layout, read_conversations
from ..dialogue.transcripts import is_only_talk
from ..files import archives, tables
from ..files.decoding import decode, detect_encoding
from ..options import Options
from ..selection.tags import check_tags, header_tags
from .kinds import Document

_HEAD_LINES, _HEAD_BYTES = 50, 4096


def read_dialogue_text(name: str, file: IO[bytes], options: Options) -> Iterator[Document]:
    size = archives.size_of(file)
    lines, encoding = tables.read_lines(file, options.encoding)
    lines = ((strip_invisible(line) if "\x1b" in line else line).replace("\xa0", " ") for line in lines)
    head = list(islice(lines, _HEAD_LINES))
    check_tags(header_tags(head))
    text = Records(head, enumerate(chain(head, lines), 1))
    if not (layout := find_layout(text, of_lines=True)):
        raise InputError(
            "not a dialogue corpus: it has no 'Name: text' lines or __eou__, and is no chat export we know"
        )
    if layout.whole:
        archives.check_size(size)
    for document in read_conversations(name, text, layout):
        document.encoding = encoding
        yield document


def check_is_book(data: bytes, options: Options) -> None:
    """Refuse a text that is dialogue throughout. Most books show in their first lines that they are not."""
    layout, text = None, ""
    with suppress(InputError):  # the book's reader will say why it cannot be decoded
        start = data[:_HEAD_BYTES]
        if layout_of(start.decode(options.encoding or detect_encoding(start), "ignore"), _HEAD_LINES):
            layout = layout_of(text := decode(data, options.encoding)[0])
    if layout and (not layout.like_a_script or (options.style == "narration" and is_only_talk(_lines(text)))):
        raise misplaced(layout)


def layout_of(text: str, lines: int | None = None) -> Layout | None:
    """The layout of dialogue that a text has, or that its first `lines` have."""
    return find_layout(Records(_lines(text)[:lines], iter(())), of_lines=True)


def misplaced(layout: Layout | None) -> InputError:
    return InputError(f"holds conversations{f' ({layout.name})' if layout else ''}, not stories; read it as dialogue")


def _lines(text: str) -> list[str]:
    return strip_invisible(text).replace("\xa0", " ").splitlines(keepends=True)
