"""Aozora Bunko's text format: a title, a legend, the story with ruby and notes, and a colophon.

Japanese web novels write ruby the same way.
"""

import re
import unicodedata

from .blocks import Heading, Manuscript

_LEGEND = re.compile(r"^-{10,}\s*\n(?=.{0,40}記号について)(?:.*\n){1,80}?-{10,}", re.MULTILINE)
_COLOPHON = re.compile(r"^(?:底本[：:]|［＃本文終わり］)", re.MULTILINE)
# Markup never spans lines or holds its own opening mark, so one that is not closed deletes nothing.
_NOTE = re.compile(r"［＃[^［］\n]*］")
_GAIJI = re.compile(r"※［＃([^［］\n]*)］")
_BAR = re.compile(r"[｜|]([^｜|《》\n]{1,60})《[^《》\n]*》")
_ANY_RUBY = re.compile(r"《[^《》\n]{1,60}》")
# Outside Aozora Bunko, 《》 also serve as brackets.
_KANA_RUBY = re.compile(r"《(?<=[^\W\dぁ-ゟ]《)[ぁ-ヿ\s]{1,40}》")
_EMPHASIS = re.compile(r"《《([^《》\n]+)》》")
_HEADING = re.compile(r"(?:［＃|」は)[大中小]見出し］")
_HEADING_LINES = re.compile(r"［＃ここから([大中小]見出し］)\n((?:[^［\n]*\n){1,4})(?=［＃ここで.見出し終わり)")
_PAGE_BREAK = re.compile(r"［＃改(?:ページ|丁|見開き)］")
_ACCENTED = re.compile(r"〔(?=[ -~]{0,300}?[A-Za-z][`'^:~])([ -~]{1,300})〕")
_ACCENT = re.compile(r"[aeiouAEIOU][`'^:]|[nN]~")
_COMBINING = str.maketrans("`'^:~", "\u0300\u0301\u0302\u0308\u0303")
_JIS_CODE = re.compile(r"(?<![\d-])([12])-([0-9]{1,2})-([0-9]{1,2})(?!\d)")
_UNICODE = re.compile(r"U\+([0-9A-Fa-f]{4,5})")


def is_aozora(text: str) -> bool:
    return "［＃" in text or "\n底本：" in text or "記号について】" in text


def strip_ruby(text: str, *, certain: bool = False) -> str:
    """Keep the words and drop their readings. Unless it is `certain` that 《》 hold ruby, they must hold kana."""
    if "《" not in text:
        return text
    return (_ANY_RUBY if certain else _KANA_RUBY).sub("", _BAR.sub(r"\1", _EMPHASIS.sub(r"\1", text)))


def read_aozora(text: str) -> Manuscript:
    size = len(text)
    if legend := _LEGEND.search(text, 0, 10_000):
        text = text[legend.end() :]
    if colophon := _COLOPHON.search(text, max(0, len(text) - 20_000)):
        text = text[: colophon.start()]
    text = _HEADING_LINES.sub(lambda lines: f"［＃{lines[1]}{' '.join(lines[2].split())}\n", text)
    text = strip_ruby(_GAIJI.sub(lambda note: gaiji(note[1]), text), certain=bool(legend))
    text = _ACCENTED.sub(_with_accents, text).replace("／″＼", "〴〵").replace("／＼", "〳〵")
    blocks: list[str] = []
    for line in text.split("\n"):
        if "［＃" in line:
            heading = _HEADING.search(line) or _PAGE_BREAK.fullmatch(line.strip())
            line = _NOTE.sub("", _NOTE.sub("", line))  # a note may quote another
            if heading:
                blocks.append(Heading(line.strip()))
                continue
        if line := line.strip():
            blocks.append(line)
    return Manuscript(blocks, removed=size - text.count("\n") - sum(map(len, blocks)))


def _with_accents(phrase: re.Match[str]) -> str:
    return _ACCENT.sub(lambda letter: unicodedata.normalize("NFC", letter[0].translate(_COMBINING)), phrase[1])


def gaiji(description: str) -> str:
    """The character that a note describes by its code, or the customary stand-in if it gives none."""
    if (code := _UNICODE.search(description)) and unicodedata.category(chr(int(code[1], 16)))[0] != "C":
        return chr(int(code[1], 16))
    if code := _JIS_CODE.search(description):
        plane, row, cell = map(int, code.groups())
        if 0 < row <= 94 and 0 < cell <= 94:
            return (b"\x8f" * (plane - 1) + bytes([0xA0 + row, 0xA0 + cell])).decode("euc_jis_2004", "ignore") or "〓"
    return "〓"
