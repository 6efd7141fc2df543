"""From a finished trainer to a folder that loads by itself."""

import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig

from ..hub import write_card
from ..hub.exporting.stock import save_stock
from ..inference import Library
from ..model import load_model
from ..model.adapters import path_to_base
from ..runs.folder import RunFolder
from ..runs.layout import ADAPTER, BASE, CHECKPOINTS, CONFIG, CURVE, HELD_OUT, INDEX, RECIPE, RECORD
from ..runs.recipe import Recipe
from ..runs.record import FORMAT_VERSION, Record, without_places
from ..support.files import json_document, read_json, write_rows
from .curve import draw_losses
from .lora import load_merged
from .materials import Corpus
from .trainer import PlatoKTrainer

LIBRARIES = ("plato-fiction", "torch", "transformers", "datasets", "accelerate", "peft")
#: Held-out sessions kept from each source.
SESSIONS_KEPT = 1000


def save(trainer: PlatoKTrainer, recipe: Recipe, corpus: Corpus, area: Path, **facts: Any) -> None:
    """Write what was trained and the record of its run. Every rank calls this, as sharded weights are gathered."""
    weights = _weights(recipe, area)
    trainer.save_model(str(weights))
    if trainer.args.should_save:
        (weights / "training_args.bin").unlink()  # A pickle of local paths. The recipe says the same.
        _write_records(trainer, recipe, corpus, facts, area)


def finish(recipe: Recipe, run: RunFolder, area: Path, base_dtype: torch.dtype) -> None:
    """Write the rest, which needs no trainer."""
    if (weights := _weights(recipe, area)) != area:
        _write_merged(recipe, weights, run, base_dtype)
    if recipe.keep_index:
        Library.from_books(recipe.fiction, encoding=recipe.encoding).save(area / INDEX)
    for folder in (area, area / ADAPTER)[: 2 if recipe.lora else 1]:
        write_card(folder)


def _weights(recipe: Recipe, area: Path) -> Path:
    return area / (ADAPTER if recipe.lora else "tuned" if recipe.plain else "")


def _write_merged(recipe: Recipe, weights: Path, run: RunFolder, base_dtype: torch.dtype) -> None:
    area = weights.parent
    model, tokenizer = load_merged(weights, base_dtype) if recipe.lora else load_model(weights)
    if recipe.plain:
        save_stock(model, tokenizer, area, [recipe.base, model.config.base_model])
    else:
        model.save_pretrained(area)
        tokenizer.save_pretrained(area)
    if model.dtype != torch.float32:
        _open_in_float32(area / CONFIG)
    if not recipe.lora:
        shutil.rmtree(weights)
        return
    adapter = PeftConfig.from_pretrained(weights)
    if adapter.base_model_name_or_path == path_to_base(run.path / CHECKPOINTS, str(adapter.revision)):
        run.take(f"{CHECKPOINTS}/{BASE}", area / BASE)
        adapter.base_model_name_or_path = path_to_base(run.path, adapter.revision)
        adapter.save_pretrained(weights)


def _open_in_float32(path: Path) -> None:
    """float16 holds the weights, but some models' activations overflow it."""
    config = read_json(path)
    for part in (config, config.get("text_config", {})):
        part.update(dict.fromkeys(part.keys() & {"dtype", "torch_dtype"}, "float32"))
    path.write_bytes(json_document(config))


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
