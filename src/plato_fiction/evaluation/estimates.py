"""Means over contexts, with bootstrap intervals."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..errors import InputError

RESAMPLES = 2000

Range = tuple[float, float]
#: What a share can be, and the paper's scale of coherence.
RATE, LEVEL = (0, 1), (0, 2)


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, else 0."""
        return (self.low > 0) - (self.high < 0)


@dataclass(frozen=True)
class Measure:
    """One metric of one model, context by context. Replies to one context are resampled together."""

    contexts: list[Hashable]
    sums: np.ndarray
    weights: np.ndarray
    #: The least and the most that a value can be, where there is a limit.
    bounds: Range | None = None

    @classmethod
    def of(
        cls,
        contexts: Iterable[Hashable],
        values: Iterable[float],
        weights: Iterable[float] | None = None,
        *,
        bounds: Range | None = None,
    ) -> Measure:
        """Gather one value for each reply under the reply's context."""
        contexts = list(contexts)
        places = {context: place for place, context in enumerate(sorted(set(contexts), key=str))}
        index = [places[context] for context in contexts]
        weight = np.ones(len(index)) if weights is None else np.fromiter(weights, float)
        sums = np.bincount(index, np.fromiter(values, float) * weight)
        return cls(list(places), sums, np.bincount(index, weight), bounds)

    def estimate(self) -> Estimate:
        return self._interval(self._resample(), self.bounds)

    def minus(self, other: Measure) -> Estimate:
        """The paired difference: both models are resampled on the same contexts."""
        if self.contexts != other.contexts:
            raise InputError("models can only be compared on the same contexts")
        bounds = self.bounds and (self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0])
        return self._interval(self._resample() - other._resample(), bounds)

    def _resample(self) -> np.ndarray:
        counts = _draws(len(self.contexts))
        weights = counts @ self.weights
        return counts @ self.sums / np.where(weights > 0, weights, 1)

    def _interval(self, means: np.ndarray, bounds: Range | None) -> Estimate:
        value, (low, high) = means[0], np.percentile(means[1:], [2.5, 97.5])
        if bounds:
            # Resampling cannot draw what the sample missed. This share of all contexts may be unlike every one seen.
            unseen = 1 - 0.025 ** (1 / len(self.contexts))
            low, high = min(low, value + unseen * (bounds[0] - value)), max(high, value + unseen * (bounds[1] - value))
        return Estimate(float(value), float(low), float(high))


def outcomes(contexts: Sequence[Hashable], margins: Sequence[float]) -> dict[str, Estimate]:
    """The shares of margins that are above, at and below zero."""
    signs = {"win": 1, "tie": 0, "lose": -1}
    return {
        name: Measure.of(contexts, np.sign(margins) == sign, bounds=RATE).estimate() for name, sign in signs.items()
    }


@lru_cache(maxsize=4)
def _draws(size: int) -> np.ndarray:
    """How often each resample draws each context. The first row is the sample itself."""
    counts = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return np.vstack([np.ones(size), counts])
