"""Samples to rows of one length, and rows to batches."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from ...model import PlatoKConfig
from ...model.layout_platok import find_context, read_turns
from ...model.modeling_platok import IGNORED
from ..fast.attention import TILE
from .samples import Sample, Samples

#: Samples are packed this many at a time: enough to fill rows, and a longer run starts with a shorter one's rows.
WINDOW = 512


class Row(NamedTuple):
    """Whole samples, which hold their first `shared` tokens only once."""

    samples: list[Sample]
    shared: int

    @property
    def length(self) -> int:
        return self.shared + sum(len(sample.input_ids) - self.shared for sample in self.samples)


class PackedRows(torch.utils.data.Dataset[Row]):
    """Rows of at most `samples.max_length` tokens.

    Args:
        epochs: Sample numbers, in the order to train on them.
        multiple: Empty rows pad the count to a multiple of this. Otherwise accelerate would pad it with repeats.
        limit: The most rows to pack.
        share_opening: Keep one copy of the system prompt in a row. In a causal context, every copy computes the same.
    """

    def __init__(
        self,
        samples: Samples,
        epochs: Iterable[np.ndarray],
        *,
        seed: int,
        multiple: int,
        limit: int | None = None,
        share_opening: bool = False,
    ) -> None:
        self.samples = samples
        self.shared = samples.common_opening if share_opening else 0
        rows = list(islice(self._pack(epochs, np.random.default_rng(seed)), limit))
        self.used = np.concatenate(rows)
        self._bounds = np.cumsum([0, *map(len, rows), *[0] * (-len(rows) % multiple)])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: int) -> Row:
        return Row([self.samples[i] for i in self.used[self._bounds[row] : self._bounds[row + 1]]], self.shared)

    def _pack(self, epochs: Iterable[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
        for epoch in epochs:
            for window in np.array_split(epoch, max(1, len(epoch) // WINDOW)):
                lengths = self.samples.lengths[window] - self.shared
                rows = best_fit(lengths.tolist(), self.samples.max_length - self.shared)
                yield from (window[rows[row]] for row in rng.permutation(len(rows)))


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


@dataclass
class PackedCollator:
    """Makes a batch of rows. Everything that depends on the data is worked out here, so the device is never asked.

    `input_ids`, `position_ids`, `role_ids`, `token_type_ids` and `labels` are (rows, length), and positions start again
    with each sample. `visible` is the mask, as `attention` describes it. `predictors` lists, flattened, the positions
    whose next token is labelled, and `sources` where each came from.
    """

    config: PlatoKConfig
    length: int
    filler: int
    fixed_shape: bool

    def __call__(self, rows: list[Row]) -> dict[str, torch.Tensor]:
        length = self.length
        if not self.fixed_shape:
            rows = [row for row in rows if row.samples] or rows[:1]
            length = min(length, max(row.length for row in rows) // TILE * TILE + TILE)
        input_ids, positions, labels, sources, shared = (
            np.full((len(rows), length), fill, dtype=np.int64) for fill in (self.filler, 0, IGNORED, 0, 0)
        )
        first = np.tile(np.arange(length), (len(rows), 1))  # Filler sees only itself.
        for number, row in enumerate(rows):
            end = 0
            for sample in row.samples:
                skip = row.shared if end else 0
                start, end = end, end + len(sample.input_ids) - skip
                place = number, slice(start, end)
                input_ids[place], labels[place] = sample.input_ids[skip:], sample.labels[skip:]
                positions[place] = np.arange(skip, len(sample.input_ids))
                sources[place], first[place], shared[place] = sample.source, start, skip

        ids, samples = torch.from_numpy(input_ids), torch.from_numpy(first)
        roles, types = read_turns(self.config, ids, samples)
        # A context token sees as far as the last token before its reply.
        in_context = find_context(self.config, types, samples)
        outside = torch.arange(length).masked_fill(in_context, length).flip(1).cummin(1).values.flip(1)
        labelled = np.flatnonzero(labels != IGNORED)
        return {
            "input_ids": ids,
            "position_ids": torch.from_numpy(positions),
            "role_ids": roles,
            "token_type_ids": types,
            "labels": torch.from_numpy(labels),
            "visible": torch.stack([samples, outside - in_context.long(), torch.from_numpy(shared)]).int(),
            "predictors": torch.from_numpy(labelled - 1),
            "sources": torch.from_numpy(sources.ravel()[labelled]),
        }
