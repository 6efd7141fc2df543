"""Reading a book, in any format, into chapters of paragraphs that hold only the story."""

from dataclasses import dataclass

from ...errors import InputError
from ..decoding import decode
from ..dialogue.transcripts import END_OF_UTTERANCE
from ..tags import check_tags, header_tags
from ..words import detect_language
from .aozora import is_aozora, read_aozora
from .blocks import SCENE_BREAK
from .chapters import find_chapters
from .gutenberg import strip_licence
from .marks import strip_marks
from .plain import read_plain

__all__ = ["MARKUP_SUFFIXES", "SCENE_BREAK", "SUFFIXES", "Book", "read_book", "read_story"]

MARKUP_SUFFIXES = frozenset([".html", ".htm", ".xhtml", ".epub", ".docx"])
SUFFIXES = MARKUP_SUFFIXES | {".txt", ".text", ".md", ".markdown"}


@dataclass(frozen=True)
class Book:
    chapters: list[list[str]]
    language: str
    encoding: str
    #: Characters of text before anything was removed.
    size: int


def read_book(data: bytes, suffix: str, encoding: str | None = None) -> Book:
    return read_story(*decode(data, encoding))


def read_story(text: str, encoding: str = "") -> Book:
    if END_OF_UTTERANCE in text[:5000]:
        raise InputError("holds conversations, not a story; read it as dialogue")
    check_tags(header_tags(text[:20_000].splitlines()))
    blocks = read_aozora(text) if is_aozora(text) else read_plain(text)
    return _book(blocks, encoding, sum(map(len, blocks)))


def _book(blocks: list[str], encoding: str, size: int) -> Book:
    chapters = find_chapters(strip_marks(strip_licence(blocks)))
    if not chapters:
        raise InputError("no story text")
    return Book(chapters, detect_language(" ".join(map(" ".join, chapters))), encoding, size)
