"""A recipe's sessions, with some held out for validation."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from datasets import Dataset, concatenate_datasets
from xxhash import xxh3_64_intdigest

from ..data import load_sessions
from ..errors import InputError
from ..runs.recipe import Recipe
from ..sessions import Style, part_of


@dataclass(frozen=True)
class Corpus:
    train: Dataset
    #: The held-out sessions of each source that has any, shuffled.
    held_out: list[Dataset]

    def validation(self, limit: int) -> Dataset | None:
        """Up to `limit` held-out sessions from each source."""
        parts = [part.take(min(limit, len(part))) for part in self.held_out]
        return concatenate_datasets(parts) if parts else None


def read_fiction(recipe: Recipe, *, topic: str | None = None) -> dict[Style, Dataset]:
    """The books in each of the recipe's styles, or in both. It is an error only if no style gives a session."""
    options = {"min_words": recipe.min_words, "max_turns": recipe.max_turns}
    selection = {"topic": topic, "keep": recipe.keep} if topic and recipe.keep < 1 else {}
    styles: Sequence[Style] = recipe.styles or ("speech", "narration")
    parts, failures = {}, []
    for style in styles if recipe.fiction else []:
        try:
            parts[style] = _read(recipe, recipe.fiction, style, **options, **selection)
        except InputError as error:
            failures.append(error)
    if failures and not parts:
        raise failures[-1]
    return parts


def read_dialogue(recipe: Recipe) -> list[Dataset]:
    return [_read(recipe, recipe.dialogue, "dialogue")] if recipe.dialogue else []


def _read(recipe: Recipe, paths: list[str], style: Style, **options: Any) -> Dataset:
    options |= {f"{name}_column": column for name, column in recipe.columns.items()}
    return load_sessions(paths, style, exclude=recipe.exclude, encoding=recipe.encoding, **options)


def main_language(*parts: Dataset) -> str:
    codes = Counter(code for part in parts for code in part[:: len(part) // 1000 + 1]["language"])
    return codes.most_common(1)[0][0]


def build_corpus(fiction: list[Dataset], dialogue: list[Dataset], validation_share: float) -> Corpus:
    """Hold out whole books and whole conversations."""
    if len(fiction) > 1:  # Stored sessions pass through under every style, and must count once.
        first, second = (_hashes(part, "id", "style") for part in fiction)
        fiction = [fiction[0], fiction[1].select(np.flatnonzero(~np.isin(second, first)))]
    splits = [
        hold_out(concatenate_datasets(parts), validation_share, by_book=parts is fiction)
        for parts in (fiction, dialogue)
        if parts
    ]
    held_out = [held.shuffle(seed=0) for _, held in splits if len(held)]
    return Corpus(concatenate_datasets([kept for kept, _ in splits]), held_out)


def hold_out(sessions: Dataset, share: float, *, by_book: bool) -> tuple[Dataset, Dataset]:
    """Set aside about `share` of the sessions, in whole books, or else in whole chapters or conversations.

    If every group is larger than that, the smallest is taken. The choice depends on nothing but the sessions.
    """
    groups = _hashes(sessions, "source")
    if not by_book or (groups == groups[0]).all():
        groups = _hashes(sessions, "id", key=part_of)
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    wanted = share * len(sessions)
    small = sizes <= wanted
    chosen = small & ((sizes * small).cumsum() <= wanted)
    if share and len(sizes) > 1 and not chosen.any():
        chosen[sizes.argmin()] = True
    return sessions.select(np.flatnonzero(~chosen[members])), sessions.select(np.flatnonzero(chosen[members]))


def _hashes(sessions: Dataset, *columns: str, key: Callable[[str], str] = str) -> np.ndarray:
    """A hash of these columns for each session. Hashes take little memory and sort in a fixed, arbitrary order."""
    rows = (
        row
        for batch in sessions.select_columns(list(columns)).iter(10_000)
        for row in zip(*batch.values(), strict=True)
    )
    return np.fromiter((xxh3_64_intdigest(key("\n".join(row)).encode()) for row in rows), np.uint64)
