"""Reading a book, in any format, into chapters of paragraphs that hold only the story.

Each format's reader gives a `Manuscript`. From there on all formats share one path: `gutenberg` removes the licence,
`marks` the transcriber's marks, and `chapters` the headings and the matter around the story.
"""

import re
from dataclasses import dataclass

from ...errors import InputError
from ...text.words import detect_language
from ..dialogue.transcripts import END_OF_UTTERANCE
from ..files.archives import reading
from ..files.decoding import decode
from ..selection.tags import check_tags, header_tags
from .aozora import is_aozora, read_aozora, strip_ruby
from .blocks import SCENE_BREAK, Manuscript, rejoin
from .chapters import find_chapters
from .docx import read_docx
from .epub import read_epub
from .gutenberg import isolate_markers, strip_licence
from .html import read_html
from .marks import strip_invisible, strip_marks
from .plain import read_plain

__all__ = ["MARKUP_SUFFIXES", "SCENE_BREAK", "SUFFIXES", "Book", "read_book", "read_story", "strip_invisible"]

MARKUP_SUFFIXES = frozenset([".html", ".htm", ".xhtml", ".epub", ".docx"])
SUFFIXES = MARKUP_SUFFIXES | {".txt", ".text", ".md", ".markdown"}

_HTML = re.compile(r"\s*<(?:!doctype html|html|\?xml|body|p>|p |div[ >]|h[1-6]>)", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Book:
    chapters: list[list[str]]
    language: str
    encoding: str
    #: Characters of text before anything was removed.
    size: int


def read_book(data: bytes, suffix: str, encoding: str | None = None) -> Book:
    if suffix in (".epub", ".docx"):
        with reading():
            return _book(read_epub(data) if suffix == ".epub" else read_docx(data), "")
    text, encoding = decode(data, encoding)
    if text.count("\0") * 100 > len(text):
        raise InputError(f"a binary file, not {encoding} text")
    return read_story(text, suffix, encoding)


def read_story(text: str, suffix: str = "", encoding: str = "") -> Book:
    text = strip_invisible(text).replace("\f", "\n\n")
    if END_OF_UTTERANCE in text[:5000]:
        raise InputError("holds conversations, not a story; read it as dialogue")
    if suffix in MARKUP_SUFFIXES or _HTML.match(text):
        return _book(read_html(text), encoding)
    check_tags(header_tags(text[:20_000].splitlines()))
    if suffix in (".md", ".markdown"):
        from .markdown import read_markdown  # slow to import

        return _book(read_markdown(strip_ruby(text)), encoding)
    if is_aozora(text):
        return _book(read_aozora(text), encoding)
    return _book(Manuscript(read_plain(isolate_markers(strip_ruby(text)))), encoding)


def _book(manuscript: Manuscript, encoding: str) -> Book:
    check_tags([*manuscript.tags, *header_tags(manuscript.blocks)])
    chapters = find_chapters(rejoin(strip_marks(strip_licence(manuscript.blocks))))
    text = " ".join(map(" ".join, chapters))
    if not _LETTER.search(text):
        raise InputError("no story text")
    return Book(chapters, detect_language(text), encoding, manuscript.removed + sum(map(len, manuscript.blocks)))
