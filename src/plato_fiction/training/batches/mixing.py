"""The order in which samples are trained on: shuffled, and mixed by share of supervised tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from .samples import SOURCES, Samples


@dataclass(frozen=True)
class SourceShare:
    """What one source gives to a run. `repeats` is how often each of its supervised tokens is seen, on average."""

    source: str
    samples: int
    tokens: int
    share: float
    repeats: float

    def __str__(self) -> str:
        return f"{self.source}: {self.share:.0%} of supervised tokens ({self.tokens:,}), seen {self.repeats:.2f} times"


def mix(samples: Samples, fiction_share: float | None, seed: int) -> Iterator[np.ndarray]:
    """Yield one epoch of sample numbers after another, for ever.

    An epoch holds all the fiction once, and as much dialogue as gives fiction its share. The next epoch carries on
    with the dialogue that this one left. With no share, or one source, an epoch holds everything once.
    """
    if fiction_share is not None and not 0 < fiction_share < 1:
        raise InputError(f"fiction_share must lie between 0 and 1, not {fiction_share}. For one source, give only it.")
    rng = np.random.default_rng(seed)
    fiction, dialogue = (np.flatnonzero(samples.sources == source) for source in range(len(SOURCES)))
    counts, waiting = samples.label_counts, dialogue[:0]
    while True:
        if fiction_share is None or not len(fiction) or not len(dialogue):
            yield rng.permutation(len(samples))
            continue
        wanted = counts[fiction].sum() * (1 - fiction_share) / fiction_share
        passes = max(0, int(np.ceil((wanted - counts[waiting].sum()) / counts[dialogue].sum())))
        waiting = np.concatenate([waiting, *(rng.permutation(dialogue) for _ in range(passes))])
        taken, waiting = np.split(waiting, [counts[waiting].cumsum().searchsorted(wanted) + 1])
        # Each source is spread evenly over the epoch, so that a run that stops early has the same share.
        parts = [rng.permutation(fiction), taken]
        progress = np.concatenate([counts[part].cumsum() / counts[part].sum() for part in parts])
        yield np.concatenate(parts)[progress.argsort(kind="stable")]


def shares(samples: Samples, used: np.ndarray, epochs: float = 1) -> list[SourceShare]:
    """What each source gives to a run that goes `epochs` times through the samples `used`."""
    available = np.bincount(samples.sources, samples.label_counts, len(SOURCES))
    tokens = np.bincount(samples.sources[used], samples.label_counts[used], len(SOURCES)) * epochs
    drawn = np.bincount(samples.sources[used], minlength=len(SOURCES)) * epochs
    return [
        SourceShare(
            name, int(drawn[i]), int(tokens[i]), float(tokens[i] / tokens.sum()), float(tokens[i] / available[i])
        )
        for i, name in enumerate(SOURCES)
        if available[i]
    ]
