"""The order in which samples are trained on: shuffled, and mixed by share of supervised tokens."""

from collections.abc import Iterator

import numpy as np

from ...runs.record import SourceShare
from .samples import Samples


def mix(samples: Samples, seed: int, *, weighted: bool = True) -> Iterator[np.ndarray]:
    """Yield one epoch of sample numbers after another, for ever.

    An epoch holds all of the first source once, and as much of each other as its weight takes. The next epoch carries
    on with what this one left of them. With no weights, an epoch holds everything once.
    """
    rng, counts = np.random.default_rng(seed), samples.label_counts
    present = np.unique(samples.origins)
    weights = [samples.sources[number].weight or 0 for number in present]
    first, *others = (np.flatnonzero(samples.origins == number) for number in present)
    waiting = [pool[:0] for pool in others]
    while not (weighted and all(weights) and others):
        yield rng.permutation(len(samples))
    while True:
        parts = []
        for number, (pool, weight) in enumerate(zip(others, weights[1:], strict=True)):
            wanted = counts[first].sum() * weight / weights[0]
            if not samples.sources[present[number + 1]].repeats:
                wanted = min(wanted, counts[pool].sum())
            passes = max(0, int(np.ceil((wanted - counts[waiting[number]].sum()) / counts[pool].sum())))
            queue = np.concatenate([waiting[number], *(rng.permutation(pool) for _ in range(passes))])
            taken, waiting[number] = np.split(queue, [counts[queue].cumsum().searchsorted(wanted) + 1])
            parts.append(taken)
        # Each source is spread evenly over the epoch, so that a run that stops early has the same shares.
        parts.insert(0, rng.permutation(first))
        progress = np.concatenate([counts[part].cumsum() / counts[part].sum() for part in parts])
        yield np.concatenate(parts)[progress.argsort(kind="stable")]


def shares(samples: Samples, used: np.ndarray) -> list[SourceShare]:
    """What each source gives to a run that goes through the samples `used`."""
    origins, size = samples.origins, len(samples.sources)
    available = np.bincount(origins, samples.label_counts, size)
    tokens = np.bincount(origins[used], samples.label_counts[used], size)
    drawn = np.bincount(origins[used], minlength=size)
    return [
        SourceShare(source=source.name, samples=count, tokens=own, share=own / tokens.sum(), repeats=own / whole)
        for source, count, own, whole in zip(samples.sources, drawn.tolist(), tokens.tolist(), available, strict=True)
        if whole
    ]
