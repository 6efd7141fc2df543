"""From a finished trainer to a folder that loads by itself."""

from contextlib import nullcontext
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from peft import PeftConfig

from ..hub import write_card
from ..model import load_model, to_plain
from ..runs.layout import ADAPTER, BASE, CURVE, HELD_OUT, RECIPE, RECORD
from ..runs.recipe import FORMAT_VERSION, Recipe
from ..support.files import json_document, write_rows
from .corpus import Corpus
from .curve import draw_losses
from .folder import remove, staging
from .trainer import PlatoKTrainer

LIBRARIES = ("torch", "transformers", "datasets", "accelerate", "peft")
#: Held-out sessions kept from each source, for `evaluate`.
SESSIONS_KEPT = 1000


def export(trainer: PlatoKTrainer, recipe: Recipe, corpus: Corpus, facts: dict[str, Any], out: Path) -> None:
    """Write the model and the record of its run. Every rank calls this, as sharded weights have to be gathered."""
    with staging(out) if trainer.args.should_save else nullcontext(out) as area:
        weights = area / (ADAPTER if recipe.lora else "tuned" if recipe.plain else "")
        trainer.save_model(str(weights))
        if trainer.args.should_save:
            (weights / "training_args.bin").unlink()  # A pickle of local paths. The recipe says the same.
            if weights != area:
                _write_merged(recipe, weights, Path(trainer.args.output_dir, BASE), out)
            _write_record(trainer, recipe, corpus, facts, area)
    trainer.accelerator.wait_for_everyone()


def _write_merged(recipe: Recipe, weights: Path, converted_base: Path, out: Path) -> None:
    area = weights.parent
    model, tokenizer = load_model(weights)
    (to_plain(model) if recipe.plain else model).save_pretrained(area)
    tokenizer.save_pretrained(area)
    if not recipe.lora:
        remove(weights)
        return
    adapter = PeftConfig.from_pretrained(weights)
    if Path(adapter.base_model_name_or_path) == converted_base.resolve():
        converted_base.replace(area / BASE)
        adapter.base_model_name_or_path = str((out / BASE).resolve())
        adapter.save_pretrained(weights)
    write_card(weights)


def _write_record(trainer: PlatoKTrainer, recipe: Recipe, corpus: Corpus, facts: dict[str, Any], folder: Path) -> None:
    from .. import __version__

    record = {
        "format_version": FORMAT_VERSION,
        "base": recipe.base,
        "recipe": recipe.settings(),
        "mix": [asdict(share) for share in trainer.mix],
        "steps": trainer.state.global_step,
        **facts,
        "versions": {"plato-fiction": __version__} | {name: version(name) for name in LIBRARIES},
    }
    (folder / RECORD).write_bytes(json_document(record))
    recipe.save(folder / RECIPE)
    draw_losses(trainer.state.log_history, folder / CURVE)
    if (held_out := corpus.validation(SESSIONS_KEPT)) is not None:
        write_rows(folder / HELD_OUT, held_out)
    write_card(folder)
