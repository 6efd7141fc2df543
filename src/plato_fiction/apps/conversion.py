"""Showing a conversion, or a session, in the terminal."""

import sys
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ..data.files.finding import printable
from ..data.output.summary import FileReport, privacy_note
from ..data.output.writing import Format, export
from ..data.pipeline import Conversion
from ..errors import InputError
from ..sessions import Session

#: With more files than this, only those with something to say get a row of their own.
_MOST_ROWS = 300
_COLOURS = ("green", "cyan", "magenta", "yellow", "blue", "red")


def role_colour(role: int) -> str:
    return _COLOURS[role % len(_COLOURS)]


def show_session(session: Session) -> Text:
    text = Text.assemble((printable(session["id"]), "bold"), (f"  {session['style']}, {session['language']}\n", "dim"))
    for turn in session["turns"]:
        text.append(f"  {turn['role']} {printable(turn['speaker'])}: ", role_colour(turn["role"]))
        text.append(printable(turn["text"]) + "\n")
    return text


def export_and_report(conversion: Conversion, out: Path, format: Format, overwrite: bool) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # In a pipe or a log, no name is broken over lines.
    console = Console() if sys.stdout.isatty() else Console(width=10_000)
    progress = Live(_Progress(conversion), console=Console(stderr=True), transient=True)
    try:
        with progress if sys.stderr.isatty() else nullcontext():
            export(conversion, out, format=format, overwrite=overwrite)
    except InputError:
        if len(conversion.reports) > 1:
            _print_reports(conversion.reports.values(), console)
        raise
    _print_reports(conversion.reports.values(), console)
    if note := privacy_note(conversion.reports.values()):
        console.out(note, style="yellow", highlight=False)
    total = sum(report.sessions for report in conversion.reports.values())
    console.out(f"Wrote {total:,} sessions to {printable(str(out))}", highlight=False)


@dataclass
class _Progress:
    conversion: Conversion

    def __rich__(self) -> str:
        done, total = self.conversion.inputs_read, len(self.conversion.inputs)
        choosing = done == total and self.conversion.options.topic
        return (
            "Finding the sessions nearest to the topic..."
            if choosing
            else f"Reading file {min(done + 1, total):,} of {total:,}"
        )


def _print_reports(reports: Collection[FileReport], console: Console) -> None:
    rows = [[Text(cell) for cell in row] for row in _rows(reports)]  # Text, so that a name is never read as markup
    if len(rows) > _MOST_ROWS + 1:  # laying out a table this long takes longer than converting
        console.out("\n".join("  ".join(map(str, row)) for row in rows), highlight=False)
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in ("file", "encoding", "language", "kept", "sessions", "left out"):
        table.add_column(title, justify="right" if title in ("kept", "sessions") else "left", overflow="fold")
    for row in rows:
        row[-1].stylize("yellow")
        table.add_row(*row)
    console.print(table)


def _rows(reports: Collection[FileReport]) -> Iterator[list[str]]:
    quiet = [report for report in reports if not report.notes()] if len(reports) > _MOST_ROWS else []
    for report in reports:
        if report.notes() or not quiet:
            yield _row(report.name, [report], "; ".join(report.notes()))
    if quiet:
        yield _row(f"{len(quiet):,} files read in full", quiet, "")


def _row(name: str, reports: list[FileReport], notes: str) -> list[str]:
    size, kept = sum(report.size for report in reports), sum(report.kept for report in reports)
    return [
        name,
        ", ".join(sorted({report.encoding for report in reports} - {""})) or "-",
        ", ".join(sorted({printable(language) for report in reports for language in report.languages})) or "-",
        f"{min(1, kept / size):.0%}" if size else "-",
        f"{sum(report.sessions for report in reports):,}",
        notes,
    ]
