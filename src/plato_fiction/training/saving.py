"""From a finished trainer to a folder that loads by itself."""

import shutil
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from peft import PeftConfig

from ..hub import write_card
from ..hub.exporting.stock import save_stock
from ..inference import Library
from ..model import load_model
from ..model.adapters import path_to_base
from ..runs.folder import RunFolder
from ..runs.layout import ADAPTER, BASE, CHECKPOINTS, CURVE, HELD_OUT, INDEX, RECIPE, RECORD
from ..runs.recipe import Recipe
from ..runs.record import FORMAT_VERSION, Record, without_places
from ..support.files import json_document, write_rows
from .curve import draw_losses
from .materials import Corpus
from .trainer import PlatoKTrainer

LIBRARIES = ("plato-fiction", "torch", "transformers", "datasets", "accelerate", "peft")
#: Held-out sessions kept from each source.
SESSIONS_KEPT = 1000


def save(trainer: PlatoKTrainer, recipe: Recipe, corpus: Corpus, run: RunFolder, **facts: Any) -> None:
    """Write the model and the record of its run. Every rank calls this, as sharded weights have to be gathered."""
    with run.replacing_result() if trainer.args.should_save else nullcontext(run.path) as area:
        weights = area / (ADAPTER if recipe.lora else "tuned" if recipe.plain else "")
        trainer.save_model(str(weights))
        if trainer.args.should_save:
            (weights / "training_args.bin").unlink()  # A pickle of local paths. The recipe says the same.
            if weights != area:
                _write_merged(recipe, weights, run)
            if recipe.keep_index:
                Library.from_books(recipe.fiction).save(area / INDEX)
            _write_records(trainer, recipe, corpus, facts, area)
    trainer.accelerator.wait_for_everyone()


def _write_merged(recipe: Recipe, weights: Path, run: RunFolder) -> None:
    area = weights.parent
    model, tokenizer = load_model(weights)
    if recipe.plain:
        save_stock(model, tokenizer, area, [recipe.base, model.config.base_model])
    else:
        model.save_pretrained(area)
        tokenizer.save_pretrained(area)
    if not recipe.lora:
        shutil.rmtree(weights)
        return
    adapter = PeftConfig.from_pretrained(weights)
    if adapter.base_model_name_or_path == path_to_base(run.path / CHECKPOINTS, str(adapter.revision)):
        run.take(f"{CHECKPOINTS}/{BASE}", area / BASE)
        adapter.base_model_name_or_path = path_to_base(run.path, adapter.revision)
        adapter.save_pretrained(weights)


def _write_records(trainer: PlatoKTrainer, recipe: Recipe, corpus: Corpus, facts: dict[str, Any], area: Path) -> None:
    settings = without_places(recipe.settings()) | {"max_length": corpus.samples.max_length}
    record = Record(
        format_version=FORMAT_VERSION,
        base=settings["base"],
        recipe=settings,
        mix=trainer.mix,
        steps=trainer.state.global_step,
        languages=[corpus.language],
        versions={name: version(name) for name in LIBRARIES},
        **facts,
    )
    (area / RECORD).write_bytes(json_document(record.model_dump()))
    recipe.save(area / RECIPE)
    draw_losses(trainer.state.log_history, [share.source for share in trainer.mix], area / CURVE)
    if corpus.held_out:
        kept = (held.take(min(SESSIONS_KEPT, len(held))) for held in corpus.held_out.values())
        write_rows(area / HELD_OUT, (session for part in kept for session in part))
    for folder in (area, area / ADAPTER)[: 2 if recipe.lora else 1]:
        write_card(folder)
