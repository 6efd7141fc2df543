"""A whole export: check, load, take PlatoK's additions away, write."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from ...errors import InputError
from ...runs.layout import README
from ...support.files import staged
from ..card import card_of_export
from ..checkpoint import Checkpoint
from . import llama_cpp, ollama

if TYPE_CHECKING:
    from .distillation import Gap

Format = Literal["gguf", "transformers"]


@dataclass(frozen=True)
class Export:
    """What was written. `gap` is how far it is from the checkpoint before any rounding, or None if they are equal."""

    path: Path
    modelfile: Path
    gap: Gap | None


def export(
    folder: str | Path,
    out: str | Path,
    *,
    format: Format = "gguf",
    quantize: str | None = None,
    distill: bool = True,
    overwrite: bool = False,
    progress: Callable[[str], object] = lambda line: None,
) -> Export:
    """Write a model, with its template, persona and stop tokens, for runtimes that do not run PlatoK's code.

    Nothing in `folder` changes, and no books or sessions are read. If the export fails, `out` stays as it was.

    Args:
        out: A file that ends in .gguf or, for the "transformers" format, a new or empty folder.
        quantize: The type of a GGUF file's weights, such as "q8_0" or "q4_k_m". The default is "f16".
        distill: Whether to make up for role embeddings and a prefix mask by a short training, if they matter.
        overwrite: Replace a GGUF file. A Modelfile that you have edited is never replaced.
        progress: Called with a line of text before each slow step.

    Raises:
        InputError: The model cannot be written in this format, or `out` is taken.
        OSError: llama.cpp's converter could not be downloaded, or a file could not be written.
    """
    checkpoint, out = Checkpoint.open(folder), Path(out)
    checkpoint.files(with_code=False)  # which refuses a model that is not whole
    if format == "gguf":
        return _to_gguf(checkpoint, out, (quantize or "f16").lower(), distill, overwrite, progress)
    if format != "transformers":
        raise InputError(f"The format must be gguf or transformers, not {format!r}.")
    if quantize or out.suffix.lower() == ".gguf":
        raise InputError("The transformers format is a folder, and is not quantised. Leave --format out for GGUF.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} holds other files. Choose a new or empty folder.")
    with staged(out.resolve()) as area:
        gap = _write_stock(checkpoint, area, distill, progress)
    return Export(out, out / ollama.MODELFILE, gap)


def _to_gguf(
    checkpoint: Checkpoint, out: Path, weights: str, distill: bool, overwrite: bool, progress: Callable[[str], object]
) -> Export:
    if out.suffix.lower() != ".gguf" or out.is_dir():
        raise InputError(f"{out} is not a file that ends in .gguf. For a folder, pass --format transformers.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another name, or pass --overwrite.")
    llama_cpp.check_type(weights)
    modelfile = ollama.place_beside(out)
    archive = llama_cpp.fetch(progress)
    # The steps are as large as the model, so they go where the user has made room for it.
    with staged(modelfile) as new_modelfile, staged(out) as new, TemporaryDirectory(dir=new.parent) as scratch:
        converter, stock = llama_cpp.Converter(archive, Path(scratch)), Path(scratch, "model")
        gap = _write_stock(checkpoint, stock, distill, progress, check=converter.check)
        progress(f"Writing {weights} weights.")
        converter.convert(stock, new, weights)
        new_modelfile.write_bytes(ollama.pointed_at(out.name, stock / ollama.MODELFILE))
    return Export(out, modelfile, gap)


def _write_stock(
    checkpoint: Checkpoint,
    area: Path,
    distill: bool,
    progress: Callable[[str], object],
    check: Callable[[Path], object] = lambda folder: None,
) -> Gap | None:
    """`check` sees all but the weights before any distillation, so that what is refused is refused early."""
    # All that can be refused without torch has been, since importing it takes seconds.
    from ...model import load_model
    from .distillation import close_gap
    from .stock import describe, is_stock, save_weights, without_additions

    model, tokenizer = load_model(checkpoint.folder)
    stock, gap = without_additions(model), None
    bases = [checkpoint.folder, checkpoint.base, checkpoint.run.recipe().base, model.config.base_model]
    write_description = partial(describe, model, stock, tokenizer, area, bases)
    if not is_stock(model):
        write_description()
        check(area)
        languages = record.languages if (record := checkpoint.run.record()) else []
        gap = close_gap(model, stock, tokenizer, languages, train=distill, progress=progress)
    save_weights(stock, area)
    write_description()
    (area / README).write_bytes(card_of_export(checkpoint, is_exact=gap is None).encode())
    return gap
