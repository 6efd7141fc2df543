"""Sessions to samples. Each turn is tokenised once; a sample is a few numbers until a batch needs it."""

from collections.abc import Iterator
from itertools import islice
from math import inf
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset, Features, List, Value

from ...errors import InputError
from ...model import ChatEncoder
from ...model.modeling_platok import IGNORED
from ...sessions import SYSTEM, Turn
from .targets import Targets, spoken

#: What training mixes. Narration and speech are both fiction.
SOURCES = ("fiction", "dialogue")
_SESSIONS_SAMPLED = 5000
_PLAN = ("first", "first_labelled", "last", "length", "labels", "source")
_FEATURES = Features(
    opening=List(Value("int32")),
    texts=List(List(Value("int32"))),
    speakers=List(Value("int32")),
    is_target=List(Value("bool")),
    plan=List(Value("int32")),
)


class Sample(NamedTuple):
    input_ids: list[int]
    labels: list[int]
    source: int


class _Limits(NamedTuple):
    max_length: int
    targets: list[Targets]  # for each source
    context_turns: float


class Samples:
    """Every sample that some sessions give.

    With a bidirectional context there is one for each reply. With a causal one there is one for each speaker, or
    several if the session is longer than `max_length`.

    Args:
        min_reply_words: Shorter replies are only context, but the longest tenth of each source always train.
        responsive_share: Of the rest, train this share: those that take up most from the turn before.
        context_turns: The most turns before a sample's first reply. By default, as many as fit.

    Attributes:
        lengths: An upper bound on each sample's tokens, exact for up to two speakers.
        label_counts: Each sample's supervised tokens.
        sources: Each sample's index into `SOURCES`.
        common_opening: How many tokens, such as a default system prompt, every sample begins with.
    """

    def __init__(
        self,
        sessions: Dataset,
        encoder: ChatEncoder,
        *,
        max_length: int,
        min_reply_words: int = 0,
        responsive_share: float = 1,
        context_turns: int | None = None,
    ) -> None:
        if "turns" not in sessions.column_names:
            raise InputError("These rows are not sessions: they have no `turns`. Load them with `load_sessions`.")
        self.encoder = encoder
        self.max_length = min(max_length, encoder.max_length)
        if self.max_length < (least := 4 * (encoder.overhead(0) + encoder.overhead(1))):
            raise InputError(f"max_length={self.max_length} leaves no room for a reply. Use at least {least}.")
        sessions = sessions.with_format(None)
        limits = _Limits(
            self.max_length, _fit_targets(sessions, min_reply_words, responsive_share), context_turns or inf
        )
        self._table = sessions.map(
            _tokenize,
            fn_kwargs={"encoder": encoder, "limits": limits},
            batched=True,
            remove_columns=sessions.column_names,
            features=_FEATURES,
            desc="Tokenising",
        )
        plans = self._table.data.column("plan").chunks
        if not any(len(chunk.flatten()) for chunk in plans):
            raise InputError("No session has a reply to learn from, so there would be no labels.")
        self._plan = np.concatenate([chunk.flatten().to_numpy() for chunk in plans]).reshape(-1, len(_PLAN))
        self._ends = np.concatenate([chunk.value_lengths().to_numpy() // len(_PLAN) for chunk in plans]).cumsum()
        # An opening is stored only where it is not the model's own.
        self._opening = encoder.encode_opening([], self.max_length // 2)
        has_own_openings = any(len(chunk.flatten()) for chunk in self._table.data.column("opening").chunks)
        self.common_opening = 0 if has_own_openings else len(self._opening)
        self.lengths, self.label_counts, self.sources = self._plan[:, 3:].T

    def __len__(self) -> int:
        return len(self._plan)

    def __getitem__(self, index: int) -> Sample:
        first, first_labelled, last, length, label_count, source = self._plan[index].tolist()
        [session] = self._table.data.fast_slice(int(self._ends.searchsorted(index, "right")), 1).to_pylist()
        speakers, texts, replier = session["speakers"], session["texts"], session["speakers"][last]
        # A reply that is cut short gets no stop token: that would teach the model to break off mid-sentence.
        reply = [*texts[last], self.encoder.stop][: label_count if first_labelled == last else None]
        ids, spans = self.encoder.encode_context(
            session["opening"] or self._opening, speakers[first:last], texts[first:last], replier, length - len(reply)
        )
        labels = [IGNORED] * len(ids)
        for turn, span in zip(range(last - 1, first_labelled - 1, -1), reversed(spans), strict=False):
            if speakers[turn] == replier and session["is_target"][turn]:
                labels[span.start : span.stop] = ids[span.start : span.stop]
        return Sample(ids + reply, labels + reply, source)


def _source(style: str | None) -> int:
    return SOURCES.index("fiction" if style in ("narration", "speech") else "dialogue")


def _fit_targets(sessions: Dataset, min_words: int, responsive: float) -> list[Targets]:
    if not min_words and responsive == 1:
        return [Targets()] * len(SOURCES)
    step = len(sessions) // _SESSIONS_SAMPLED + 1
    sampled: list[list[list[Turn]]] = [[] for _ in SOURCES]
    for session in sessions.select(range(0, len(sessions), step)).to_list():
        sampled[_source(session.get("style"))].append(spoken(session["turns"]))
    return [Targets.fit(own, min_words=min_words, responsive=responsive, sampled_every=step) for own in sampled]


def _tokenize(batch: dict[str, list[Any]], encoder: ChatEncoder, limits: _Limits) -> dict[str, list[Any]]:
    said = list(map(spoken, batch["turns"]))
    tokens = iter(encoder.encode_texts([turn["text"] for turns in said for turn in turns]))
    rows: dict[str, list[Any]] = {name: [] for name in _FEATURES}
    for all_turns, turns, style in zip(batch["turns"], said, batch.get("style") or [None] * len(said), strict=True):
        system = [turn["text"] for turn in all_turns if turn["speaker"] == SYSTEM]
        opening = encoder.encode_opening(system, limits.max_length // 2)
        texts = list(islice(tokens, len(turns)))
        names = [turn["speaker"] for turn in turns]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        speakers = [numbers[name] for name in names]
        source = _source(style)
        is_target = limits.targets[source].mark(turns)
        plans = _plan(encoder, len(opening), list(map(len, texts)), speakers, is_target, limits)
        plan = [number for sample in plans for number in (*sample, source)]
        for name, value in zip(rows, (opening if system else [], texts, speakers, is_target, plan), strict=True):
            rows[name].append(value)
    return rows


def _plan(
    encoder: ChatEncoder, opening: int, sizes: list[int], speakers: list[int], is_target: list[bool], limits: _Limits
) -> Iterator[tuple[int, int, int, int, int]]:
    """Yield each sample's first turn, first labelled turn, last turn, length and number of labels."""
    max_length, own = limits.max_length, encoder.overhead(0)
    others = max(encoder.overhead(role) for role in range(1, min(max(speakers, default=0), 2) + 1) or [1])
    fixed = opening + len(encoder.headers[0])
    pending: dict[int, list[int]] = {}
    for turn, speaker in enumerate(speakers):
        if is_target[turn]:
            pending.setdefault(speaker, []).append(turn)

    for replier, targets in pending.items():
        while targets:
            last = first = first_labelled = targets.pop()
            # A long reply leaves an eighth of the room to the end of what it answers.
            reserved = min(sizes[last - 1] + own, max_length // 8) if last else 0
            labels = min(sizes[last] + 1, max_length - fixed - reserved)
            whole, length = labels > sizes[last], fixed + labels
            while first > max(0, first_labelled - limits.context_turns):
                cost = sizes[first - 1] + (own if speakers[first - 1] == replier else others)
                if length + cost > max_length:
                    if first == last:  # The encoder keeps the end of this turn.
                        first, length = last - 1, max_length
                    break
                first, length = first - 1, length + cost
                # An earlier reply joins the sample once what it answers is in too.
                if encoder.context == "causal" and whole and targets and targets[-1] > first:
                    first_labelled = targets.pop()
                    labels += sizes[first_labelled] + 1
            yield first, first_labelled, last, length, labels
