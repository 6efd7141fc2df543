"""Aozora Bunko's text format: a title, a legend, the story with ruby and notes, and a colophon."""

import re
import unicodedata

from .blocks import Heading

_SIGNS = re.compile(r"［＃|[\u3400-\u9fff々]《[ぁ-ヿ]+》|｜[^\n｜《]{1,30}《|^底本[：:]", re.MULTILINE)
_LEGEND = re.compile(r"^-{10,}\n(?=.{0,40}記号について)(?:.*\n){1,60}?-{10,}$", re.MULTILINE)
_COLOPHON = re.compile(r"^(?:底本[：:]|［＃本文終わり］)", re.MULTILINE)
# Markup never spans lines or holds its own opening mark, so one that is not closed deletes nothing.
_NOTE = re.compile(r"［＃[^［］\n]*］")
_GAIJI = re.compile(r"※［＃([^［］\n]*)］")
_RUBY = re.compile(r"[｜|]([^｜|《》\n]{1,60})《[^《》\n]*》|(?<=[^\s、。「」『』（ぁ-ん])《[^《》\n]{1,40}》")
_HEADING = re.compile(r"［＃(?:[^［］\n]*」は)?[大中小]見出し］")
_RUN_IN_HEADING = re.compile(r"［＃(同行|窓)[大中小]見出し］[^［\n]*")
_PAGE_BREAK = re.compile(r"［＃改(?:ページ|丁|見開き)］")
_JIS_CODE = re.compile(r"(?<!\d)([12])-(\d{1,2})-(\d{1,2})(?!\d)")
_UNICODE = re.compile(r"U\+([0-9A-Fa-f]{4,5})")


def is_aozora(text: str) -> bool:
    return not text.isascii() and any(sign in text for sign in ("［＃", "《", "底本")) and bool(_SIGNS.search(text))


def read_aozora(text: str) -> list[str]:
    if legend := _LEGEND.search(text, 0, 10_000):
        text = text[legend.end() :]
    if colophon := _COLOPHON.search(text, max(0, len(text) - 10_000)):
        text = text[: colophon.start()]
    text = _GAIJI.sub(lambda note: gaiji(note[1]), text).replace("／″＼", "〴〵").replace("／＼", "〳〵")
    blocks: list[str] = []
    in_heading = False
    for line in text.split("\n"):
        if "［＃" in line:
            in_heading = ("見出し" in line and "［＃ここから" in line) or (in_heading and "見出し終わり" not in line)
            if _HEADING.search(line):
                blocks.append(Heading(_clean(line)))
                continue
        if line := _clean(line):
            blocks.append(line)
    return blocks


def _clean(line: str) -> str:
    if "［＃" in line:
        line = _NOTE.sub("", _NOTE.sub("", line))  # a note may quote another
    return (_RUBY.sub(r"\1", line) if "《" in line else line).strip()


def gaiji(description: str) -> str:
    """The character that a note describes by its code, or the customary stand-in if it gives none."""
    if (code := _UNICODE.search(description)) and unicodedata.category(chr(int(code[1], 16)))[0] != "C":
        return chr(int(code[1], 16))
    if code := _JIS_CODE.search(description):
        plane, row, cell = map(int, code.groups())
        if row <= 94 and cell <= 94:
            return (b"\x8f" * (plane - 1) + bytes([0xA0 + row, 0xA0 + cell])).decode("euc_jis_2004", "ignore") or "〓"
    return "〓"
