"""Results for the terminal, and the short comparison that ends a training run."""

import re
from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from ..errors import InputError
from ..sessions import Session
from ..support.files import Json
from ..text.words import count_words
from .estimates import Estimate
from .judges import ENCODERS, EncoderJudge
from .metrics import METRICS
from .probes import HELD_OUT_TURNS, build_probes, choose_contexts, turns_of
from .replies import collect_replies
from .results import short_names, summarize
from .runs import Run
from .scoring import Scorer
from .texts import lines

#: The closing comparison is kept small: contexts, quiz questions, and replies shown.
CONTEXTS, QUESTIONS, SHOWN = 40, 20, 2
#: Everyday prompts make up the number where little was held out.
FEWEST_CONTEXTS = 20
#: A character's long speech is slow for the models to read, and fills the screen.
CONTEXT_WORDS = 100
_HEADLINE = [name for name, metric in METRICS.items() if metric.headline]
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


def before_and_after(folder: str | Path) -> Group:
    """A short table of a folder made by `train` against its untuned base, and a few replies, for rich to print.

    If the judge cannot be loaded, its rows are left out.
    """
    run = Run.find(folder)
    if run is None or not run.base:
        raise InputError(f"{folder} does not say which model it was tuned from")
    if (language := run.language) not in ENCODERS:
        return Group(plain("It is not compared with its base, because the metrics work only in English and Japanese."))
    sessions, notes = [each for each in run.held_out() if each["language"] == language and _opens_briefly(each)], []
    try:
        judge = EncoderJudge(language)
    except InputError:
        judge = None
        notes.append("The judge model could not be loaded, so trigger rate and coherence are left out.")
    contexts = choose_contexts(sessions, count=CONTEXTS, topic=run.topic, judge=judge)
    probes = build_probes([*contexts, *lines(language, "prompts")[: max(0, FEWEST_CONTEXTS - len(contexts))]])
    quiz = [probe for probe in probes if probe["kind"] == "quiz"]
    probes = [probe for probe in probes if probe["kind"] == "topic"] + quiz[:: len(quiz) // QUESTIONS]

    scorer = Scorer(judge=judge, topic=run.topic, books=run.books())
    models = {"before": run.base, "after": str(folder)}
    scores = {name: scorer.score(collect_replies(model, probes)) for name, model in models.items()}

    replies = Table.grid(Column(), Column(overflow="fold"), padding=(0, 2))
    for row, probe in enumerate(probes[:SHOWN]):
        replies.add_row(plain("user", "bold"), plain(turns_of(probe)[-1], "bold"))
        for name, own in scores.items():
            replies.add_row(plain(name, "dim"), plain(own.replies[row]["reply"]))
        replies.add_row()
    notes.append(f"A first look, on {len(probes) - QUESTIONS} contexts. `plato-fiction evaluate` measures it properly.")
    return Group(replies, results_table(summarize(scores, "before"), _HEADLINE), *map(plain, notes))


def _opens_briefly(session: Session) -> bool:
    return sum(count_words(turn["text"]) for turn in session["turns"][:HELD_OUT_TURNS]) <= CONTEXT_WORDS
