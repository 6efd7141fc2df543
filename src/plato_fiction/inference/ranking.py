"""Which of the drawn replies to give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from ..text.words import split_words

#: From least to most serious. A reply with one of these comes after all those with none.
FLAWS = ("unfinished", "short", "repetitive", "empty")
#: Shares of a reply's word trigrams. Nearly every long reply repeats one, so to allow none would select for brevity.
MAX_REPEATED, MAX_COPIED = 0.05, 0.2
#: Of the median candidate's words. Mean log-probability and the token limit both favour a curt evasion.
MIN_LENGTH = 0.5


@dataclass(frozen=True)
class Candidate:
    """A reply.

    Attributes:
        score: The mean log-probability of its tokens.
        finished: Whether the model ended it within the token limit.
        flaw: Why it ranks below replies that it outscores: "unfinished", "short", "repetitive" or "empty".
    """

    text: str
    score: float
    finished: bool
    flaw: str | None = None


def rank(candidates: Sequence[Candidate], turns: Iterable[str], boilerplate: str = "") -> list[Candidate]:
    """Sort the replies to `turns`, best first. `boilerplate` is text that a reply should not quote at all."""
    said = {trigram for turn in turns for trigram in _trigrams(_words(turn))}
    stock = set(_trigrams(_words(boilerplate)))
    wordings = [_words(candidate.text) for candidate in candidates]
    usual = median(map(len, wordings))

    ranked = []
    for candidate, words in zip(candidates, wordings, strict=True):
        trigrams = _trigrams(words)
        repetitive = (
            len(trigrams) - len(set(trigrams)) > MAX_REPEATED * len(trigrams)
            or sum(trigram in said for trigram in trigrams) > MAX_COPIED * len(trigrams)
            or not stock.isdisjoint(trigrams)
        )
        found = (not candidate.finished, len(words) < MIN_LENGTH * usual, repetitive, not candidate.text)
        worst = next((flaw for flaw, present in zip(FLAWS[::-1], found[::-1], strict=True) if present), None)
        ranked.append((found[::-1], -candidate.score, replace(candidate, flaw=worst)))
    return [candidate for *_, candidate in sorted(ranked, key=lambda entry: entry[:2])]


def _words(text: str) -> list[str]:
    return split_words(text.casefold())


def _trigrams(words: list[str]) -> list[tuple[str, ...]]:
    return list(zip(words, words[1:], words[2:], strict=False))
