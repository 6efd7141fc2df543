"""One session to its samples. Each turn is tokenised once, and a sample is a few numbers until it is needed.

With a bidirectional context there is a sample for each reply. With a causal one there is one for each speaker, or
several if the session is longer than `max_length`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple, TypedDict

from ...errors import InputError
from ...model import ChatEncoder
from ...model.modeling_platok import IGNORED
from ...sessions import SYSTEM, Turn
from .targets import Targets

MAX_LENGTH = 512


class Plan(NamedTuple):
    """A sample's first turn, first labelled turn and last turn, and its size in tokens."""

    first: int
    first_labelled: int
    last: int
    length: int
    labels: int


class Tokenised(TypedDict):
    #: Empty where it is the model's own.
    opening: list[int]
    texts: list[list[int]]
    speakers: list[int]
    is_target: list[bool]
    plans: list[Plan]


class Sample(NamedTuple):
    input_ids: list[int]
    labels: list[int]
    source: str


def split_prompt(turns: list[Turn]) -> tuple[list[str], list[Turn]]:
    """The system prompts that open a session, and the rest. A later turn by `system`, such as a tool's, stays put."""
    prompts = [turn["text"] for turn in takewhile(lambda turn: turn["speaker"] == SYSTEM, turns)]
    return prompts, turns[len(prompts) :]


def fitting_length(encoder: ChatEncoder, opening: int, asked: int | None) -> int:
    """The length of a row. By default it grows with the longest opening, so that half the usual room is left."""
    length = min(asked or max(MAX_LENGTH, (opening + MAX_LENGTH // 2 + 63) // 64 * 64), encoder.max_length)
    exchange = encoder.overhead(0) + encoder.overhead(1)
    if length < (least := opening + 2 * exchange + max(exchange, encoder.extra)):
        limit = "The model's window" if length == encoder.max_length else "max_length"
        raise InputError(f"{limit}, {length}, leaves no room for a reply after the system prompt. It takes {least}.")
    return length


@dataclass(frozen=True)
class Planner:
    encoder: ChatEncoder
    max_length: int
    targets: Targets
    #: The most turns before a sample's first reply, unless it takes more to reach what that answers. 0 is no limit.
    context_turns: int = 0
    learns_stop: bool = True

    def tokenise(self, sessions: Sequence[list[Turn]]) -> Iterator[Tokenised]:
        split = list(map(split_prompt, sessions))
        tokens = iter(self.encoder.encode_texts([turn["text"] for _, turns in split for turn in turns]))
        for prompts, turns in split:
            opening, texts = self.encoder.encode_opening(prompts), list(islice(tokens, len(turns)))
            numbers = {name: number for number, name in enumerate(dict.fromkeys(turn["speaker"] for turn in turns))}
            speakers, is_target = [numbers[turn["speaker"]] for turn in turns], self.targets.mark(turns)
            plans = list(self._plan(len(opening), list(map(len, texts)), speakers, is_target))
            yield Tokenised(
                opening=opening if prompts else [], texts=texts, speakers=speakers, is_target=is_target, plans=plans
            )

    def _plan(self, opening: int, sizes: list[int], speakers: list[int], is_target: list[bool]) -> Iterator[Plan]:
        encoder, max_length, own = self.encoder, self.max_length, self.encoder.overhead(0)
        others = max(encoder.overhead(role) for role in range(1, min(max(speakers, default=0), 2) + 1) or [1])
        fixed = opening + encoder.extra
        # What each turn answers: the latest by someone else or, where there is nobody else, the one before.
        answers: list[int] = []
        pending: dict[int, list[int]] = {}
        is_alone = len(set(speakers)) == 1
        for turn, speaker in enumerate(speakers):
            goes_on = turn and speaker == speakers[turn - 1] and not is_alone
            answers.append(answers[-1] if goes_on else max(turn - 1, 0) if is_alone else turn - 1)
            if is_target[turn]:
                pending.setdefault(speaker, []).append(turn)

        for replier, targets in pending.items():
            while targets:
                last = first = first_labelled = targets.pop()
                # A long reply leaves an eighth of the room to the end of what it answers.
                reserved = min(sizes[last - 1], (max_length - fixed) // 8) + max(own, others) if last else 0
                labels = min(sizes[last] + self.learns_stop, max_length - fixed - reserved)
                whole, length = labels > sizes[last], fixed + labels
                while first > max(0, min(first_labelled - (self.context_turns or last), answers[first_labelled])):
                    cost = sizes[first - 1] + (own if speakers[first - 1] == replier else others)
                    if length + cost > max_length:
                        if first == last:  # The encoder keeps the end of this turn.
                            first, length = last - 1, max_length
                        break
                    first, length = first - 1, length + cost
                    # An earlier reply joins the sample once what it answers is in too.
                    while encoder.context == "causal" and whole and targets and first <= answers[targets[-1]]:
                        first_labelled = targets.pop()
                        labels += sizes[first_labelled] + 1
                if first <= answers[last]:  # Otherwise it would teach the model to speak unasked.
                    yield Plan(first, first_labelled, last, length, labels)


def build_sample(encoder: ChatEncoder, session: Tokenised, plan: Plan, source: str = "") -> Sample:
    first, first_labelled, last, length, label_count = plan
    speakers, texts, replier = session["speakers"], session["texts"], session["speakers"][last]
    # A reply that is cut short gets no stop token: that would teach the model to break off mid-sentence.
    reply = [*texts[last], encoder.stop][: label_count if first_labelled == last else None]
    opening = session["opening"] or encoder.encode_opening([])
    ids, spans = encoder.encode_context(opening, speakers[first:last], texts[first:last], replier, length - len(reply))
    labels = [IGNORED] * len(ids)
    for turn, span in zip(range(last - 1, first_labelled - 1, -1), reversed(spans), strict=False):
        if speakers[turn] == replier and session["is_target"][turn]:
            labels[span.start : span.stop] = [*ids[span.start : span.stop - 1], encoder.stop]
    return Sample(ids + reply, labels + reply, source)
