"""Every sample of some sources. The tokens stay in memory-mapped files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from datasets import Dataset, Features, List, Value, concatenate_datasets

from ...errors import InputError
from ...model import ChatEncoder
from ...sessions import SYSTEM
from .planning import Plan, Planner, Sample, build_sample, fitting_length, split_prompt
from .sources import Source, as_dataset
from .targets import Targets

_SESSIONS_SAMPLED = 5000
_NUMBERS = List(Value("int32"))
_FEATURES = Features(
    opening=_NUMBERS, texts=List(_NUMBERS), speakers=_NUMBERS, is_target=List(Value("bool")), plans=List(_NUMBERS)
)


class Samples:
    """A sequence of samples, source after source.

    Attributes:
        lengths: An upper bound on each sample's tokens, exact for up to two speakers.
        label_counts: Each sample's supervised tokens.
        origins: Each sample's index into `sources`.
        common_opening: How many tokens, such as a default system prompt, every sample begins with.
    """

    def __init__(self, sources: Sequence[Source], encoder: ChatEncoder, *, max_length: int | None = None) -> None:
        self.sources, self.encoder = sources, encoder
        parts = [as_dataset(source.sessions) for source in sources]
        given = max((_longest_opening(part, encoder) for part in parts), default=0)
        built_in = len(encoder.encode_opening([]))
        self.max_length = fitting_length(encoder, max(given, built_in), max_length)
        self.common_opening = 0 if given or encoder.format.system_in else built_in
        self._table = concatenate_datasets(list(map(self._tokenise, sources, parts, strict=True)))
        plans = self._table.data.column("plans").combine_chunks()
        if not len(plans.flatten()):
            raise InputError("No session has a reply to learn from, so there would be no labels.")
        self._plans = plans.flatten().flatten().to_numpy().reshape(-1, len(Plan._fields))
        self._sessions = pc.list_parent_indices(plans).to_numpy()
        self.origins = np.cumsum(list(map(len, parts))).searchsorted(self._sessions, "right")
        self.lengths, self.label_counts = self._plans[:, -2:].T

    def __len__(self) -> int:
        return len(self._plans)

    def __getitem__(self, index: int) -> Sample:
        [session] = self._table.data.fast_slice(int(self._sessions[index]), 1).to_pylist()
        plan = Plan(*self._plans[index].tolist())
        return build_sample(self.encoder, session, plan, self.sources[self.origins[index]].name)

    def _tokenise(self, source: Source, sessions: Dataset) -> Dataset:
        targets = Targets()
        if source.min_reply_words or source.responsive_share < 1:
            step = len(sessions) // _SESSIONS_SAMPLED + 1
            sampled = [split_prompt(turns)[1] for turns in sessions[::step]["turns"]]
            targets = Targets.fit(
                sampled, min_words=source.min_reply_words, responsive=source.responsive_share, sampled_every=step
            )
        planner = Planner(self.encoder, self.max_length, targets, source.context_turns, source.learns_stop)
        return sessions.map(
            _tokenise_batch,
            fn_kwargs={"planner": planner},
            batched=True,
            remove_columns=sessions.column_names,
            features=_FEATURES,
            desc=f"Tokenising {source.name}",
        )


def _tokenise_batch(batch: dict[str, list[Any]], planner: Planner) -> dict[str, list[Any]]:
    rows: list[Any] = list(planner.tokenise(batch["turns"]))
    return {name: [row[name] for row in rows] for name in _FEATURES}


def _longest_opening(sessions: Dataset, encoder: ChatEncoder) -> int:
    """The tokens of the longest system prompt that a session brings, or 0."""
    longest = 0
    for batch in sessions.select_columns("turns").with_format("arrow").iter(1000):
        turns = batch["turns"].combine_chunks()
        if pc.any(pc.equal(turns.flatten().field("speaker"), SYSTEM)).as_py():
            prompts = {tuple(split_prompt(session)[0]) for session in turns.to_pylist()}
            longest = max([longest, *(len(encoder.encode_opening(each)) for each in prompts if each)])
    return longest
