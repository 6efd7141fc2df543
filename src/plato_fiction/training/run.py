"""The start of a run. What can be refused without torch is refused here, since importing it takes seconds."""

from pathlib import Path
from typing import Any

from ..data.files.finding import find_inputs
from ..errors import InputError
from ..runs.layout import CONFIG
from ..runs.recipe import Recipe
from . import folder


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
        overwrite: Replace the result in `out`, once the new one is complete.

    Raises:
        KeyboardInterrupt: After Ctrl-C, once a checkpoint is saved.
    """
    out = Path(out)
    plan = recipe.updated(**settings) if isinstance(recipe, Recipe) else Recipe.load(recipe, **settings)
    if resume := resume and folder.begun(out).is_file():
        plan = Recipe.load(folder.begun(out)).continued(plan)
    elif (out / CONFIG).is_file():  # Anything less may be another job's, which only the lock can tell.
        folder.check_free(out, overwrite=overwrite)
    _check(plan, out)

    from .tuning import tune

    tune(plan, out, resume=resume, overwrite=overwrite)
    return out


def _check(recipe: Recipe, out: Path) -> None:
    if not (recipe.fiction or recipe.dialogue):
        raise InputError("There is nothing to train on. Give --fiction, --dialogue or both.")
    if recipe.plain and recipe.context == "bidirectional":
        raise InputError("A --plain model has no prefix mask, so its context cannot be bidirectional.")
    if recipe.training.get("push_to_hub"):
        raise InputError("A recipe does not upload. Run `plato-fiction push` on the result.")
    for paths in filter(None, (recipe.fiction, recipe.dialogue)):
        find_inputs(paths)
    if recipe.base and Path(recipe.base).is_dir() and Path(recipe.base).resolve().is_relative_to(out.resolve()):
        raise InputError(f"The base is inside {out}, where the result would replace it. Choose another --out.")
