"""The names in an English book, as opposed to other words with a capital."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from .aliases import PRINCIPALS
from .english_words import CAPITALS, FIRST_NAMES, NOT_A_NAME, TITLES, gender_of

_NOT_A_NAME, _CAPITALS = re.compile(NOT_A_NAME), re.compile(CAPITALS)
#: Like `CAPITALS`, it starts with a plain set, which makes the search several times faster.
_CAPITALS_OR_STOP = re.compile(rf"[A-ZÀ-Þ.!?\n](?:(?<=[.!?\n])|{CAPITALS.removeprefix('[A-ZÀ-Þ]')})")
_CALLED = re.compile(r", ([A-Z][a-z]++)[,.?!]")
#: What sets off a name by which someone is addressed: "Come in, my dear Ann."
_BEFORE_ADDRESS = re.compile(
    r"(?:^|[,.!?;—-] ?|\bOh? |\b(?:[Dd]ear(?:est)?|[Mm]y (?:good|poor|sweet)|friend)(?: little| old)? )\Z"
)
_AFTER_ADDRESS = re.compile(r"(?: dear)?(?:[,.?!;:—]|--|$)(?! (?:who|whom|whose)\b)")
_CLAUSE_START = re.compile(r"(?:\n ?|[,;.](?<!Mrs.)(?<!Mr.)(?<!Mme.) |(?:ed|said|[Bb]ut|and) )\Z")
_OWN_PRONOUN = re.compile(
    r"(?:[,;.]? [a-z]++){0,12}?[,;.]? (?:([Hh]e|[Hh]is|himself)|[Ss]he|[Hh]er(?= (?!to |a|with|in |the|for))|herself)\b"
)


class Name(NamedTuple):
    title: str
    words: tuple[str, ...]


def parse(name: str) -> Name:
    """Part a name from its title.

    >>> parse("Mme. Anne de Bourgh")
    Name(title='mrs', words=('Anne', 'Bourgh'))
    """
    words, title = [word for word in name.replace(".", "").split() if not word.islower()], ""
    while len(words) > 1 and words[0].lower() in TITLES:
        title = TITLES[words.pop(0).lower()]
    return Name(title, tuple(words))


class Names:
    """A word is a name if it stands in a tag, after a title or in address, or if it is never in lower case."""

    def __init__(self, narration: str, speech: str, tags: Iterable[str]) -> None:
        self.narration, text = narration, f"{narration}\n{speech}"
        self._vocabulary = set(text.split())
        runs = _CAPITALS_OR_STOP.findall(text)
        self._tagged = {word for tag in set(tags) for word in tag.split() if not word.islower()}
        self._proper = {
            *self._tagged,
            *(name.words[0] for run in set(runs) if " " in run and (name := parse(run)).title),
            *(word for word, count in Counter(_CALLED.findall(speech)).items() if count > 3),
        }
        self.within, self.said, self.gender = cache(self._within), cache(self._said), cache(self._gender)
        self._lookups = 2 * PRINCIPALS
        names = list(map(self.within, runs))
        self.counts = Counter(filter(None, names))
        self.side_by_side = Counter(filter(all, pairwise(names)))

    def _within(self, run: str) -> str:
        """The name in a run of capitalised words, if any: "Poor Mr. Hall" holds "Mr. Hall"."""
        words = run.split()
        while words and not (len(words) > 1 and words[0].rstrip(".").lower() in TITLES) and not self._fits(words[0]):
            del words[0]
        if not words or not self._fits(words[-1]) or (words[-1].lower() in TITLES and words[-1] not in self._tagged):
            return ""
        parts = parse(name := " ".join(words)).words if len(words) > 1 else [name := words[0]]
        is_two_names = len(set(parts)) < len(parts) or any(word.lower() in TITLES for word in parts[1:-1])
        return "" if is_two_names else name

    def _fits(self, word: str) -> bool:
        lower = word.lower()
        is_common = word.isupper() or not self._vocabulary.isdisjoint((lower, f"{lower},", f"{lower}.", f"{lower}!"))
        is_proper = word in self._proper or not is_common
        return is_proper and word[0].isupper() and not _NOT_A_NAME.match(word)

    def _said(self, speech: str) -> dict[str, bool]:
        """Each name in a speech, and whether it addresses someone."""
        found: dict[str, bool] = {}
        for run in _CAPITALS.finditer(speech):
            if (name := self.within(run[0])) and not found.get(name):
                start = run.end() - len(name)
                is_set_off = _AFTER_ADDRESS.match(speech, run.end())
                found[name] = bool(is_set_off and _BEFORE_ADDRESS.search(speech[max(0, start - 20) : start]))
        return found

    def _gender(self, name: str) -> str:
        """By the title or the first name, or else by the pronouns that follow: "Kemp put down his pen"."""
        title, words = parse(name)
        if known := gender_of(title) or FIRST_NAMES.get(words[0].lower()):
            return known
        male = [False] * words[0].endswith(("a", "ette", "ine"))
        if (words[-1] in self._tagged and self.counts[name] > 1) or self.counts[name] > 12:
            self._lookups -= 1
            male += self._pronouns(name) if self._lookups > 0 else []
        share = (sum(male) + 1) / (len(male) + 2)
        return "male" if share > 0.68 else "female" if share < 0.34 and (len(male) > 1 or len(words) > 1) else ""

    def _pronouns(self, name: str) -> list[bool]:
        male: list[bool] = []
        start = -1
        for _ in range(100):
            start = self.narration.find(name, start + 1)
            if start < 0 or len(male) == 12:
                break
            if _CLAUSE_START.search(self.narration, start - 5, start) and (
                own := _OWN_PRONOUN.match(self.narration, start + len(name))
            ):
                male.append(bool(own[1]))
        return male
