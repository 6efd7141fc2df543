"""Which turns are learnt. The rest are only context."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from ...sessions import ASSISTANT, SYSTEM, Turn
from ...text.words import count_words, split_words

#: The most frequent words of a source, in any language, say nothing about what a reply takes up.
COMMON_WORDS = 150
#: Choosing responsive replies leaves a source at least this many.
ENOUGH_REPLIES = 200


@dataclass(frozen=True)
class Targets:
    """A rule for one source: replies with `min_words` that take up `min_uptake` of the turn before's uncommon words."""

    min_words: int = 0
    min_uptake: float = 0
    common: tuple[str, ...] = ()

    @classmethod
    def fit(cls, sessions: list[list[Turn]], *, min_words: int, responsive: float, sampled_every: int) -> Self:
        """Fit the rule to every `sampled_every`th session of a source.

        `min_words` is lowered until a tenth of the replies are left. Of those, the share `responsive` is kept.
        """
        exchanges = [
            (before["text"], reply["text"])
            for turns in sessions
            for (before, reply), wanted in zip(pairwise(turns), cls().mark(turns)[1:], strict=True)
            if wanted
        ]
        if not exchanges:
            return cls()
        lengths = [count_words(reply) for _, reply in exchanges]
        counts = Counter(stem for _, reply in exchanges for stem in _stems(reply))
        common = sorted(counts, key=lambda stem: (-counts[stem], stem))[:COMMON_WORDS]
        rule = cls(min(min_words, sorted(lengths)[len(lengths) * 9 // 10]), 0, tuple(common))
        uptakes = [rule._uptake(*pair) for pair, size in zip(exchanges, lengths, strict=True) if size >= rule.min_words]
        kept = max(round(responsive * len(uptakes)), ENOUGH_REPLIES // sampled_every, 1)
        return rule if kept >= len(uptakes) else replace(rule, min_uptake=sorted(uptakes)[-kept])

    def mark(self, turns: list[Turn]) -> list[bool]:
        """Whether each turn is learnt. Where an assistant speaks, only its turns are. An opening line never is."""
        has_assistant = any(turn["speaker"] == ASSISTANT for turn in turns)
        return [
            (position > 0 or len(turns) == 1)
            and (turn["speaker"] == ASSISTANT if has_assistant else turn["speaker"] != SYSTEM)
            and bool(text := turn["text"].strip())
            and (not self.min_words or count_words(text) >= self.min_words)
            and (not self.min_uptake or self._uptake(turns[position - 1]["text"], text) >= self.min_uptake)
            for position, turn in enumerate(turns)
        ]

    def _uptake(self, before: str, reply: str) -> float:
        raised = _stems(before).difference(self.common)
        return len(raised & _stems(reply)) / (len(raised) + 1)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in split_words(text.lower())}
