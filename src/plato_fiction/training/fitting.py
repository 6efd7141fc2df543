"""Training a model as a whole recipe says, inside its run's folder."""

from pathlib import Path

from accelerate import PartialState
from peft import LoraConfig
from transformers import PreTrainedTokenizerBase, ProgressCallback, set_seed

from ..model import PlatoKForCausalLM
from ..runs.folder import RunFolder
from ..runs.layout import BASE, CHECKPOINTS, checkpoint_name
from ..runs.recipe import Recipe
from .arguments import training_arguments
from .batches.planning import split_prompt
from .batches.sources import Source
from .batches.targets import Targets
from .callbacks import Bookkeeping, Interruption, Progress
from .materials import Corpus
from .strength import remember_start
from .trainer import PlatoKTrainer

#: Held-out sessions of each source that the loss is measured on.
VALIDATION = {"cpu": 16, "cuda": 256}
#: Only their first turns count, as a few long chats would take longer than the training itself.
VALIDATION_TURNS = 8


def fit(
    recipe: Recipe,
    model: PlatoKForCausalLM,
    tokenizer: PreTrainedTokenizerBase,
    corpus: Corpus,
    run: RunFolder,
    inputs: dict[str, str],
    *,
    resume: bool,
) -> tuple[PlatoKTrainer, dict[str, dict[str, float]]]:
    """Return the trainer, and the held-out loss of each source before and after."""
    args = training_arguments(recipe.training, run.path)
    step = max(run.steps_saved(), default=0) if resume else 0
    if step and (config := run.saved_config(step)):  # A run goes on with the mask that it began with.
        model.config.causal_tokens = config.get("causal_tokens", 0)
    PartialState().wait_for_everyone()  # They have read what is about to be cleared away.
    if args.should_save:
        run.begin(recipe, inputs, resume=resume)
        run.expect(f"{CHECKPOINTS}/{BASE}")
    set_seed(args.seed)  # before LoRA draws its weights
    trainer = PlatoKTrainer(
        model,
        args,
        train_dataset=corpus.samples,
        eval_dataset=_validation(corpus, VALIDATION.get(args.device.type, VALIDATION["cpu"])) or None,
        processing_class=tokenizer,
        peft_config=LoraConfig(r=recipe.lora_rank, lora_alpha=recipe.lora_rank) if recipe.lora else None,
        base_bits=recipe.base_bits or 16,
        compile=recipe.compile,
    )
    if args.should_save:
        run.received()
    if trainer.pop_callback(ProgressCallback):
        trainer.add_callback(Progress)
    trainer.add_callback(interruption := Interruption())
    trainer.add_callback(Bookkeeping(run, trainer.accelerator, keep=recipe.training.get("save_total_limit")))
    weaken = remember_start(trainer.model) if recipe.strength and recipe.strength < 1 else None
    validates = trainer.eval_dataset is not None
    trainer.args.eval_on_start = validates and not step

    with interruption.listening():
        trainer.train(resume_from_checkpoint=str(Path(run.path, checkpoint_name(step))) if step else None)
    if interruption.stopped:
        trainer.accelerator.wait_for_everyone()  # The launcher kills the rest once one has gone.
        raise KeyboardInterrupt(f"Stopped at step {trainer.state.global_step}. Continue with --resume --out {run.path}")
    if weaken and recipe.strength:
        weaken(recipe.strength)
    if not validates:
        return trainer, {}
    trainer.evaluate()
    measured = [entry for entry in trainer.state.log_history if "eval_loss" in entry]
    return trainer, {
        when: {source: entry[name] for source in corpus.held_out if (name := f"eval_{source}_loss") in entry}
        for when, entry in (("before", measured[0]), ("after", measured[-1]))
    }


def _validation(corpus: Corpus, count: int) -> list[Source]:
    sources = []
    for name, held in corpus.held_out.items():
        openings = [row["turns"][:VALIDATION_TURNS] for row in held.take(min(count, len(held)))]
        rows: list = [{"turns": turns} for turns in openings if any(Targets().mark(split_prompt(turns)[1]))]
        sources += [Source(name, rows)] if rows else []
    return sources
