"""The places in the books where a query's terms come close together."""

from collections.abc import Mapping

import numpy as np

from .index import Index

#: What a term counts for in its own sentence, the next one either side, and so on. A scene seldom repeats its names.
_NEARNESS = (1, 0.8, 0.5, 0.4, 0.3, 0.3, 0.2, 0.2)


def shortlist(index: Index, weights: Mapping[str, float], count: int) -> list[range]:
    """Up to `count` passages that do not overlap, best first, as ranges of sentences."""
    size, reach = len(index.sentences), len(_NEARNESS)
    total = np.zeros(size, np.float32)
    for term, weight in weights.items():
        scores = index.bm25.get_scores([term])
        places = np.flatnonzero(scores > 0)
        found, near = weight * scores[places], np.zeros(size + 2 * reach, np.float32)
        for distance in range(1 - reach, reach):
            at = places + reach + distance
            near[at] = np.maximum(near[at], _NEARNESS[abs(distance)] * found)
        total += near[reach:-reach]
    spans: list[range] = []
    while len(spans) < count and total[best := int(total.argmax())] > 0:
        spans.append(span := index.around(range(best, best + 1), lambda at: bool(total[at] >= 0)))
        total[span.start : span.stop] = -1
    return spans
