"""A sample as the model sees it, for the terminal."""

from collections.abc import Iterator

import torch
from datasets import Dataset
from rich.cells import cell_len
from rich.text import Text

from ..data.files.finding import printable
from ..model import ChatEncoder, load_model
from ..model.layout_platok import find_context, read_turns
from ..model.modeling_platok import IGNORED
from ..model.presets import PRESETS, build_preset
from ..training.batches.samples import Samples
from ..training.batches.sources import Source
from ..training.init import texts_of
from .conversion import role_colour

ROWS = ("token", "role", "type", "label")


def show_sample(sessions: Dataset, model_name: str | None, width: int) -> Iterator[Text]:
    """The token, role, type and label rows of the first session's first sample, folded to `width` columns.

    With no model, a tokenizer is trained on the sessions, so that nothing is downloaded.
    """
    model, tokenizer = (
        load_model(model_name) if model_name else build_preset(PRESETS["plato-k-tiny"], texts_of(sessions))
    )
    sample = Samples([Source("shown", sessions)], ChatEncoder(tokenizer, model.config))[0]
    ids = torch.tensor([sample.input_ids])
    roles, types = read_turns(model.config, ids, one := torch.zeros_like(ids))
    in_context = find_context(model.config, types, one)

    def blank() -> list[Text]:
        return [Text(f"{name:6}", style="bold") for name in ROWS]

    lines = blank()
    for token, label, role, kind, sees_ahead in zip(
        sample.input_ids, sample.labels, roles[0].tolist(), types[0].tolist(), in_context[0].tolist(), strict=True
    ):
        piece = printable(tokenizer.decode(token)).replace(" ", "·")
        size = cell_len(piece) + 1
        if lines[0].cell_len + size > width:
            yield Text("\n").join([*lines, Text()])
            lines = blank()
        style = f"not bold {role_colour(role)}" + " dim" * sees_ahead
        for line, cell in zip(lines, (piece, str(role), str(kind), "-" if label == IGNORED else piece), strict=True):
            line.append(cell + " " * (size - cell_len(cell)), style)
    yield Text("\n").join(lines)
