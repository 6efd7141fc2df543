"""A look at a run before it starts: a few of its real sessions, and how long it would take."""

from dataclasses import dataclass
from pathlib import Path

from ..runs.recipe import Recipe
from ..sessions import Session
from .arguments import training_arguments
from .defaults import MAX_EPOCHS, resolve, settle
from .forecast import BASES, TEACHER_TOKENS, TOKENS_A_LESSON, training_seconds, writing_seconds
from .materials import Materials
from .train import check

SHOWN = 6


@dataclass(frozen=True)
class Preview:
    recipe: Recipe
    sessions: list[Session]
    #: Estimated seconds. A teacher on a server, or of a size that we do not know, has no estimate.
    teaching: float | None
    training: float


def preview(asked: Recipe, out: Path) -> Preview:
    """Nothing is written to `out`. A teacher writes only the sessions that are shown."""
    check(asked, out)
    materials, ranks = Materials(asked), training_arguments(asked.training, out)
    recipe, teaching = settle(asked, materials, ranks.device), None
    if recipe.is_taught:
        count = recipe.lessons or SHOWN
        lessons = materials.lessons(recipe.model_copy(update={"lessons": min(SHOWN, count)}), recipe.fiction)
        recipe, sessions = recipe.filled(persona=lessons.persona), lessons.sessions
        tokens = MAX_EPOCHS * TOKENS_A_LESSON * count
        if not recipe.teacher_url and recipe.teacher in BASES["en"]:
            teaching = writing_seconds(BASES["en"][recipe.teacher], TEACHER_TOKENS * count, ranks.device)
    else:
        recipe = resolve(recipe, materials, ranks)
        [first, *_] = materials.sessions(recipe.all_sources()[0]).values()
        sessions, args = first.take(min(SHOWN, len(first))).to_list(), training_arguments(recipe.training, out)
        rows = args.max_steps * args.train_batch_size * args.gradient_accumulation_steps
        epochs = args.num_train_epochs * int(materials.gather(recipe).samples.lengths.sum())
        tokens = rows * (recipe.max_length or 0) if args.max_steps > 0 else epochs
    size = materials.model(recipe)[0].num_parameters()
    training = training_seconds(size, tokens, ranks.device, lora=bool(recipe.lora), int8=recipe.base_bits == 8)
    return Preview(recipe, sessions[:SHOWN], teaching, training)
