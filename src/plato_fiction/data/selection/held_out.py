"""Setting sessions aside, so that nothing they say is trained on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product

import numpy as np
from datasets import Dataset
from xxhash import xxh3_64_intdigest

from ...sessions import SYSTEM, Session, part_of
from .duplicates import clauses_of

#: Bytes of letters from which a turn, or a clause of one, is unlikely to be said twice by chance.
_TELLING_TURN, _TELLING_CLAUSE = 24, 40
#: What more sessions than this say, and more than are to be held out, is a stock line that no split can keep apart.
_STOCK = 16
#: Copies of what is held out cannot be trained on either, so groups with hardly any are tried first.
_COPIES_TOLERATED = (0.1, math.inf)
_NEAR_ENOUGH = 0.9


def hold_out(parts: Sequence[Dataset], share: float) -> list[tuple[Dataset, Dataset]]:
    """Split each part into sessions to train on and sessions to hold out, about `share` of it.

    The largest groups that fit are taken: books, then chapters or conversations, then stretches of those. The choice
    depends on nothing but the sessions.
    """
    bounds = list(pairwise(np.cumsum([0, *map(len, parts)])))
    held, withheld = np.zeros((2, bounds[-1][1]), bool)
    copies = _copies(_sessions(*parts) if share else [], stock=max(_STOCK, share * len(held)))
    for part, (start, _) in zip(parts, bounds, strict=True):
        left = budget = min(math.ceil(share * len(part)), len(part) - 1)
        for tolerated, labels in product(_COPIES_TOLERATED, _groupings(part, stretch=max(1, budget // 4))):
            for group in _groups(labels):
                if left <= (1 - _NEAR_ENOUGH) * budget:
                    break
                group = group[~withheld[group + start]] + start
                if 0 < len(group) <= left:
                    cost = np.unique(np.concatenate([group, *(found for at in group for found in copies.get(at, ()))]))
                    cost = cost[~withheld[cost]]
                    if len(cost) <= min(left, (1 + tolerated) * len(group)):
                        held[group], withheld[cost], left = True, True, left - len(cost)
    return [
        (part.select(np.flatnonzero(~withheld[start:end])), part.select(np.flatnonzero(held[start:end])))
        for part, (start, end) in zip(parts, bounds, strict=True)
    ]


def _sessions(*parts: Dataset) -> Iterator[Session]:
    return (
        session for part in parts for batch in part.with_format("arrow").iter(1000) for session in batch.to_pylist()
    )


def _groupings(part: Dataset, stretch: int) -> list[np.ndarray]:
    """Each session's book, its chapter or conversation, and its stretch, as hashes: they sort in an arbitrary order."""
    names = part.select_columns(["id", "source"]).to_dict()
    groupings = names["source"], map(part_of, names["id"]), (str(at // stretch) for at in range(len(part)))
    return [np.fromiter((xxh3_64_intdigest(name.encode()) for name in each), np.uint64) for each in groupings]


def _groups(labels: np.ndarray) -> Iterator[np.ndarray]:
    """The places of each distinct label."""
    order = labels.argsort(kind="stable")
    starts = np.unique(labels[order], return_index=True)[1]
    return (order[start:end] for start, end in pairwise([*starts, len(labels)]))


def _copies(sessions: Iterable[Session], stock: float) -> dict[int, list[np.ndarray]]:
    """For each session that has words in common with others, the sessions that share each such passage."""
    pairs = ((key, number) for number, session in enumerate(sessions) for key in _passages(session))
    keys, numbers = np.fromiter(pairs, np.dtype((np.uint64, 2))).T
    _, passages, counts = np.unique(keys, return_inverse=True, return_counts=True)
    shared = ((counts > 1) & (counts <= stock))[passages]
    numbers, copies = numbers[shared].astype(np.int64), defaultdict(list)
    for places in _groups(keys[shared]):
        for number in (sharers := numbers[places]):
            copies[number].append(sharers)
    return copies


def _passages(session: Session) -> set[int]:
    found = []
    for turn in session["turns"]:
        if turn["speaker"] != SYSTEM:
            pieces = clauses_of(turn["text"])
            found += [piece for piece in pieces if len(piece) >= _TELLING_CLAUSE]
            if len(whole := b"".join(pieces)) >= _TELLING_TURN:
                found.append(whole)
    return set(map(xxh3_64_intdigest, found))
