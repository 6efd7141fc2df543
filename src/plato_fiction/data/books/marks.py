"""Removing what transcribers add inside the text: italics, illustrations, footnotes and page numbers."""

import re

from ..files.decoding import TERMINAL_CODE
from .blocks import SCENE_BREAK, Heading

_ITALICS = re.compile(r"(?<!\w)_([^_]+)_|_([^_\s]+)_(?!\w)")
_ASIDE_START = r"\[(?i:illustration|picture|image|frontispiece|footnote|sidenote|transcriber|editor['’]s note)"
_OPENS_ASIDE = re.compile(_ASIDE_START)
_ASIDE = re.compile(rf" ?{_ASIDE_START}(?:[^\[\]]|\[[^\[\]]*\])*+\]")
_REFERENCE = r"\[(?:\^\w{1,20}|\d{1,3}|[*†]{1,3})\]|\{\d{1,4}\}"
_MARK = re.compile(rf" ?(?:{_REFERENCE}|\[(?:Pg|Page|p\.) ?\w{{1,5}}\])|(?<=[\w.,;!?”\"])\[[A-Z]\]")
_NOTE_HEADING = re.compile(r"(?:original )?transcriber.{0,2} notes?[:.]?", re.IGNORECASE)
_FOOTNOTE = re.compile(_REFERENCE)
_RULE = re.compile(r"[-*=~#_+•·◇◆＊※☆★○●□■×─━⁂❦\s]+")
_INVISIBLE = "\0\xad\u200b\u2060\ufeff\x1a\x07\x08\x1b\x7f"
_LONGEST_ASIDE = 6


def strip_invisible(text: str) -> str:
    if "\x1b" in text:
        text = re.sub(TERMINAL_CODE, "", text)
    for character in _INVISIBLE:
        text = text.replace(character, "")
    return text


def strip_marks(blocks: list[str]) -> list[str]:
    kept: list[str] = []
    cited: set[str] = set()
    resume = 0
    for at, block in enumerate(blocks):
        if at < resume:
            continue
        text = block
        if len(text) < 40 and _NOTE_HEADING.fullmatch(text) and at < len(blocks) // 2:
            resume = at + 2  # the note is the next paragraph; one at the end of the book goes with the closing matter
            continue
        if "[" in text or "{" in text:
            if _OPENS_ASIDE.match(text) and (length := _aside_length(blocks[at : at + _LONGEST_ASIDE])):
                resume = at + length
                continue
            if (note := _FOOTNOTE.match(text)) and note[0] in cited:
                cited.remove(note[0])
                continue
            cited.update(_FOOTNOTE.findall(text, 1))
            text = _MARK.sub("", _ASIDE.sub("", text)).strip()
        if "_" in text:
            text = _ITALICS.sub(r"\1\2", text).strip()
        if _RULE.fullmatch(text):
            kept.append(SCENE_BREAK)
        elif isinstance(block, Heading):
            kept.append(Heading(text))
        elif text:
            kept.append(text)
    return kept


def _aside_length(blocks: list[str]) -> int:
    """How many whole paragraphs an aside covers. 0 if it is never closed, so that it deletes nothing."""
    depth = 0
    for length, block in enumerate(blocks, 1):
        depth += block.count("[") - block.count("]")
        if depth <= 0:
            return length if length > 1 and block.endswith("]") else 0
    return 0
