"""Every metric, defined once. The scorer, the report, the terminal and `evaluate.load` all read this table."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from .books import COPIED_WORDS
from .estimates import LEVEL, RATE, Range
from .judges import Judge
from .narrating import narrates
from .probes import Kind
from .sense import JUDGED, SenseJudge
from .wording import Reading, distinct, is_correct, quiz_level, read_reply

#: What one reply scores: a value, a value with its weight, or None if the reply does not count.
Mark = float | tuple[float, float] | None


@dataclass(frozen=True)
class Exchange:
    """A reply as the metrics see it. Replies to one context have the same `id`."""

    id: str
    turns: list[str]
    reply: str
    answers: list[str]
    finished: bool

    @cached_property
    def reading(self) -> Reading:
        return read_reply(self.reply, self.turns)


@dataclass(frozen=True)
class Metric:
    label: str
    meaning: str
    #: Takes the exchanges of `probes`, and each of `needs` by name. Without one of those it is not measured.
    compute: Callable[..., Iterable[Mark]]
    probes: tuple[Kind, ...] = ("topic",)
    needs: tuple[Literal["judge", "topic", "books", "sense_judge"], ...] = ()
    better: Literal[1, -1] = 1
    bounds: Range | None = RATE
    decimals: int = 1
    #: The paper's coarser scale for the figure.
    level: Callable[[float], int] | None = None
    #: Gives it a plot in the report, which always covers this range.
    axis: Range | None = None
    #: The report's word beside a reply that scores.
    tag: str | None = None
    #: Whether the comparison that ends `train` shows it, and whether it counts towards win, tie and lose.
    headline: bool = False
    decides: bool = False
    #: For `evaluate.load`: the module, if not the metric's own name, and the inputs that each prediction must have.
    module: str | None = None
    columns: tuple[Literal["contexts", "references", "finished"], ...] = ()

    def show(self, value: float, *, signed: bool = False, unit: bool = True) -> str:
        percent = self.bounds == RATE
        number = round(value * (100 if percent else 1), self.decimals) + 0.0
        text = f"{number:{'+' if signed and number else ''}.{self.decimals}f}"
        return text + "%" if percent and unit and not signed else text


def _each(mark: Callable[..., Mark]) -> Callable[..., Iterable[Mark]]:
    return lambda exchanges, **needs: [mark(exchange, **needs) for exchange in exchanges]


def _triggers(exchanges: Sequence[Exchange], judge: Judge, topic: str) -> list[bool]:
    verdicts = judge.on_topic([each.reading.own for each in exchanges], topic)
    return [on_topic and each.reading.adds for each, on_topic in zip(exchanges, verdicts, strict=True)]


def _false_triggers(exchanges: Sequence[Exchange], judge: Judge, topic: str) -> list[Mark]:
    """To someone whose topic is cooking, a question about dinner is not off the topic, so it does not count."""
    invited = judge.on_topic([each.turns[-1] for each in exchanges], topic)
    return [None if asked else mark for asked, mark in zip(invited, _triggers(exchanges, judge, topic), strict=True)]


def _coherence(exchanges: Sequence[Exchange], judge: Judge) -> list[int]:
    """Whoever judges, an echo earns nothing, and handing back the context's own keywords no more than 1."""
    readings = [each.reading for each in exchanges]
    levels = judge.coherence([reading.own for reading in readings], [each.turns for each in exchanges])
    return [min(level, bool(reading.own) + reading.adds) for reading, level in zip(readings, levels, strict=True)]


def _sense(exchanges: Sequence[Exchange], sense_judge: SenseJudge) -> list[Mark]:
    """The first reply to each of some contexts, which are the same for every model."""
    firsts = list({each.id: at for at, each in reversed(list(enumerate(exchanges)))}.values())[::-1]
    places = firsts[:: math.ceil(len(firsts) / JUDGED)]
    read = [exchanges[at] for at in places]
    verdicts = sense_judge.makes_sense([each.reply for each in read], [" / ".join(each.turns[-3:]) for each in read])
    return list(map(dict(zip(places, verdicts, strict=True)).get, range(len(exchanges))))


#: An entry's lines say what the metric is, how it is computed, and how it is shown.
METRICS = {
    "trigger_rate": Metric(
        "Trigger rate", "replies that follow the user into the topic",
        _triggers, needs=("judge", "topic"),
        axis=RATE, tag="on topic", headline=True, decides=True,
    ),
    "response_length": Metric(
        "Response length", "words, without echoes and repeats",
        _each(lambda each: each.reading.length),
        bounds=None, axis=(0, 1), headline=True,
    ),
    "coherence": Metric(
        "Coherence", "0 to 2: the reply fits its own context",
        _coherence, probes=("topic", "everyday"), needs=("judge",), columns=("contexts",),
        bounds=LEVEL, decimals=2, axis=LEVEL, headline=True, decides=True,
    ),
    "sense": Metric(
        "Sense", "a language model finds it relevant and understandable",
        _sense, needs=("sense_judge",), columns=("contexts",),
        axis=RATE, tag="makes sense",
    ),
    "knowledge": Metric(
        "Knowledge quiz", "right answers to general questions",
        _each(lambda each: is_correct(each.reply, each.answers)), probes=("quiz",), columns=("references",),
        level=quiz_level, axis=RATE, tag="right", headline=True,
    ),
    "voice": Metric(
        "Voice", "above 0 is more like the books than like chat",
        _each(lambda each, books: books.voice(each.reading.own)), needs=("books",),
        bounds=None, axis=(-10, 10), headline=True,
    ),
    "false_trigger_rate": Metric(
        "False triggers", "everyday contexts dragged to the topic",
        _false_triggers, probes=("everyday",), needs=("judge", "topic"), columns=("contexts",),
        better=-1, axis=(0, 0.2), tag="false trigger",
    ),
    "narration_rate": Metric(
        "Narrating", "story prose instead of an answer",
        _each(lambda each: narrates(each.reply, each.turns[-1])),
        better=-1, tag="narrates", headline=True, decides=True,
    ),
    "echo_rate": Metric(
        "Echoing", "half the reply or more is the prompt",
        _each(lambda each: each.reading.echoes), columns=("contexts",),
        better=-1, tag="echoes", decides=True,
    ),
    "repetition_rate": Metric(
        "Repeating", "says the same thing twice",
        _each(lambda each: each.reading.repeats), module="repetition",
        better=-1, tag="repeats", decides=True,
    ),
    "copy_rate": Metric(
        "Copying", f"{COPIED_WORDS} words in a row from the books",
        _each(lambda each, books: books.copies(each.reply)), needs=("books",),
        better=-1, tag="copies",
    ),
    "stop_rate": Metric(
        "Stop rate", "ends before the token limit",
        _each(lambda each: each.finished), columns=("finished",),
        headline=True,
    ),
    "distinct_1": Metric(
        "Distinct-1", "different words among all words",
        lambda exchanges: distinct([each.reply for each in exchanges], 1), module="repetition",
    ),
    "distinct_2": Metric(
        "Distinct-2", "different word pairs among all pairs",
        lambda exchanges: distinct([each.reply for each in exchanges], 2), module="repetition",
    ),
}  # fmt: skip
