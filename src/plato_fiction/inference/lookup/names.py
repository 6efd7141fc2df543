"""The people in some books, as far as it takes to tell that a message speaks of one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ...text.words import has_japanese

#: How often the books use each name. It is in lower case, unless it is also a common word.
People = Mapping[str, int]

_TITLE = r"(?:(?:Mrs?|Dr|Mme)\.?|Miss|Sir|Lady|Lord|Captain|Major|Colonel|Inspector|Monsieur|Madame|Aunt|Uncle)"
_SAID = "(?:said|says|asked|cried|replied|answered)"
_NAME = "[A-Z][a-z]{2,20}"
_NAMES = f"({_NAME}(?: {_NAME})?)"
_PERSON = re.compile(rf"\b(?:{_SAID} (?:the |{_TITLE} )?|{_TITLE} ){_NAMES}|\b{_NAMES}(?:['’]s| (?:{_SAID}|had|was))\b")
_PLACE = re.compile(rf"\b(?:in|on) ({_NAME})\b(?!['’])")
_NAME_JA = "(?<![一-鿿々ァ-ヶー])([一-鿿々]{2,4}|[ァ-ヶー]{2,12})"
_PERSON_JA = re.compile(f"{_NAME_JA}(?:さん|ちゃん|氏|君(?=[はがの]))|」と、?{_NAME_JA}[はが]")
_NOT_NAMES = frozenset(
    """god heaven mrs miss 自分 彼女 今度 二人 一人 相手 主人 御前 貴方 今日 母親 父親 子供 先生 医者 友達 女房 細君
    女中 御母 御父 御客 御嬢 叔父 叔母 伯父 伯母 小母 小父 祖母 祖父 御苦労""".split()
)
#: "An owl" is not the Owl.
_WORD = re.compile(r"(?<!\ba )(?<!\ban )\b[A-Za-z]{3,}")


def find_people(sentences: Iterable[str]) -> dict[str, int]:
    """Names that several times bear a title, speak or act, and are seldom places or common words."""
    found: Counter[str] = Counter()
    places: Counter[str] = Counter()
    words: Counter[str] = Counter()
    for text in sentences:
        for groups in (_PERSON_JA if has_japanese(text) else _PERSON).findall(text):
            found.update("".join(groups).split())
        places.update(_PLACE.findall(text))
        words.update(_WORD.findall(text))
    return {
        name if words[name.lower()] > count / 10 else name.lower(): max(count, words[name])
        for name, count in found.items()
        if count > max(1, places[name], words[name.lower()] / 2) and name.lower() not in _NOT_NAMES
    }


def mentions(text: str, people: People) -> Iterator[tuple[int, str]]:
    """Where a text names one of `people`, and the name."""
    if has_japanese(text):
        pieces = ((at, text[at : at + size]) for at in range(len(text)) for size in range(12, 1, -1))
        yield from ((at, piece) for at, piece in pieces if piece in people and has_japanese(piece))
    else:
        yield from ((word.start(), word[0]) for word in _WORD.finditer(text) if _count(word[0], people))


def people_in(text: str, people: People) -> list[str]:
    """Whom a text names, in its order. A full name gives the part that the books use most.

    >>> people_in("Did Sherlock Holmes tell watson?", {"sherlock": 9, "holmes": 80, "watson": 12})
    ['Holmes', 'watson']
    """
    full_names: list[list[str]] = []
    end = -2
    for at, name in mentions(unicodedata.normalize("NFC", text), people):
        if at > end + 1:
            full_names.append([])
        full_names[-1].append(name)
        end = max(end, at + len(name) - has_japanese(name))
    return [usual_name(parts, people) for parts in full_names]


def usual_name(parts: Iterable[str], people: People) -> str:
    return max(parts, key=lambda part: _count(part, people))


def _count(name: str, people: People) -> int:
    return people.get(name) or people.get(name.lower(), 0)
