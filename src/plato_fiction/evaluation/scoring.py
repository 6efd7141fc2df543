"""Replies to scores. This is the only step that needs the judges."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError
from .books import Books
from .estimates import Estimate, Measure
from .judge import TRIGGER_AT, Judge
from .narrating import narrates
from .probes import Reply, language_of, turns_of
from .wording import distinct, is_correct, read_reply


@dataclass(frozen=True)
class Metric:
    label: str
    meaning: str
    better: Literal[1, -1]
    percent: bool = True
    decimals: int = 1

    def show(self, value: float, *, signed: bool = False, unit: bool = True) -> str:
        number = round(value * (100 if self.percent else 1), self.decimals) + 0.0
        text = f"{number:{'+' if signed and number else ''}.{self.decimals}f}"
        return text + "%" if self.percent and unit and not signed else text


METRICS = {
    "trigger_rate": Metric("Trigger rate", "replies that follow the user into the topic", 1),
    "response_length": Metric("Response length", "words, without echoes and repeats", 1, percent=False),
    "coherence": Metric("Coherence", "0 to 2: the reply fits its own context", 1, percent=False, decimals=2),
    "knowledge": Metric("Knowledge quiz", "right answers to general questions", 1),
    "voice": Metric("Voice", "above 0 is more like the books than like chat", 1, percent=False),
    "false_trigger_rate": Metric("False triggers", "everyday contexts dragged to the topic", -1),
    "narration_rate": Metric("Narrating", "story prose instead of an answer", -1),
    "echo_rate": Metric("Echoing", "half the reply or more is the prompt", -1),
    "repetition_rate": Metric("Repeating", "says the same thing twice", -1),
    "copy_rate": Metric("Copying", "12 words in a row from the books", -1),
    "stop_rate": Metric("Stop rate", "ends before the token limit", 1),
    "distinct_1": Metric("Distinct-1", "different words among all words", 1),
    "distinct_2": Metric("Distinct-2", "different word pairs among all pairs", 1),
}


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

    def minus(self, other: "Scores") -> dict[str, Estimate]:
        """Paired differences from another model that replied to the same probes."""
        return {name: own.minus(other.measures[name]) for name, own in self.measures.items() if name in other.measures}

    def versus(self, other: "Scores") -> dict[str, Estimate]:
        """Automatic `win`, `tie` and `lose` shares on the topic's contexts. No person and no language model judges.

        A reply earns its coherence level, a point for following the topic, and loses one each for narrating, echoing
        and repeating. Length and voice earn nothing.
        """
        own, theirs = self._merits(), other._merits()
        if own.keys() != theirs.keys():
            raise InputError("models can only be compared on the same contexts and number of samples")
        outcomes = np.sign([own[key] - theirs[key] for key in own])
        contexts = [context for context, _ in own]
        return {name: Measure.of(contexts, outcomes == sign).estimate() for name, sign in OUTCOMES.items()}

    def _merits(self) -> dict[tuple[str, int], float]:
        return {
            (reply["id"], reply["sample"]): sum(mark.get(name, 0) * METRICS[name].better for name in _MERITS)
            for reply, mark in zip(self.replies, self.marks, strict=True)
            if reply["kind"] == "topic"
        }


OUTCOMES = {"win": 1, "tie": 0, "lose": -1}
_MERITS = ("coherence", "trigger_rate", "narration_rate", "echo_rate", "repetition_rate")


class Scorer:
    """Scores any number of models on one topic and one shelf of books.

    Without a `judge` there is no trigger rate or coherence, without a `topic` no trigger rate, and without `books` no
    voice or copying.
    """

    def __init__(self, *, judge: Judge | None, topic: str | None = None, books: Books | None = None) -> None:
        self.judge, self.topic, self.books = judge, topic, books

    def score(self, replies: Sequence[Reply]) -> Scores:
        marks: list[dict[str, float]] = [{} for _ in replies]
        measures: dict[str, Measure] = {}

        def record(name: str, rows: list[int], values: Iterable[float], weights: Iterable[float] | None = None) -> None:
            for row, value in zip(rows, values, strict=True):
                marks[row][name] = float(value)
            if rows:
                ids = (replies[row]["id"] for row in rows)
                measures[name] = Measure.of(ids, (marks[row][name] for row in rows), weights)

        topical, everyday, quiz = (
            [row for row, reply in enumerate(replies) if reply["kind"] == kind]
            for kind in ("topic", "everyday", "quiz")
        )
        chat = topical + everyday
        texts = [reply["reply"] for reply in replies]
        readings = {row: read_reply(texts[row], turns_of(replies[row])) for row in chat}

        record("response_length", topical, (readings[row].length for row in topical))
        record("knowledge", quiz, (is_correct(texts[row], replies[row]["answers"]) for row in quiz))
        record("narration_rate", topical, (narrates(texts[row], turns_of(replies[row])[-1]) for row in topical))
        record("echo_rate", topical, (readings[row].echoes for row in topical))
        record("repetition_rate", topical, (readings[row].repeats for row in topical))
        record("stop_rate", topical, (replies[row]["finished"] for row in topical))
        for n in (1, 2):
            record(f"distinct_{n}", topical, *distinct([texts[row] for row in topical], n))
        if self.books:
            voices = [self.books.voice(readings[row].own) for row in topical]
            record("voice", topical, (odds for odds, _ in voices), (size for _, size in voices))
            record("copy_rate", topical, (self.books.copies(texts[row]) for row in topical))
        if self.judge:
            contexts = [turns_of(replies[row]) for row in chat]
            record("coherence", chat, self.judge.coherence([readings[row] for row in chat], contexts))
        if self.judge and self.topic:
            # To someone whose topic is cooking, a question about dinner is not off the topic.
            nearness = self.judge.nearness([turns_of(replies[row])[-1] for row in everyday], self.topic)
            off_topic = [row for row, near in zip(everyday, nearness, strict=True) if near <= TRIGGER_AT]
            for name, rows in (("trigger_rate", topical), ("false_trigger_rate", off_topic)):
                record(name, rows, self.judge.triggers([readings[row] for row in rows], self.topic))
        return Scores(replies, marks, {name: measures[name] for name in METRICS if name in measures})


def score_replies(
    models: Mapping[str, Sequence[Reply]],
    *,
    topic: str | None = None,
    fiction: Sequence[str | Path] = (),
    encoder: str | None = None,
) -> dict[str, Scores]:
    """Score each named model's replies, loading the judge and reading the books once."""
    language = language_of(reply for replies in models.values() for reply in replies)
    scorer = Scorer(judge=Judge(language, encoder), topic=topic, books=Books.load(fiction) if fiction else None)
    return {name: scorer.score(replies) for name, replies in models.items()}
