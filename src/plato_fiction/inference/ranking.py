"""Which of the drawn replies to give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from ..text.words import split_words
from .disclaimers import asks_if_ai, is_disclaimer
from .text import whole_sentences

#: Shares of a reply's word trigrams. Nearly every long reply repeats one, so to allow none would select for brevity.
MAX_REPEATED, MAX_COPIED = 0.05, 0.2
#: Of the median candidate's words. Mean log-probability and the token limit both favour a curt evasion.
MIN_LENGTH = 0.5
#: When this share of candidates disclaim, the model means it, and ranking must not hunt for a way round a refusal.
FIRM_REFUSAL = 0.9


@dataclass(frozen=True)
class Candidate:
    """A reply.

    Attributes:
        text: What the model wrote. If it did not finish, that is cut back to its last whole sentence.
        score: The mean log-probability of the tokens drawn.
        finished: Whether the model ended it within the token limit.
        flaw: Why it ranks below replies that it outscores.
    """

    text: str
    score: float
    finished: bool
    flaw: str | None = None


def rank(
    drawn: Sequence[Candidate],
    turns: Sequence[str],
    boilerplate: str = "",
    *,
    in_character: bool = False,
    looked_up: bool = False,
) -> list[Candidate]:
    """Cut and sort the replies to `turns`, best first.

    Args:
        boilerplate: Text that a reply should not quote at all.
        in_character: Whether the model has a persona.
        looked_up: Whether they answer from passages. A right answer is then often a name, or the question restated.
    """
    said = {trigram for turn in turns for trigram in _trigrams(_words(turn))}
    asked = set(_words(turns[-1])) if looked_up else set()
    stock = set(_trigrams(_words(boilerplate)))
    wholes = [candidate.text if candidate.finished else whole_sentences(candidate.text) for candidate in drawn]
    usual = median(len(_words(whole or candidate.text)) for candidate, whole in zip(drawn, wholes, strict=True))
    disclaimers = sum(is_disclaimer(candidate.text) for candidate in drawn)
    is_asked = any(asks_if_ai(turn, in_character) for turn in turns[-1:])
    may_disclaim = is_asked or FIRM_REFUSAL * len(drawn) <= disclaimers < len(drawn)

    ranked = []
    for candidate, whole in zip(drawn, wholes, strict=True):
        text = whole or candidate.text
        trigrams = _trigrams(words := _words(text))
        copies = sum(trigram in said for trigram in trigrams) > MAX_COPIED * len(trigrams)
        flaws = {  # The worst comes first.
            "empty": not text,
            "repetitive": len(trigrams) - len(set(trigrams)) > MAX_REPEATED * len(trigrams)
            or (asked.issuperset(words) if looked_up else copies),
            # The part cut off counts: what leads up to a disclaimer is seldom an answer.
            "disclaimer": not may_disclaim and (is_disclaimer(candidate.text) or not stock.isdisjoint(trigrams)),
            "unfinished": not whole,
            "short": not looked_up and len(words) < MIN_LENGTH * usual,
        }
        worst = next((flaw for flaw, present in flaws.items() if present), None)
        ranked.append(((*flaws.values(), -candidate.score), replace(candidate, text=text, flaw=worst)))
    return [candidate for _, candidate in sorted(ranked, key=lambda entry: entry[0])]


def _words(text: str) -> list[str]:
    return split_words(text.casefold())


def _trigrams(words: list[str]) -> list[tuple[str, ...]]:
    return list(zip(words, words[1:], words[2:], strict=False))
