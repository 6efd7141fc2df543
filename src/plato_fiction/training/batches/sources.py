"""What training mixes."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from datasets import Dataset, IterableDataset

from ...errors import InputError
from ...sessions import Session


@dataclass(frozen=True)
class Source:
    """Sessions to learn from, under a name that the logs and the card use.

    Args:
        weight: Its share of the supervised tokens, against the other sources' weights. With None, all are taken once.
        min_reply_words: Shorter replies are only context, but the longest tenth always train.
        responsive_share: Of the rest, train this share: those that take up most from the turn before.
        context_turns: The most turns before a reply that it is trained with. With 0, as many as fit.
        learns_stop: False where replies are only beginnings, whose ends must not teach the model to stop.
        repeats: False to take it at most once an epoch, even if that is less than its weight asks for.
    """

    name: str
    sessions: Iterable[Session]
    _: KW_ONLY
    weight: float | None = 1
    min_reply_words: int = 0
    responsive_share: float = 1
    context_turns: int = 0
    learns_stop: bool = True
    repeats: bool = True


def as_sources(given: Any, *, fiction_share: float | None = None, **targets: Any) -> list[Source]:
    """Sources as they are. Of bare sessions, those from books are one source and the rest another."""
    if isinstance(given, list) and given and all(isinstance(each, Source) for each in given):
        return given
    if fiction_share is not None and not 0 < fiction_share < 1:
        raise InputError(f"fiction_share must lie between 0 and 1, not {fiction_share}. For one source, give only it.")
    sessions = as_dataset(given)
    styles = sessions["style"][:] if "style" in sessions.column_names else [""] * len(sessions)
    is_fiction = np.isin(styles, ["narration", "speech"])
    parts = [("fiction", is_fiction, fiction_share), ("dialogue", ~is_fiction, fiction_share and 1 - fiction_share)]
    return [
        Source(name, sessions.select(np.flatnonzero(chosen)), weight=weight, **targets)
        for name, chosen, weight in parts
        if chosen.any()
    ]


def as_dataset(sessions: Any) -> Dataset:
    if isinstance(sessions, dict):
        raise InputError('Pass one split of the sessions, such as sessions["train"].')
    if isinstance(sessions, IterableDataset):
        sessions = Dataset.from_generator(sessions.__iter__, features=sessions.features)
    elif not isinstance(sessions, Dataset):
        sessions = Dataset.from_list(list(sessions))
    if "turns" not in sessions.column_names:
        raise InputError("These rows are not sessions: they have no `turns`. Load them with `load_sessions`.")
    return sessions.with_format(None)
