"""Reading a book, in any format, into chapters of paragraphs that hold only the story.

Each format's reader gives a `Manuscript`. From there on all formats share one path: `gutenberg` removes the licence,
`marks` the transcriber's marks, `serials` the author's notes, and `chapters` the headings and the matter around the
story. Only a screenplay, whose format leaves nothing in doubt, is cut into chapters by its reader.
"""

import re
from dataclasses import dataclass

from ...errors import InputError
from ...text.words import detect_language, has_japanese
from ..dialogue.corpora import END_OF_UTTERANCE
from ..files.archives import reading
from ..files.decoding import decode
from ..selection.tags import check_tags, header_tags
from . import screenplay
from .aozora import is_aozora, read_aozora
from .blocks import SCENE_BREAK, Heading, Manuscript, SpokenLine, rejoin
from .chapters import find_chapters
from .docx import read_docx
from .epub import read_epub
from .gutenberg import isolate_markers, strip_licence
from .html import read_html
from .marks import strip_invisible, strip_marks
from .narou import episodes
from .pages import join_pages
from .pdf import read_pdf
from .plain import read_plain
from .ruby import strip_web_ruby
from .serials import strip_notes, strip_plugs

__all__ = [
    "MARKUP_SUFFIXES",
    "SCENE_BREAK",
    "SUFFIXES",
    "Book",
    "SpokenLine",
    "read_book",
    "read_story",
    "strip_invisible",
]

MARKUP_SUFFIXES = frozenset([".html", ".htm", ".xhtml", ".epub", ".docx", ".pdf"])
SUFFIXES = MARKUP_SUFFIXES | screenplay.SUFFIXES | {".txt", ".text", ".md", ".markdown"}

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
    if suffix == ".pdf":
        text, tags = read_pdf(data)
        check_tags(tags)
        return read_story(text)
    text, encoding = decode(data, encoding)
    if text.count("\0") * 100 > len(text):
        raise InputError(f"a binary file, not {encoding} text")
    return read_story(text, suffix, encoding)


def read_story(text: str, suffix: str = "", encoding: str = "") -> Book:
    text = strip_invisible(text.replace("\xad\n", "-\n") if "\f" in text else text)
    if END_OF_UTTERANCE in text[:5000]:
        raise InputError("holds conversations, not a story; read it as dialogue")
    if suffix in MARKUP_SUFFIXES or _HTML.match(text):
        return _book(read_html(text.replace("\f", "\n")), encoding)
    check_tags(header_tags(text[:20_000].splitlines()))
    size, text = len(text) - text.count("\n"), join_pages(text)
    if suffix in screenplay.SUFFIXES or screenplay.is_screenplay(text):
        return _with_language(screenplay.read_screenplay(text), encoding, size)
    if suffix in (".md", ".markdown"):
        from .markdown import read_markdown  # slow to import

        return _book(read_markdown(strip_web_ruby(text)), encoding)
    parts = episodes(text) if has_japanese(text[:20_000]) else [text]
    if is_aozora(text):
        return _book(read_aozora("\n［＃改ページ］\n".join(parts)), encoding)
    manuscript = Manuscript(removed=max(0, size - sum(len(part) - part.count("\n") for part in parts)))
    for part in parts:
        manuscript.blocks += read_plain(isolate_markers(strip_web_ruby(part)))
        manuscript.blocks += [Heading()] * (len(parts) > 1)
    return _book(manuscript, encoding)


def _book(manuscript: Manuscript, encoding: str) -> Book:
    check_tags([*manuscript.tags, *header_tags(manuscript.blocks)])
    chapters = find_chapters(rejoin(strip_notes(strip_marks(strip_licence(manuscript.blocks)))))
    return _with_language(strip_plugs(chapters), encoding, manuscript.removed + sum(map(len, manuscript.blocks)))


def _with_language(chapters: list[list[str]], encoding: str, size: int) -> Book:
    text = " ".join(map(" ".join, chapters))
    if not _LETTER.search(text):
        raise InputError("no story text")
    return Book(chapters, detect_language(text), encoding, size)
