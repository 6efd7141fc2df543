"""What `train --dry-run` shows."""

import math

from rich.console import Group

from ..training.preview import Preview
from .conversion import show_session
from .scoreboard import plain


def show_preview(preview: Preview) -> Group:
    recipe, lines = preview.recipe, []
    if recipe.persona:
        lines.append(f"Persona: {recipe.persona}")
    if recipe.is_taught:
        wait = f", in {_about(preview.teaching)}" if preview.teaching else ""
        lines.append(f"{recipe.teacher or 'The server'} would write {recipe.lessons:,} replies like these{wait}.")
    how = "with LoRA" if recipe.lora else "in every weight"
    lines.append(f"{recipe.base} would be tuned {how}, in {_about(preview.training)}.")
    return Group(*map(show_session, preview.sessions), *map(plain, lines))


def _about(seconds: float) -> str:
    return "about a minute" if seconds < 90 else f"about {math.ceil(seconds / 60)} minutes"
