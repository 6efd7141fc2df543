"""Results for the terminal, and the short comparison that ends a training run."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from ..errors import InputError
from ..files import Json
from .estimates import Estimate
from .judge import Judge
from .packaged import lines
from .probes import build_probes, choose_contexts, language_of_sessions, turns_of
from .replies import collect_replies
from .results import short_names, summarize
from .runs import Run
from .scoring import METRICS, Scorer

if TYPE_CHECKING:
    from ..inference import Chatbot

#: The closing comparison is kept small: contexts, quiz questions, and replies shown.
CONTEXTS, QUESTIONS, SHOWN = 40, 20, 2
_HEADLINE = ("trigger_rate", "response_length", "coherence", "knowledge", "voice", "narration_rate", "stop_rate")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def plain(text: str, style: str = "") -> Text:
    """Users' and models' text, with no markup or escape codes for the terminal to obey."""
    return Text(_CONTROL.sub(" ", text), style=style)


def results_table(models: list[Json], metrics: Iterable[str] = METRICS) -> Table:
    """A column for each model. A difference from the baseline is shown where its interval excludes zero."""
    table = Table(
        "", box=box.SIMPLE_HEAD, caption="95% intervals; ▲ and ▼ mark a clear difference.", caption_justify="left"
    )
    for label in short_names([model["name"] for model in models]).values():
        table.add_column(plain(label), overflow="fold")
    gap = " " if len(models) < 3 else "\n"
    for name in metrics:
        if models[0][name] is not None:
            table.add_row(METRICS[name].label, *(_cell(model, name, gap) for model in models))
    return table


def _cell(model: Json, name: str, gap: str) -> Text:
    metric = METRICS[name]
    low, high = (metric.show(edge, unit=False) for edge in model["intervals"][name])
    cell = Text(metric.show(model[name]))
    if name in model["differences"] and (sign := Estimate(**model["differences"][name]).sign):
        cell.append(" ▲" if sign > 0 else " ▼", "green" if sign == metric.better else "red")
    return cell.append(f"{gap}({low} to {high})", "dim")


def before_and_after(
    folder: str | Path, *, base: "Chatbot | str | Path | None" = None, tuned: "Chatbot | None" = None
) -> Group:
    """A short table of a folder made by `train` against its untuned base, and a few replies, for rich to print.

    `base` and `tuned` save loading models that are at hand. If the judge cannot be loaded, its rows are left out.
    """
    run = Run.find(folder)
    if run is None or not (base := base or run.base):
        raise InputError(f"{folder} does not say which model it was tuned from")
    sessions, notes = run.held_out(), []
    language = language_of_sessions(sessions) if sessions else "en"
    try:
        judge = Judge(language)
    except InputError:
        judge = None
        notes.append("The judge model could not be loaded, so trigger rate and coherence are left out.")
    contexts = choose_contexts(sessions, count=CONTEXTS, topic=run.topic, judge=judge)
    probes = build_probes(contexts or lines(language, "prompts")[:CONTEXTS])
    quiz = [probe for probe in probes if probe["kind"] == "quiz"]
    probes = [probe for probe in probes if probe["kind"] == "topic"] + quiz[:: len(quiz) // QUESTIONS]

    scorer = Scorer(judge=judge, topic=run.topic, books=run.books())
    models = {"before": base, "after": tuned or folder}
    scores = {name: scorer.score(collect_replies(model, probes)) for name, model in models.items()}

    replies = Table.grid(Column(), Column(overflow="fold"), padding=(0, 2))
    for row, probe in enumerate(probes[: min(SHOWN, len(probes) - QUESTIONS)]):
        replies.add_row(plain("user", "bold"), plain(turns_of(probe)[-1], "bold"))
        for name, own in scores.items():
            replies.add_row(plain(name, "dim"), plain(own.replies[row]["reply"]))
        replies.add_row()
    notes.append(f"A first look, on {len(probes) - QUESTIONS} contexts. `plato-fiction evaluate` measures it properly.")
    return Group(replies, results_table(summarize(scores, "before"), _HEADLINE), *map(plain, notes))
