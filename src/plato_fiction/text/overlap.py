"""Whether a text repeats another word for word."""

from collections.abc import Iterable

import numpy as np

from .words import bare_words


class WordRuns:
    """Every run of `length` words in some passages. Hashes take eight bytes a word; a set would take a hundred."""

    def __init__(self, passages: Iterable[str], length: int) -> None:
        self.length = length
        self._runs = np.sort(self._hashes(word for passage in passages for word in bare_words(passage)))

    def found_in(self, text: str) -> bool:
        runs = self._hashes(bare_words(text))
        return bool((np.searchsorted(self._runs, runs, "right") > np.searchsorted(self._runs, runs)).any())

    def _hashes(self, words: Iterable[str]) -> np.ndarray:
        hashes = np.fromiter(map(hash, words), np.int64)
        runs = np.zeros(max(len(hashes) - self.length + 1, 0), np.int64)
        for offset in range(self.length):
            runs = runs * 1_000_003 + hashes[offset : offset + len(runs)]
        return runs
