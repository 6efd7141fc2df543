"""Showing who speaks, in the terminal."""

import sys

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..data.cast import Character
from ..data.files.finding import printable

_ALIASES, _SAMPLE_LETTERS = 6, 120


def show_cast(cast: list[Character], count: int) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    console = Console() if sys.stdout.isatty() else Console(width=10_000)
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in ("name", "aliases", "turns", "words", "sample"):
        table.add_column(title, justify="right" if title in ("turns", "words") else "left", overflow="fold")
    for each in cast[:count]:
        aliases = ", ".join(each.aliases[:_ALIASES] + ["…"] * (len(each.aliases) > _ALIASES))
        sample = each.sample[:_SAMPLE_LETTERS] + "…" * (len(each.sample) > _SAMPLE_LETTERS)
        cells = each.name, aliases, f"{each.turns:,}", f"{each.words:,}", sample
        table.add_row(*(Text(printable(cell)) for cell in cells))  # Text, so that a name is never read as markup
    console.print(table if cast else "No speaker is named.")
    if len(cast) > count:
        console.out(f"and {len(cast) - count:,} more; --count {len(cast)} shows them all", highlight=False)
