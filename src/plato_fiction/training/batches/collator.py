"""Sessions, or rows that are packed already, to a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ...errors import InputError
from ...model import ChatEncoder, PlatoKConfig
from ...model.layout_platok import find_context, read_turns
from ...model.modeling_platok import IGNORED
from .packing import TILE, Row, best_fit
from .planning import Planner, build_sample, fitting_length, split_prompt
from .targets import Targets


class PlatoKCollator:
    """Turns sessions into a batch for a PlatoK model, with any `Trainer`. Set `remove_unused_columns=False`.

    The samples of the sessions are packed into as few rows as hold them. `input_ids`, `position_ids`, `role_ids`,
    `token_type_ids` and `labels` are (rows, length), and positions start again with each sample. A backbone
    that would let samples see each other gets one in each row.

    Args:
        max_length: The tokens in a row, and so the longest sample. By default 512, or what system prompts need.
        fixed_shape: Pad every row to that length.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        *,
        max_length: int | None = None,
        fixed_shape: bool = False,
    ) -> None:
        if not isinstance(model.config, PlatoKConfig):
            raise InputError("PlatoKCollator takes a PlatoK model. Open any other with load_model.")
        self.config, self.encoder = model.config, ChatEncoder(tokenizer, model.config)
        self.max_length, self.fixed_shape = max_length, fixed_shape

    def __call__(self, items: Sequence[Any]) -> dict[str, Any]:
        if isinstance(items[0], Row):
            return self._lay_out(items)
        if not all("turns" in item for item in items):
            raise InputError("PlatoKCollator takes sessions, with their `turns`. Set remove_unused_columns=False.")
        batch = self._lay_out(self._pack([item["turns"] for item in items]))
        return {name: value for name, value in batch.items() if name not in ("packing", "sources")}

    def _pack(self, sessions: list[Any]) -> list[Row]:
        opening = max(len(self.encoder.encode_opening(split_prompt(turns)[0])) for turns in sessions)
        length = fitting_length(self.encoder, opening, self.max_length)
        tokenised = Planner(self.encoder, length, Targets()).tokenise(sessions)
        samples = [build_sample(self.encoder, session, plan) for session in tokenised for plan in session["plans"]]
        rows = best_fit([len(sample.input_ids) for sample in samples], length)
        return [Row([samples[number] for number in row], 0, length) for row in rows or [[]]]

    def _lay_out(self, rows: Sequence[Row]) -> dict[str, Any]:
        """Everything that depends on the data is worked out here, so that the device is never asked."""
        length = rows[0].capacity
        if not self.config.obeys_mask:
            rows = [Row([sample], 0, length) for row in rows for sample in row.samples] or rows[:1]
            length = max(2, *(row.length for row in rows))
        elif not self.fixed_shape:
            rows = [row for row in rows if row.samples] or rows[:1]
            length = min(length, max(row.length for row in rows) // TILE * TILE + TILE)
        input_ids, positions, labels, origins, shared = (
            np.full((len(rows), length), fill, dtype=np.int64) for fill in (self.encoder.stop, 0, IGNORED, 0, 0)
        )
        first = np.tile(np.arange(length), (len(rows), 1))  # Filler sees only itself.
        sources: dict[str, int] = {}
        for number, row in enumerate(rows):
            end = 0
            for sample in row.samples:
                skip = row.shared if end else 0
                start, end = end, end + len(sample.input_ids) - skip
                place = number, slice(start, end)
                input_ids[place], labels[place] = sample.input_ids[skip:], sample.labels[skip:]
                positions[place] = np.arange(skip, len(sample.input_ids))
                origins[place] = sources.setdefault(sample.source, len(sources))
                first[place], shared[place] = start, skip

        if not self.config.obeys_mask:  # Filler that follows a sample cannot change it.
            positions[:] = np.arange(length)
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
            "packing": {
                "visible": torch.stack([samples, outside - in_context.long(), torch.from_numpy(shared)]).int(),
                "predictors": torch.from_numpy(labelled - 1),
            },
            "sources": {
                name: torch.from_numpy(np.flatnonzero(origins.ravel()[labelled] == number))
                for name, number in sources.items()
            },
        }
