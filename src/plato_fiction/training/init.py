"""A model to start from: a pretrained one converted, or a preset with a new tokenizer."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from datasets import Dataset
from transformers import set_seed

from ..data import load_sessions
from ..data.files.finding import find_inputs
from ..errors import InputError
from ..hub import write_card
from ..model import load_model
from ..model.presets import build_preset, find_preset
from ..runs.folder import RunFolder
from ..sessions import Session

logger = logging.getLogger(__name__)


def init(
    out: str | Path,
    *,
    base: str | Path | None = None,
    preset: str | None = None,
    corpus: Sequence[str | Path] = (),
    context: str = "bidirectional",
    overwrite: bool = False,
) -> Path:
    """Save an untuned PlatoK model in `out`, from either `base`, or `preset` and a `corpus` of books or dialogue."""
    if bool(base) == bool(preset) or bool(preset) != bool(corpus):
        raise InputError("Give either --base MODEL, or --preset NAME with --corpus PATH.")
    run = RunFolder(out)
    with run.claimed():
        run.check_free(overwrite=overwrite)
        if base:
            model, tokenizer = load_model(base, context=context)
        else:
            set_seed(0)
            shape = find_preset(preset or "")
            model, tokenizer = build_preset(shape, texts_of(*_read(corpus)), context=context)
        with run.replacing_result() as staging:
            model.save_pretrained(staging)
            tokenizer.save_pretrained(staging)
            write_card(staging)
    return run.path


def texts_of(*parts: Iterable[Session]) -> Iterator[str]:
    return (turn["text"] for part in parts for session in part for turn in session["turns"])


def _read(corpus: Sequence[str | Path]) -> list[Dataset]:
    """Read each kind of file under each path as dialogue, or else as books."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for path in corpus:
        for source in find_inputs(path):
            kinds.setdefault((str(path), Path(source.location).suffix), []).append(source.location)
    parts, failures = [], []
    for files in kinds.values():
        try:
            parts.append(load_sessions(files, "dialogue"))
        except InputError:
            try:
                parts.append(load_sessions(files, "narration"))
            except InputError as error:
                failures.append(error)
    if not parts:
        raise failures[0]
    for failure in failures:
        logger.warning(failure)
    return parts
