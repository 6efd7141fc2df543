"""Who talks like this? Each speaker's habits are learned from the lines of the same book that are surely theirs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from .people import Mention
from .turn_taking import Array

#: Only the most talkative have said enough to learn from.
_SPEAKERS = 20
#: A word begins to mark a speaker once they have said it, or could be expected to, about this often.
_PRIOR = 3
#: The words of a line are far from independent, so their evidence is discounted, and capped.
_TRUST, _MOST = 1 / 3, 3


class Manner:
    """A naive Bayes model of the lines of one book."""

    def __init__(self, lines: Iterable[Iterable[Hashable]], speakers: Sequence[Mention]) -> None:
        number: defaultdict[Hashable, int] = defaultdict(count().__next__)
        # Every line has the empty word, so none is without words, and a habit of short lines counts too.
        words = [[number[""], *map(number.__getitem__, dict.fromkeys(line))] for line in lines]
        sizes = [len(line) for line in words]
        self._words, self._starts = np.fromiter(chain.from_iterable(words), int), np.cumsum([0, *sizes])
        talk: Counter[Mention] = Counter()
        for speaker, size in zip(speakers, sizes, strict=True):
            talk[speaker] += size * speaker.is_fixed
        self._rows = {speaker: row for row, (speaker, size) in enumerate(talk.most_common(_SPEAKERS), 1) if size}
        self._said_by = np.repeat([self._rows.get(speaker, 0) for speaker in speakers], sizes)
        self._counts = self._count(self._said_by, self._words)
        self._totals, usual = self._counts.sum(1), self._counts.sum(0) / len(self._words)
        #: What each speaker scores for an average word, which is below zero and more so for some.
        self._par = _log_ratio(self._counts, np.outer(self._totals, usual)) @ usual

    def _count(self, said_by: NDArray[np.intp], words: NDArray[np.intp]) -> Array:
        """(speaker, word) counts. Row 0 is for everyone else."""
        height, width = len(self._rows) + 1, words.max() + 1
        return np.bincount(said_by * width + words, minlength=height * width).reshape(height, width).astype(float)

    def odds(self, start: int, stop: int, people: Sequence[Mention]) -> Array:
        """(line, person) How well each of these lines suits each person.

        They are judged by the rest of the book alone. Otherwise a wrong guess would be its own evidence.
        """
        span = slice(self._starts[start], self._starts[stop])
        words, uses = np.unique(self._words[span], return_inverse=True)
        own = self._count(self._said_by[span], uses)
        counts, totals = self._counts[:, words] - own, self._totals - own.sum(1)
        expected = np.outer(totals / max(1, totals.sum()), counts.sum(0))
        rows = [self._rows.get(person, 0) for person in people]
        ratios = (_log_ratio(counts[rows], expected[rows]) - self._par[rows, None]) * np.sign(rows)[:, None]
        scores = np.add.reduceat(ratios[:, uses], self._starts[start:stop] - span.start, axis=1)
        odds: Array = np.exp(np.clip(_TRUST * scores.T, -_MOST, _MOST))
        return odds


def _log_ratio(counts: Array, expected: Array) -> Array:
    ratio: Array = np.log((counts + _PRIOR) / (expected + _PRIOR))
    return ratio
