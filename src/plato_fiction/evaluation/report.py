"""The HTML report: one file, with no script and nothing to fetch."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from ..runs.layout import REPORT
from ..runs.ownership import OwnedFolder
from ..support.files import Json
from .estimates import Estimate, Range
from .examination import LABELS
from .metrics import METRICS
from .ratings import read_ratings, speaker, summarize_ratings
from .sharing import public_name, public_names, public_note

#: Contexts of each kind whose replies are shown. The rest are in replies.jsonl.
SHOWN = 200


def render_report(results: Json, rows: Sequence[Json], ratings: Sequence[Json] = ()) -> str:
    names = [model["name"] for model in results["models"]]
    labels = public_names(names)  # Stored results may name folders in full.
    return _template().render(
        results,
        judge=public_name(results["judge"]),
        sense_judge=results.get("sense_judge"),
        book_quiz=results.get("book_quiz"),
        book_labels=LABELS,
        notes=[public_note(note, labels) for note in results["notes"]],
        metrics=METRICS,
        labels=labels,
        axes=_axes(results["models"]),
        human=summarize_ratings(ratings, names) if ratings else None,
        exchanges=_exchanges(rows),
    )


def refresh_report(folder: Path, results: Json, rows: Sequence[Json]) -> bool:
    """Add the latest ratings, or return False if someone has edited the report. Others may be doing the same."""
    owner = OwnedFolder(folder)
    with owner.claimed(wait=10), owner.replacing(optional=lambda _: True) as area:
        (area / REPORT).write_text(render_report(results, rows, read_ratings(folder)), encoding="utf-8")
    return owner.owns(REPORT)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["sign"] = lambda estimate: Estimate(**estimate).sign
    environment.filters["speaker"] = speaker
    return environment.get_template("report.html")


def _axes(models: list[Json]) -> dict[str, Range]:
    """The range of each plot."""
    axes = {}
    for name, metric in METRICS.items():
        if metric.axis and name in models[0]["intervals"]:
            edges = [*metric.axis, *(edge for model in models for edge in model["intervals"][name])]
            axes[name] = min(edges), max(edges)
    return axes


def _exchanges(rows: Sequence[Json]) -> dict[str, list[list[Json]]]:
    """For each kind of probe, each context's first reply from every model."""
    kinds: dict[str, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["sample"] == 0:
            kinds[row["kind"]][row["id"]].append(row)
    return {kind: list(contexts.values())[:SHOWN] for kind, contexts in kinds.items()}
