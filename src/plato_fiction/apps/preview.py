"""What `train --dry-run` shows."""

from rich.console import Group

from ..training.plan import about
from ..training.preview import Preview
from .conversion import show_session
from .scoreboard import plain


def show_preview(preview: Preview) -> Group:
    recipe, lines = preview.recipe, []
    if recipe.persona:
        lines.append(f"Persona: {recipe.persona}")
    if recipe.is_taught:
        wait = f", in {about(preview.teaching)}" if preview.teaching else ""
        lines.append(f"{recipe.teacher or 'The server'} would write {recipe.lessons:,} replies like these{wait}.")
    lines += [f"{recipe.base} would be tuned {preview.plan.method}.", preview.plan.details]
    return Group(*map(show_session, preview.sessions), *map(plain, lines))
