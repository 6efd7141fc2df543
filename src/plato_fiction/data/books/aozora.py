"""Aozora Bunko's text format: a title, a legend, the story with ruby and notes, and a colophon."""

import re
import unicodedata

from .blocks import Heading, Manuscript
from .ruby import strip_ruby

_LEGEND = re.compile(r"^-{10,}\s*\n(?=.{0,40}記号について)(?:.*\n){1,80}?-{10,}", re.MULTILINE)
_COLOPHON = re.compile(r"^(?:底本[：:]|［＃本文終わり］)", re.MULTILINE)
# Markup never spans lines or holds its own opening mark, so one that is not closed deletes nothing.
_NOTE = re.compile(r"［＃[^［］\n]*］")
_GAIJI = re.compile(r"※［＃([^［］\n]*)］")
#: The format's own marks are written as gaiji where they are text. They wait as noncharacters until the markup is gone.
_MARKS, _WAITING = "《》［］〔〕｜＃※", "".join(map(chr, range(0xFDD0, 0xFDD9)))
_WAITS = re.compile(f"[{_WAITING}]")
_MARK_NAMES = (
    "始め二重山括弧 終わり二重山括弧 始め角括弧 終わり角括弧 始めきっこう 終わりきっこう 縦線 井げた 米印".split()
)
_HEADING = re.compile(r"(?:［＃|」は)[大中小]見出し］")
_HEADING_LINES = re.compile(r"［＃ここから([大中小]見出し］)\n((?:[^［\n]*\n){1,4})(?=［＃ここで.見出し終わり)")
_PAGE_BREAK = re.compile(r"［＃改(?:ページ|丁|見開き)］")
_ACCENTED = re.compile(r"〔([^〔〕\n]+)〕")
# The notation has no escape, so the apostrophe of qu'il and the comma of "donc," must stay what they are.
_ACCENT = re.compile(r"[ao]e&|s&|[!?]@|[odl]/|(?!(?<=q)u')[aeiou][`'^:~_]|[au]&|n~|y[':]|[cghjs]\^|c,(?=[aou])", re.I)
_COMBINING = str.maketrans("`'^:~_&,", "\u0300\u0301\u0302\u0308\u0303\u0304\u030a\u0327")
_LETTERS = dict(zip("ae& oe& s& !@ ?@ o/ d/ l/".split(), "æœß¡¿øđł", strict=True))
_JIS_CODE = re.compile(r"(?<![\d-])([12])-([0-9]{1,2})-([0-9]{1,2})(?!\d)")
_UNICODE = re.compile(r"U\+([0-9A-Fa-f]{4,5})")


def is_aozora(text: str) -> bool:
    return "［＃" in text or "\n底本：" in text or "記号について】" in text


def read_aozora(text: str) -> Manuscript:
    size = len(text)
    if legend := _LEGEND.search(text, 0, 10_000):
        text = text[legend.end() :]
    if colophon := _COLOPHON.search(text, max(0, len(text) - 20_000)):
        text = text[: colophon.start()]
    text = _HEADING_LINES.sub(lambda lines: f"［＃{lines[1]}{' '.join(lines[2].split())}\n", text)
    waiting = dict(zip(_MARKS, _WAITING, strict=True))
    text = _GAIJI.sub(lambda note: waiting.get(character := gaiji(note[1]), character), text)
    text = strip_ruby(text, certain=bool(legend))
    text = _ACCENTED.sub(_with_accents, text).replace("／″＼", "〴〵").replace("／＼", "〳〵")
    blocks: list[str] = []
    escaped = any(mark in text for mark in _WAITING)
    for line in text.split("\n"):
        if "［＃" in line:
            heading = _HEADING.search(line) or _PAGE_BREAK.fullmatch(line.strip())
            line = _NOTE.sub("", _NOTE.sub("", line))  # a note may quote another
            if heading:
                blocks.append(Heading(line.strip()))
                continue
        if line := (_WAITS.sub(lambda mark: _MARKS[_WAITING.index(mark[0])], line) if escaped else line).strip():
            blocks.append(line)
    return Manuscript(blocks, removed=size - text.count("\n") - sum(map(len, blocks)))


def _with_accents(phrase: re.Match[str]) -> str:
    """Brackets that hold no accents are only brackets."""
    text, count = _ACCENT.subn(_accented, phrase[1])
    return text if count else phrase[0]


def _accented(notation: re.Match[str]) -> str:
    if letter := _LETTERS.get(notation[0].lower()):
        return letter.upper() if notation[0][0].isupper() else letter
    return unicodedata.normalize("NFC", notation[0].translate(_COMBINING))


def gaiji(description: str) -> str:
    """The character that a note describes by its code, or the customary stand-in if it gives none."""
    if (code := _UNICODE.search(description)) and unicodedata.category(chr(int(code[1], 16)))[0] != "C":
        return chr(int(code[1], 16))
    if code := _JIS_CODE.search(description):
        plane, row, cell = map(int, code.groups())
        if 0 < row <= 94 and 0 < cell <= 94:
            return (b"\x8f" * (plane - 1) + bytes([0xA0 + row, 0xA0 + cell])).decode("euc_jis_2004", "ignore") or "〓"
    return next((mark for mark, name in zip(_MARKS, _MARK_NAMES, strict=True) if description.startswith(name)), "〓")
