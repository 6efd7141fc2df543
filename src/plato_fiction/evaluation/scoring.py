"""Replies to scores. This is the only step that needs the judges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .books import Books
from .estimates import Estimate, Measure, outcomes
from .judges import EncoderJudge, Judge
from .metrics import METRICS, Exchange, Metric
from .probes import Reply, language_of, turns_of
from .sense import SenseJudge


@dataclass(frozen=True)
class Scores:
    """One model's metrics. One that could not be measured is absent.

    `marks` holds what each reply scored, in the order of `replies`.
    """

    replies: Sequence[Reply]
    marks: list[dict[str, float]]
    measures: dict[str, Measure]

    def estimates(self) -> dict[str, Estimate]:
        return {name: measure.estimate() for name, measure in self.measures.items()}

    def minus(self, other: Scores) -> dict[str, Estimate]:
        """Paired differences from another model that replied to the same probes."""
        return {name: own.minus(other.measures[name]) for name, own in self.measures.items() if name in other.measures}

    def versus(self, other: Scores) -> dict[str, Estimate]:
        """Automatic `win`, `tie` and `lose` shares on the topic's contexts, by the sum of the metrics that decide."""
        own, theirs = self._merits(), other._merits()
        if own.keys() != theirs.keys():
            raise InputError("models can only be compared on the same contexts and number of samples")
        return outcomes([context for context, _ in own], [own[key] - theirs[key] for key in own])

    def _merits(self) -> dict[tuple[str, int], float]:
        signs = {name: metric.better for name, metric in METRICS.items() if metric.decides}
        return {
            (reply["id"], reply["sample"]): sum(mark.get(name, 0) * sign for name, sign in signs.items())
            for reply, mark in zip(self.replies, self.marks, strict=True)
            if reply["kind"] == "topic"
        }


@dataclass(kw_only=True)
class Scorer:
    """Scores any number of models on one topic and one shelf of books. A metric that needs what it lacks is absent."""

    judge: Judge | None
    topic: str | None = None
    books: Books | None = None
    sense_judge: SenseJudge | None = None

    def score(self, replies: Sequence[Reply]) -> Scores:
        exchanges = [
            Exchange(row["id"], turns_of(row), row["reply"], row["answers"], row["finished"]) for row in replies
        ]
        scores = Scores(replies, [{} for _ in replies], {})
        for name, metric in METRICS.items():
            rows = [row for row, reply in enumerate(replies) if reply["kind"] in metric.probes]
            measure, values = self.measure(metric, [exchanges[row] for row in rows])
            if measure:
                scores.measures[name] = measure
            for place, value in values.items():
                scores.marks[rows[place]][name] = value
        return scores

    def measure(self, metric: Metric, exchanges: Sequence[Exchange]) -> tuple[Measure | None, dict[int, float]]:
        """One metric over the exchanges that count, if any do, and the value of each of those by its place."""
        needs = {need: getattr(self, need) for need in metric.needs}
        if not exchanges or not all(needs.values()):
            return None, {}
        values, weights = {}, {}
        for place, mark in enumerate(metric.compute(exchanges, **needs)):
            if mark is not None:
                value, weights[place] = mark if isinstance(mark, tuple) else (mark, 1)
                values[place] = float(value)
        ids = [exchanges[place].id for place in values]
        return Measure.of(ids, values.values(), weights.values(), bounds=metric.bounds) if ids else None, values


def score_replies(
    models: Mapping[str, Sequence[Reply]],
    *,
    topic: str | None = None,
    fiction: Sequence[str | Path] = (),
    encoder: str | None = None,
) -> dict[str, Scores]:
    """Score each named model's replies, loading the judge and reading the books once."""
    language = language_of(reply for replies in models.values() for reply in replies)
    scorer = Scorer(judge=EncoderJudge(language, encoder), topic=topic, books=Books.load(fiction) if fiction else None)
    return {name: scorer.score(replies) for name, replies in models.items()}
