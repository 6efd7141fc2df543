"""People's ratings: what is left to rate, the file that keeps them, and what they add up to."""

import os
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from ..errors import InputError
from ..runs.layout import RATINGS
from ..sessions import ASSISTANT, USER, Message
from ..support.files import Json, json_line, read_rows
from .estimates import LEVEL, Measure, outcomes
from .results import FORMAT, as_json, check_format

_FIELDS = {"rater", "id", "sample", "models", "coherence", "winner"}


@dataclass(frozen=True)
class Task:
    """One context with the replies of two models, left then right. An evaluation of one model gives one reply."""

    id: str
    messages: list[Message]
    models: tuple[str, ...]
    replies: tuple[str, ...]


def speaker(message: Message) -> str:
    """Who is shown as having said a message of a context."""
    return message.get("name") or {USER: "User", ASSISTANT: "Model"}.get(message["role"], "System")


def make_tasks(rows: Sequence[Json], rater: str) -> list[Task]:
    """Every pair of replies that can be shown, on each of the topic's contexts, shuffled for each rater."""
    by_context = defaultdict(list)
    for row in rows:
        if row["kind"] == "topic" and row["sample"] == 0:
            by_context[row["id"]].append(row)
    rng, tasks = random.Random(rater), []
    for context, group in by_context.items():
        for pair in combinations(group, min(2, len(group))):
            if any(side.get("withheld") for side in pair):
                continue
            sides = rng.sample(pair, len(pair))
            models, replies = zip(*((side["model"], side["reply"]) for side in sides), strict=True)
            tasks.append(Task(context, group[0]["messages"], models, replies))
    rng.shuffle(tasks)
    return tasks


def read_ratings(folder: Path) -> list[Json]:
    """The ratings so far. Where a rater has rated the same replies twice, the later rating stands."""
    rows = read_rows(folder / RATINGS)
    for row in rows:
        check_format(row, folder / RATINGS)
    if any(not row.keys() >= _FIELDS for row in rows):
        raise InputError(f"{folder / RATINGS} is damaged: each rating needs {', '.join(sorted(_FIELDS))}")
    return list({(row["rater"], row["id"], frozenset(row["models"])): row for row in rows}.values())


def rated(tasks: Sequence[Task], ratings: Sequence[Json], rater: str) -> list[tuple[Task, Json]]:
    """The tasks that a rater has done, each with its rating, in the order in which they were first done."""
    by_key = {(task.id, frozenset(task.models)): task for task in tasks}
    keyed = (((row["id"], frozenset(row["models"])), row) for row in ratings if row["rater"] == rater)
    return [(by_key[key], row) for key, row in keyed if key in by_key]


def unrated(tasks: Sequence[Task], ratings: Sequence[Json], rater: str) -> list[Task]:
    done = {(row["id"], frozenset(row["models"])) for row in ratings if row["rater"] == rater}
    return [task for task in tasks if (task.id, frozenset(task.models)) not in done]


def save_rating(folder: Path, task: Task, *, rater: str, coherence: Sequence[int], winner: str | None) -> None:
    """Append one rating. `winner` is a model's name, or None for a tie."""
    row = {"format": FORMAT, "rater": rater, "id": task.id, "sample": 0, "models": task.models}
    with (folder / RATINGS).open("ab") as file:
        file.write(json_line(row | {"coherence": list(coherence), "winner": winner}))
        file.flush()
        os.fsync(file.fileno())


def summarize_ratings(ratings: Sequence[Json], models: Sequence[str]) -> Json:
    """Mean coherence for each model, and wins, ties and losses for each pair, with intervals over contexts."""
    coherence, pairs = {}, []
    for model in models:
        if rated := [row for row in ratings if model in row["models"]]:
            levels = [row["coherence"][row["models"].index(model)] for row in rated]
            coherence[model] = Measure.of([row["id"] for row in rated], levels, bounds=LEVEL).estimate()
    for first, second in combinations(models, 2):
        if rated := [row for row in ratings if set(row["models"]) == {first, second}]:
            margins = [(row["winner"] == first) - (row["winner"] == second) for row in rated]
            shares = outcomes([row["id"] for row in rated], margins)
            pairs.append({"models": [first, second], "shares": as_json(shares)})
    raters = len({row["rater"] for row in ratings})
    return {"ratings": len(ratings), "raters": raters, "coherence": as_json(coherence), "pairs": pairs}
