"""A look at a run before it starts: a few of its real sessions, and the time and memory it would take."""

from dataclasses import dataclass
from pathlib import Path

from ..runs.recipe import Recipe
from ..sessions import Session
from .arguments import training_arguments
from .batches.planning import MAX_LENGTH
from .defaults import MAX_EPOCHS, resolve, settle, taught_tokens, whole_arguments
from .forecast import BASES, TEACHER_TOKENS, writing_seconds
from .materials import Materials
from .memory import Shape
from .plan import Plan, plan_of
from .train import check

SHOWN = 6


@dataclass(frozen=True)
class Preview:
    recipe: Recipe
    sessions: list[Session]
    #: Estimated seconds. A teacher on a server, or of a size that we do not know, has no estimate.
    teaching: float | None
    plan: Plan


def preview(asked: Recipe, out: Path) -> Preview:
    """Nothing is written to `out`. A teacher writes only the sessions that are shown."""
    check(asked, out)
    materials, ranks = Materials(asked), training_arguments(asked.training, out)
    recipe, teaching = settle(asked, materials, ranks.device), None
    if recipe.is_taught:
        count = recipe.lessons or SHOWN
        lessons = materials.lessons(recipe.model_copy(update={"lessons": min(SHOWN, count)}), recipe.fiction)
        recipe, sessions = recipe.filled(persona=lessons.persona), lessons.sessions
        model = materials.model(recipe)[0]
        fields = whole_arguments(recipe, model, ranks.device, recipe.max_length or MAX_LENGTH)
        tokens = MAX_EPOCHS * taught_tokens(recipe) / ranks.world_size
        plan = Plan.of(recipe.model_copy(update={"training": fields}), Shape.of(model), ranks.device, tokens)
        if not recipe.teacher_url and recipe.teacher in BASES["en"]:
            teaching = writing_seconds(BASES["en"][recipe.teacher], TEACHER_TOKENS * count, ranks.device)
    else:
        recipe = resolve(recipe, materials, ranks)
        [first, *_] = materials.sessions(recipe.all_sources()[0]).values()
        sessions, plan = first.take(min(SHOWN, len(first))).to_list(), plan_of(recipe, materials, ranks)
    return Preview(recipe, sessions[:SHOWN], teaching, plan)
