"""Samples to rows of one length."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch

from .planning import Sample
from .samples import Samples

#: Rows are padded to a multiple of this, which a CPU's attention takes at a time.
TILE = 64
#: Samples are packed this many at a time: enough to fill rows, and a longer run starts with a shorter one's rows.
WINDOW = 512


class Row(NamedTuple):
    """Whole samples, which hold their first `shared` tokens only once."""

    samples: list[Sample]
    shared: int
    capacity: int

    @property
    def length(self) -> int:
        return self.shared + sum(len(sample.input_ids) - self.shared for sample in self.samples)


class PackedRows(torch.utils.data.Dataset[Row]):
    """An epoch's rows, of at most `samples.max_length` tokens. Each epoch has its own.

    Args:
        order: Sample numbers in the order to train on them, one pass after another.
        multiple: Empty rows pad the count to a multiple of this. Otherwise accelerate would pad it with repeats.
        size: The rows in an epoch. By default, those of the first pass.
        share_opening: Keep one copy of the system prompt in a row.
        unpacked_batch: For a model that takes one sample a line, the rows in a batch. Samples of like length then go
            together, so that a batch with its padding is no larger than a packed one.
    """

    def __init__(
        self,
        samples: Samples,
        order: Iterator[np.ndarray],
        *,
        seed: int,
        multiple: int,
        size: int | None = None,
        epochs: int = 1,
        share_opening: bool = False,
        unpacked_batch: int = 0,
    ) -> None:
        self._unpacked_batch = unpacked_batch
        self.samples, self.shared = samples, samples.common_opening if share_opening else 0
        rng = np.random.default_rng(seed)
        first = [] if size else list(self._pack(islice(order, 1), rng))
        self._size, self._multiple, self._start = size or len(first), multiple, 0
        rows = list(islice(chain(first, self._pack(order, rng)), self._size * epochs))
        self._numbers, self._bounds = np.concatenate(rows), np.cumsum([0, *map(len, rows)])

    def __len__(self) -> int:
        return self._size + -self._size % self._multiple

    def __getitem__(self, row: int) -> Row:
        row = range(len(self))[row]
        start, end = self._bounds[self._start + row :][:2] if row < self._size else (0, 0)
        return Row([self.samples[number] for number in self._numbers[start:end]], self.shared, self.samples.max_length)

    def set_epoch(self, epoch: int) -> None:
        """accelerate calls this."""
        self._start = epoch * self._size % (len(self._bounds) - 1)

    def used(self, epochs: float) -> np.ndarray:
        """The numbers of the samples that so many epochs go through."""
        return self._numbers[: self._bounds[max(1, round(epochs * self._size))]]

    def _pack(self, epochs: Iterable[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
        for epoch in epochs:
            for window in np.array_split(epoch, max(1, len(epoch) // WINDOW)):
                lengths = self.samples.lengths[window] - self.shared
                if self._unpacked_batch:
                    groups = list(alike(lengths, self.samples.max_length, self._unpacked_batch))
                else:
                    groups = [[row] for row in best_fit(lengths.tolist(), self.samples.max_length - self.shared)]
                yield from (window[row] for group in rng.permutation(len(groups)) for row in groups[group])


def alike(lengths: np.ndarray, capacity: int, rows: int) -> Iterator[list[list[int]]]:
    """Batches of so many rows, each with as many items as fit if all are padded to the longest in the batch.

    >>> list(alike(np.array([2, 7, 5, 3, 3]), capacity=10, rows=2))
    [[[1], [2]], [[3, 4, 0], []]]
    """
    left = np.argsort(-lengths, kind="stable").tolist()
    while left:
        count = capacity // lengths[left[0]]
        yield [left[row * count : (row + 1) * count] for row in range(rows)]
        left = left[rows * count :]


def best_fit(lengths: list[int], capacity: int) -> list[list[int]]:
    """Put each item, longest first, in the fullest row that has room for it. Returns the items of each row.

    >>> best_fit([2, 7, 5, 3], capacity=10)
    [[1, 3], [2, 0]]
    """
    rows: list[list[int]] = []
    spare: list[tuple[int, int]] = []
    for item in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if (place := bisect_left(spare, (lengths[item], 0))) == len(spare):
            spare.append((capacity, len(rows)))
            rows.append([])
        room, row = spare.pop(place)
        rows[row].append(item)
        insort(spare, (room - lengths[item], row))
    return rows
