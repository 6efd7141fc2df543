"""The rule that no option lifts: a work whose own tags mark sexual content involving minors is skipped.

Only tags are judged, never the story, so this finds what authors and archives have labelled and nothing else.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from ...errors import InputError

#: Columns, metadata fields and header lines that hold tags, as `column_key` spells them.
TAG_FIELD = re.compile(
    r"tag|warning|categor|subject|keyword|genre|rating|freeform|label|^cw$|^tw$|^meta(?:data)?$|タグ|キーワード|ジャンル|警告|年齢制限"
)
_HEADER = re.compile(r"[\s#*>_【\[-]*+([\w ]{2,24}?)[*_]*\s*[:：】\]](.*)", re.DOTALL)
_HEADER_LINES = 80

_MARKED = re.compile(
    r"\bunder ?age\b(?! (?:drink|smok|drug|alcohol|substance|driv|gambl))|\b(?:loli|shota)(?:con)?\b|\bcsa[me]\b"
    r"|\b(?:pa?edo|hebe|ephebo)phil|\bchild (?:porn|sex|erotic|molest)|\b(?:adult minor|minor adult)\b"
    r"|\bsex\w* (?:\w+ ){0,3}(?:a minor|minors|child(?:ren)?)\b|\bchan ?slash\b|\bjailbait\b"
    r"|(?<![ァ-ヶ])(?:ロリ(?![ーィッポア])|ショタ)|児童ポルノ|児童性|小児性愛|ペドフィリア|淫行"
)
_DENIED = re.compile(r"\b(?:no|not|non) (?:under ?age|minors?)\b(?: sex\w*)?|\bminors? (?:dni|do not \w+)")
_SEXUAL = re.compile(
    r"\b(?:explicit|smut|erotic\w*|porn\w*|sex(?! role)|sexual content|nsfw|r ?18g?|nc ?17)\b"
    r"|18禁|官能|性描写|性的|(?<![ァ-ヶ])エロ"
)
_MINOR = re.compile(
    r"\b(?:minors|child|children|pre ?teens?|(?:[1-9]|1[0-7]) ?(?:yo|years? old))\b|\bminor *(?:,|$)"
    r"|未成年|小学生|中学生|高校生|女子高生|幼女|幼児|児童"
)


def check_tags(tags: Iterable[str]) -> None:
    text = unicodedata.normalize("NFKC", ", ".join(tags)).lower()
    text = _DENIED.sub(",", re.sub(r"[\s_/-]+", " ", text))
    if _MARKED.search(text) or (_SEXUAL.search(text) and _MINOR.search(text)):
        raise InputError("its tags mark sexual content involving minors")


def header_tags(lines: Iterable[str]) -> Iterator[str]:
    """The values of lines such as `Archive Warning: ...` near the top. A value may stand on the lines that follow."""
    following = 0
    for _, line in zip(range(_HEADER_LINES), filter(str.strip, lines), strict=False):
        header = _HEADER.match(line[:4000])
        if header and TAG_FIELD.search(header[1].lower()):
            yield header[2]
            following = 1 if not header[2].strip(" *_") or header[2].rstrip().endswith(",") else 0
        elif following and not header:
            yield line
            following = line.lstrip().startswith(("-", "*")) or line.rstrip().endswith(",")


def row_tags(value: Any, tagged: bool = False, depth: int = 0) -> Iterator[str]:
    """The strings in a row's tag columns, also inside a `metadata` column."""
    if isinstance(value, str):
        if tagged:
            yield value
    elif isinstance(value, dict) and depth < 4:
        for name, inner in value.items():
            if tagged and inner is True:
                yield str(name)
            elif TAG_FIELD.search(str(name).lower()) or (tagged and not isinstance(inner, str)):
                yield from row_tags(inner, True, depth + 1)
            elif tagged and name == "name":
                yield inner
    elif isinstance(value, list) and depth < 4:
        for inner in value:
            yield from row_tags(inner, tagged, depth + 1)
