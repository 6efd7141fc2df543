"""A whole run: from a recipe to a folder with a tuned model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from transformers import PreTrainedTokenizerBase, ProgressCallback, TrainingArguments, set_seed

from ..errors import InputError
from ..model import ChatEncoder, PlatoKConfig, PlatoKForCausalLM, load_config, load_model
from ..runs.layout import CHECKPOINTS
from ..runs.recipe import Recipe
from ..support.hardware import best_device
from . import defaults, folder
from .batches.mixing import mix
from .batches.samples import SOURCES, Samples
from .callbacks import Interruption, Progress
from .corpus import Corpus, build_corpus, main_language, read_dialogue, read_fiction
from .export import export
from .preparation import checked
from .strength import remember_start
from .trainer import PlatoKTrainer

#: Held-out sessions of each source that the loss is measured on.
VALIDATION = {"cpu": 16, "cuda": 256}
#: Only their first turns count, as a few long chats would take longer than the training itself.
VALIDATION_TURNS = 8


def tune(plan: Recipe, out: Path, *, resume: bool, overwrite: bool) -> None:
    ranks = checked(_arguments(out, plan.training))
    with folder.claimed(out, overwrite=overwrite or resume) if ranks.should_save else nullcontext():
        if plan.base:
            load_config(plan.base)  # A wrong name should not wait for the books.
        with ranks.main_process_first(desc="reading"):  # The other ranks then find it all in the caches.
            books, dialogue = read_fiction(plan), read_dialogue(plan)
            language = main_language(*books.values() or dialogue)
            plan, model, tokenizer = _load_base(plan, language, ranks.device)
            plan = defaults.complete(plan, model, books)
            fiction = read_fiction(plan, topic=plan.topic)  # Selecting takes a while, so it waits for the checks above.
            corpus = build_corpus(list(fiction.values()), dialogue, plan.validation_share)
            samples = Samples(
                corpus.train,
                ChatEncoder(tokenizer, model.config),
                max_length=plan.max_length,
                min_reply_words=plan.min_reply_words or 0,
                responsive_share=plan.responsive_share or 1,
                context_turns=plan.context_turns,
            )
        plan = _size_run(plan, samples, model.num_parameters(), ranks)
        with folder.naming_a_full_disk(out, "continue with --resume"):
            if ranks.should_save:
                folder.begin(out, plan, resume=resume)
            trainer = _build_trainer(plan, model, tokenizer, samples, corpus, out)
            losses = _fit(trainer, plan, out)
            export(trainer, plan, corpus, {"languages": [language], "losses": losses}, out)


def _arguments(out: Path, fields: dict[str, Any]) -> TrainingArguments:
    try:
        return TrainingArguments(str(out / CHECKPOINTS), **{"use_cpu": best_device().type == "cpu"} | fields)
    except (ValueError, TypeError) as error:
        raise InputError(f"The recipe's training arguments are wrong: {error}") from error


def _load_base(
    recipe: Recipe, language: str, device: torch.device
) -> tuple[Recipe, PlatoKForCausalLM, PreTrainedTokenizerBase]:
    base = recipe.base or defaults.choose_base(language, device)
    # A converted model keeps the context that it was made with.
    keeps_context = isinstance(load_config(base), PlatoKConfig) and not recipe.plain
    model, tokenizer = load_model(base, context=recipe.context or (None if keeps_context else "causal"))
    if recipe.plain:
        for embeddings in (model.model.role_embeddings, model.model.type_embeddings):
            if embeddings.requires_grad_(False).weight.any():
                raise InputError(f"{base} has trained role embeddings, which --plain would lose. Start from its base.")
    return recipe.model_copy(update={"base": base, "context": model.config.context}), model, tokenizer


def _size_run(recipe: Recipe, samples: Samples, parameters: int, ranks: TrainingArguments) -> Recipe:
    fields = defaults.training_arguments(recipe, parameters, ranks.device)
    if not fields.keys() & {"max_steps", "num_train_epochs"}:
        epoch = samples.lengths[next(mix(samples, recipe.fiction_share, seed=0))].sum()
        rows = fields["per_device_train_batch_size"] * fields["gradient_accumulation_steps"] * ranks.world_size
        fields["max_steps"] = defaults.run_length(int(epoch), rows * samples.max_length, parameters, ranks.device)
    return recipe.model_copy(update={"training": fields})


def _build_trainer(
    recipe: Recipe,
    model: PlatoKForCausalLM,
    tokenizer: PreTrainedTokenizerBase,
    samples: Samples,
    corpus: Corpus,
    out: Path,
) -> PlatoKTrainer:
    args = _arguments(out, recipe.training)
    set_seed(args.seed)  # before LoRA draws its weights
    held_out = corpus.validation(VALIDATION.get(args.device.type, VALIDATION["cpu"]))
    validation = [session | {"turns": session["turns"][:VALIDATION_TURNS]} for session in held_out or []]
    trainer = PlatoKTrainer(
        model,
        args,
        train_dataset=samples,
        eval_dataset=validation or None,
        processing_class=tokenizer,
        peft_config=LoraConfig(r=recipe.lora_rank, lora_alpha=recipe.lora_rank) if recipe.lora else None,
        max_length=recipe.max_length,
        fiction_share=recipe.fiction_share,
        compile=recipe.compile,
    )
    if trainer.pop_callback(ProgressCallback):
        trainer.add_callback(Progress)
    return trainer


def _fit(trainer: PlatoKTrainer, recipe: Recipe, out: Path) -> dict[str, dict[str, float]]:
    """Train, and return the held-out loss of each source before and after."""
    trainer.accelerator.wait_for_everyone()
    last = next(map(str, reversed(folder.checkpoints(out))), None)
    keep = remember_start(trainer.model) if recipe.strength and recipe.strength < 1 else None
    validates = trainer.eval_dataset is not None
    trainer.args.eval_on_start = validates and not last
    trainer.add_callback(interruption := Interruption())
    with interruption.listening():
        trainer.train(resume_from_checkpoint=last)
    if interruption.stopped:
        raise KeyboardInterrupt(f"Stopped at step {trainer.state.global_step}. Continue with --resume --out {out}")
    if keep and recipe.strength:
        keep(recipe.strength)
    if not validates:
        return {}
    trainer.evaluate()
    measured = [entry for entry in trainer.state.log_history if "eval_loss" in entry]
    return {
        when: {source: entry[name] for source in SOURCES if (name := f"eval_{source}_loss") in entry}
        for when, entry in (("before", measured[0]), ("after", measured[-1]))
    }
