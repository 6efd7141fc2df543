"""A whole run: resolve, gather, fit, save."""

import logging
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..data.files.finding import find_inputs
from ..errors import InputError
from ..runs.folder import RunFolder
from ..runs.recipe import Recipe

logger = logging.getLogger(__name__)


def train(
    recipe: Recipe | str | Path | None = None,
    *,
    out: str | Path,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Path:
    """Train as a recipe says, with `settings` overriding it, and save a model that loads by itself in `out`.

    Args:
        recipe: A YAML file, the name of a packaged recipe, or a `Recipe`.
        resume: Continue from the last whole checkpoint in `out`, with the settings that the run began with.
        overwrite: Replace the result in `out`, once the new one is complete. Files of your own are never replaced.

    Raises:
        KeyboardInterrupt: After Ctrl-C, once a checkpoint is saved.
    """
    run = RunFolder(out)
    asked = recipe.updated(**settings) if isinstance(recipe, Recipe) else Recipe.load(recipe, **settings)
    if earlier := run.progress() if resume else None:
        asked = earlier.recipe.continued(asked, has_trained=earlier.has_trained)
    elif run.has_result:  # Anything less may be another job's, which only the lock can tell.
        run.check_free(overwrite=overwrite)
    is_finished = bool(earlier and run.holds_result_of(asked, earlier.inputs))
    if earlier and earlier.has_trained and not earlier.inputs and not is_finished:
        logger.warning("This run does not record what it held out, so it goes on without measuring a held-out loss.")
        asked = asked.model_copy(update={"validation_share": 0})
    if earlier and earlier.has_trained and not is_finished:  # As runs were before these settings.
        asked = asked.filled(turn_embeddings=not asked.plain, base_bits=16)
    check(asked, run.path)

    # All that can be refused without torch has been, since importing it takes seconds.
    from .arguments import training_arguments
    from .defaults import resolve, settle
    from .fitting import fit
    from .materials import Materials
    from .plan import plan_of
    from .saving import finish, save

    ranks = training_arguments(asked.training, run.path)
    with run.claimed() if ranks.should_save else nullcontext():
        if ranks.should_save and not is_finished:
            run.check_free(overwrite=overwrite or bool(earlier))
        if ranks.should_save and sys.stderr.isatty():
            print("Reading the sources and the base.", file=sys.stderr)
        with ranks.main_process_first(desc="reading"):  # The other ranks then find it all in the caches.
            materials = Materials(asked)
            whole = resolve(settle(asked, materials, ranks.device), materials, ranks)
            corpus = materials.gather(whole)
            inputs = materials.fingerprints(whole, corpus, ranks.world_size)
        if earlier:
            earlier.check_can_continue(whole, inputs)
        if not is_finished:
            if ranks.should_save:
                plan = plan_of(whole, materials, ranks, earlier.step if earlier else 0)
                print(*materials.notes, plan, sep="\n", flush=True)
            trainer, losses = fit(whole, *materials.model(whole), corpus, run, inputs, resume=bool(earlier))
            with run.replacing_result() if ranks.should_save else nullcontext(run.path) as area:
                save(trainer, whole, corpus, area, losses=losses, inputs=inputs, teacher=materials.teacher)
                dtype = trainer.base_dtype
                del trainer  # Merging needs its memory.
                materials.put_model_away()
                if ranks.should_save:
                    finish(whole, run, area, dtype)
            ranks.distributed_state.wait_for_everyone()
    return run.path


def check(recipe: Recipe, out: Path) -> None:
    if not recipe.all_sources():
        raise InputError("There is nothing to train on. Give --fiction, --dialogue or both.")
    if recipe.character and "narration" in (recipe.styles or ()):
        raise InputError("A character learns from their own speech, so the styles cannot include narration.")
    if recipe.keep_index and not recipe.fiction:
        raise InputError("keep_index needs books to index. Give --fiction.")
    if recipe.plain and recipe.context == "bidirectional":
        raise InputError("A --plain model has no prefix mask, so its context cannot be bidirectional.")
    if recipe.training.get("push_to_hub"):
        raise InputError("A recipe does not upload. Run `plato-fiction push` on the result.")
    for source in recipe.all_sources():
        find_inputs(source.paths)
    if recipe.base and Path(recipe.base).is_dir() and Path(recipe.base).resolve().is_relative_to(out.resolve()):
        raise InputError(f"The base is inside {out}, where the result would replace it. Choose another --out.")
