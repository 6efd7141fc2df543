"""Results for the terminal, and the short comparison that ends a training run."""

import re
from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from ..errors import InputError
from ..evaluation import METRICS, EncoderJudge, Estimate, Scorer, build_probes, collect_replies
from ..evaluation.examination import LABELS
from ..evaluation.judges import ENCODERS
from ..evaluation.openers import write_openers
from ..evaluation.results import summarize
from ..evaluation.runs import Run
from ..support.files import Json
from ..synthesis.prompts import one_line_prompt

#: The closing comparison is kept small: contexts, quiz questions, and replies shown.
CONTEXTS, QUESTIONS, SHOWN = 40, 20, 2
_HEADLINE = [name for name, metric in METRICS.items() if metric.headline]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def plain(text: str, style: str = "") -> Text:
    """Users' and models' text, with no markup or escape codes for the terminal to obey."""
    return Text(_CONTROL.sub(" ", text), style=style)


def results_table(models: list[Json], metrics: Iterable[str] = METRICS, book_quiz: Json | None = None) -> Table:
    """A column for each model. A difference from the baseline is shown where its interval excludes zero."""
    table = Table(
        "", box=box.SIMPLE_HEAD, caption="95% intervals; ▲ and ▼ mark a clear difference.", caption_justify="left"
    )
    for model in models:
        table.add_column(plain(model["name"]), overflow="fold")
    gap = " " if len(models) < 3 else "\n"
    for name in metrics:
        if models[0][name] is not None:
            table.add_row(METRICS[name].label, *(_cell(model, name, gap) for model in models))
    for name, label in LABELS.items() if book_quiz else ():
        table.add_row(label, *(f"{model[name]['value']:.0%}" for model in (book_quiz or {})["models"]))
    return table


def _cell(model: Json, name: str, gap: str) -> Text:
    metric = METRICS[name]
    low, high = (metric.show(edge, unit=False) for edge in model["intervals"][name])
    cell = Text(metric.show(model[name]))
    if name in model["differences"] and (sign := Estimate(**model["differences"][name]).sign):
        cell.append(" ▲" if sign > 0 else " ▼", "green" if sign == metric.better else "red")
    return cell.append(f"{gap}({low} to {high})", "dim")


def before_and_after(folder: str | Path) -> Group:
    """A short table of a folder made by `train` against its base, bare and prompted, and a few replies, for rich.

    If the judge cannot be loaded, its rows are left out.
    """
    run = Run.find(folder)
    if run is None or not run.recipe.base:
        raise InputError(f"{folder} does not say which model it was tuned from")
    if (language := run.language) not in ENCODERS:
        return Group(plain("It is not compared with its base, because the metrics work only in English and Japanese."))
    notes = [f"A first look, on {CONTEXTS} contexts. `plato-fiction evaluate` measures it properly."]
    try:
        judge = EncoderJudge(language)
    except InputError:
        judge = None
        notes.append("The judge model could not be loaded, so trigger rate and coherence are left out.")
    contexts = write_openers(run.recipe.topic, language)[:CONTEXTS]
    probes = build_probes(contexts, language=language)
    quiz = [probe for probe in probes if probe["kind"] == "quiz"]
    probes = probes[:CONTEXTS] + quiz[:: len(quiz) // QUESTIONS]

    scorer = Scorer(judge=judge, topic=run.recipe.topic, books=run.books())
    base, topic = run.recipe.base, run.recipe.topic
    prompted = {"prompted": (base, one_line_prompt(topic, language))} if topic else {}
    columns = {"before": (base, None), **prompted, "after": (str(folder), None)}
    scores = {
        name: scorer.score(collect_replies(model, probes, system=told)) for name, (model, told) in columns.items()
    }

    replies = Table.grid(Column(), Column(overflow="fold"), padding=(0, 2))
    for row, context in enumerate(contexts[:SHOWN]):
        replies.add_row(plain("user", "bold"), plain(context, "bold"))
        for name, own in scores.items():
            replies.add_row(plain(name, "dim"), plain(own.replies[row]["reply"]))
        replies.add_row()
    return Group(replies, results_table(summarize(scores, "before"), _HEADLINE), *map(plain, notes))
