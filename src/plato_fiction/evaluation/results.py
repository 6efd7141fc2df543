"""The folder that an evaluation leaves: results.json, replies.jsonl and the report made from them."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from ..errors import InputError
from ..runs.layout import EVALUATION_FILES, RATINGS, REPLIES, RESULTS
from ..runs.ownership import OwnedFolder
from ..support.files import Json, read_json, read_rows
from .estimates import Estimate
from .metrics import METRICS
from .scoring import Scores
from .sharing import withhold_copies

FORMAT = 1


def summarize(scores: Mapping[str, Scores], baseline: str) -> list[Json]:
    """An entry for each model, in order. A metric that was not measured is None, never zero."""
    entries = []
    for name, own in scores.items():
        estimates = own.estimates()
        entry: Json = {"name": name} | dict.fromkeys(METRICS) | {key: each.value for key, each in estimates.items()}
        for key, metric in METRICS.items():
            if metric.level:
                entry[f"{key}_level"] = metric.level(entry[key]) if key in estimates else None
        entry["intervals"] = {key: [each.low, each.high] for key, each in estimates.items()}
        entry["differences"] = as_json(own.minus(scores[baseline])) if name != baseline else {}
        entry["automatic_pairwise"] = as_json(own.versus(scores[baseline])) if name != baseline else {}
        entries.append(entry)
    return entries


def as_json(estimates: Mapping[str, Estimate]) -> Json:
    return {name: asdict(estimate) for name, estimate in estimates.items()}


def reply_rows(scores: Mapping[str, Scores]) -> list[Json]:
    return [
        {"model": name, **reply, "scores": marks}
        for name, own in scores.items()
        for reply, marks in zip(own.replies, own.marks, strict=True)
    ]


def check_free(out: Path, *, overwrite: bool) -> None:
    if (out / RATINGS).exists():
        raise InputError(f"{out} holds ratings of its replies, which new replies would void; choose another --out")
    OwnedFolder(out).check_not_users(EVALUATION_FILES)
    if not overwrite and any((out / name).exists() for name in EVALUATION_FILES):
        raise InputError(f"{out} already holds results; choose another --out, or pass --overwrite")


def read_results(folder: Path) -> tuple[Json, list[Json]]:
    """The results and the replies in a folder that `evaluate` made."""
    if not all((folder / name).is_file() for name in (RESULTS, REPLIES)):
        raise InputError(f"{folder} holds no evaluation; give the --out folder of `plato-fiction evaluate`")
    check_format(results := read_json(folder / RESULTS), folder / RESULTS)
    return results, withhold_copies(read_rows(folder / REPLIES))


def check_format(stored: Json, path: Path) -> None:
    if stored.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {stored['format']!r}; upgrade plato-fiction to read it")
