"""Replies against the training books: do they sound like them, and do they copy from them?"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from .. import data
from ..errors import InputError
from ..text.overlap import WordRuns
from .texts import REGISTERS, function_words, lines

#: A reply copies when it has this many words in a row from the books.
COPIED_WORDS = 12
#: The samples of ordinary chat are small, so each is filled out with this many features at the books' own rates.
PRIOR = 1000
#: Style is learnt from at most this many passages, spread evenly over the books.
STYLE_PASSAGES = 30_000

_MARK = re.compile("[,;:—、。ぁ-ゖ]")
_TOKENS = {
    "en": re.compile(f"{_MARK.pattern}|[a-z]+(?:'[a-z]+)?"),
    # Latin words are left out: a few in the books and none in the chat would make any English reply look bookish.
    "ja": re.compile("[、。ぁ-ゖ]|[一-鿿々ァ-ヶー]+"),
}
# Who is spoken of follows from the question. Counting these would reward narrating.
_PERSONS = frozenset("i me my you your he him his she her we us our they them their it".split())
_QUOTES = tuple("\"“'‘「『")


def style_features(text: str, language: str) -> list[str]:
    """Neighbouring pairs of function words, kana and punctuation, with every content word blanked.

    >>> style_features("Upon the deck", "en")
    ['^ upon', 'upon the', 'the *']
    """
    grammar = function_words(language)
    tokens = _TOKENS[language].findall(text.lower().replace("’", "'").replace("--", "—"))
    marks = [token if token in grammar or _MARK.match(token) else "*" for token in tokens if token not in _PERSONS]
    return [f"{first} {second}" for first, second in pairwise(["^", *marks])]


class Books:
    """The passages of some books, in reading order."""

    def __init__(self, passages: Iterable[str], *, language: str) -> None:
        self.passages = list(passages)
        self.language = language
        if not self.passages:
            raise InputError("the books to compare the replies with are empty")

    @classmethod
    def load(cls, paths: Sequence[str | Path], **options: Any) -> Books:
        """Read files, folders or globs of fiction, as `convert` does with these options."""
        sessions = data.load_sessions(paths, "narration", **options)
        language = Counter(sessions["language"]).most_common(1)[0][0]
        turns = sessions.with_format("arrow")["turns"].combine_chunks().flatten()
        return cls(turns.field("text").to_pylist(), language="ja" if language == "ja" else "en")

    def voice(self, reply: str) -> tuple[float, int]:
        """Log-odds per 100 style features that a reply is from the books and not ordinary chat, and how many it has.

        The reply's best fit among the books' speech and prose is set against its best fit among the registers of chat,
        so that moving from an assistant's manner to small talk gains nothing.
        """
        features = style_features(reply, self.language)
        if not features:
            return 0.0, 0
        bookish, ordinary = self._styles
        odds = max(style.fit(features) for style in bookish) - max(style.fit(features) for style in ordinary)
        return 100 * odds / len(features), len(features)

    def copies(self, reply: str) -> bool:
        return self._runs.found_in(reply)

    @cached_property
    def _runs(self) -> WordRuns:
        return WordRuns(self.passages, COPIED_WORDS)

    @cached_property
    def _styles(self) -> tuple[list[_Style], list[_Style]]:
        sample = self.passages[:: math.ceil(len(self.passages) / STYLE_PASSAGES)]
        speech = self._count(passage for passage in sample if passage.startswith(_QUOTES))
        whole = speech + self._count(passage for passage in sample if not passage.startswith(_QUOTES))
        chats = [self._count(lines(self.language, register)) for register in REGISTERS]
        chats.append(sum(chats, Counter()))
        return [_Style(whole, whole), _Style(speech, whole)], [_Style(chat, whole) for chat in chats]

    def _count(self, texts: Iterable[str]) -> Counter[str]:
        return Counter(feature for text in texts for feature in style_features(text, self.language))


class _Style:
    """How often some texts use each feature, smoothed towards the books."""

    def __init__(self, counts: Counter[str], books: Counter[str]) -> None:
        self.counts, self.books = counts, books
        self.total, self.share = counts.total() + PRIOR, PRIOR / (books.total() + PRIOR)

    def fit(self, features: list[str]) -> float:
        return sum(math.log((self.counts[f] + self.share * (self.books[f] + 0.5)) / self.total) for f in features)
