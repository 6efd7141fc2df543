"""From passages to conversations: a user's message for each, then a reply in the books' voice."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, filterfalse, islice
from typing import TypeVar

import numpy as np

from ..sessions import ASSISTANT, USER, Session, make_turns, session_id
from ..text.embeddings import embed
from .filters import Filters
from .notebook import Notebook
from .prompts import Prompts, Request, plain_prompts
from .shelf import Passage, Shelf
from .teachers import Teacher, Written

#: Passages taken at a time. A kill loses no more than one stage of a round.
ROUND = 48
#: Passages tried for each conversation wanted, before giving up on the rest.
MOST_TRIES = 3
MESSAGE_DRAFTS, VOICE_LINES, FEWEST_OPENINGS = 2, 3, 30
#: Tokens, by language. Two sentences fit, and a third is cut off.
MESSAGE_TOKENS, REPLY_TOKENS = {"en": 24, "ja": 48}, {"en": 56, "ja": 112}
TEMPERATURE = 0.8
#: A message is on the topic if it is nearer to it than this share of everyday ones.
ON_TOPIC = 0.9
#: A reply answers its message if it fits that better than this share of everyday ones.
ANSWERS = 0.9
#: One conversation in this many goes on for another turn, and one leaves the topic and comes back.
EVERY = 10

Item = TypeVar("Item")


@dataclass
class _Talk:
    passage: Passage
    turns: list[str]
    later_passage: Passage | None = None
    was_followed: bool = False


class Writer:
    def __init__(self, teacher: Teacher, shelf: Shelf, topic: str | None, *, count: int, seed: int) -> None:
        self.teacher, self.topic, self.count, self.seed = teacher, topic, count, seed
        self.language, self._notebook, self._rng = shelf.language, Notebook(), random.Random(seed)
        self._prompts, self.filters = Prompts(shelf.language, topic), Filters(shelf, count)
        self._everyday = plain_prompts(shelf.language, "everyday")
        self._everyday_vectors = embed(self._everyday)
        openings = [text for text in shelf.openings() if not self.filters.has_pet_name(f"{text},")]
        # With few, each would be an overused phrase.
        openings += [""] * max(0, FEWEST_OPENINGS - len(openings))
        self._openings = filterfalse(re.compile(self._prompts.words["dodging"]).search, self._in_turn(openings))
        self._first_words = self._in_turn(self._prompts.words["first_words"])

    def write(self, passages: Sequence[Passage], progress: Callable[[int], object]) -> list[Session]:
        """Write up to `count` conversations, going round the passages if need be, and tell `progress` how many."""
        supply, tried = self._in_turn(passages), 0
        spoken = [passage.text for passage in passages if passage.spoken] or [passage.text for passage in passages]
        short = sorted(spoken, key=len)[: max(VOICE_LINES, len(spoken) // 2)]
        talks: list[_Talk] = []
        while True:
            size = min(ROUND, 2 * (self.count - len(talks)), MOST_TRIES * self.count - tried)
            # Follow-ups to earlier rounds share this one's batch.
            going_on = [talk for talk in talks[EVERY - 1 :: EVERY] if not talk.was_followed]
            if not (size or going_on):
                break
            asked = self._open(list(islice(supply, size)))
            lines = self._rng.sample(short, min(VOICE_LINES, len(short)))
            self._answer([*asked, *self._follow_up(going_on)], lines)
            talks += [talk for talk in asked if talk.turns][: self.count - len(talks)]
            tried += size
            progress(len(talks))
        self._add_asides(talks)
        return [self._session(number, talk) for number, talk in enumerate(talks) if talk.turns]

    def _open(self, passages: list[Passage]) -> list[_Talk]:
        """Of a few drafts of a message for each passage, the one nearest the topic."""
        requests = [self._prompts.message(passage.text, next(self._first_words)) for passage in passages]
        drafts = self._ask([request for request in requests for _ in range(MESSAGE_DRAFTS)], MESSAGE_TOKENS)
        vectors, topic = embed([draft.text for draft in drafts]), embed([self._prompts.topic])[0]
        least = np.quantile(self._everyday_vectors @ topic, ON_TOPIC) if self.topic else -1
        talks = []
        for number, nearness in enumerate((vectors @ topic).reshape(-1, MESSAGE_DRAFTS)):
            best = drafts[number * MESSAGE_DRAFTS + nearness.argmax()]
            if message := self.filters.message(best, on_topic=nearness.max() > least):
                talks.append(_Talk(passages[number], [message]))
        return talks

    def _follow_up(self, talks: list[_Talk]) -> list[_Talk]:
        words = self._prompts.words["follow_up_words"]
        requests = [self._prompts.follow_up(talk.turns[0], talk.turns[1], self._rng.choice(words)) for talk in talks]
        for talk, written in zip(talks, self._ask(requests, MESSAGE_TOKENS), strict=True):
            talk.was_followed = True
            talk.turns += filter(None, [self.filters.message(written, on_topic=True)])
        return [talk for talk in talks if len(talk.turns) % 2]

    def _answer(self, talks: list[_Talk], lines: list[str]) -> None:
        """Add a reply to each, or else take its last message back."""
        requests = [self._prompts.reply(talk.turns, talk.passage.text, lines, next(self._openings)) for talk in talks]
        replies = self._ask(requests, REPLY_TOKENS)
        contexts = [" ".join(talk.turns[::2]) for talk in talks]
        vectors = embed([reply.text for reply in replies])
        fits = (vectors * embed(contexts)).sum(-1) > np.quantile(vectors @ self._everyday_vectors.T, ANSWERS, axis=-1)
        for talk, written, context, answers in zip(talks, replies, contexts, fits, strict=True):
            reply = self.filters.reply(written, context, answers=answers, shown=lines)
            talk.turns = [*talk.turns, reply] if reply else talk.turns[:-1]

    def _add_asides(self, talks: list[_Talk]) -> None:
        """Join some pairs of conversations by an everyday exchange, so that a student learns to leave the topic too."""
        pairs = list(zip(talks[::EVERY], talks[1::EVERY], strict=False))
        messages = list(islice(self._in_turn(self._everyday), len(pairs)))
        replies = self._ask(list(map(self._prompts.aside, messages)), REPLY_TOKENS)
        for (first, second), message, written in zip(pairs, messages, replies, strict=True):
            if reply := self.filters.aside(written):
                first.turns += [message, reply, *second.turns]
                first.later_passage, second.turns = second.passage, []

    def _ask(self, requests: list[Request], tokens: dict[str, int]) -> list[Written]:
        options = {"max_tokens": tokens[self.language], "temperature": TEMPERATURE, "seed": self.seed}
        return self._notebook.ask(self.teacher, requests, **options)

    def _in_turn(self, items: Sequence[Item]) -> Iterator[Item]:
        return cycle(self._rng.sample(items, len(items)))

    def _session(self, number: int, talk: _Talk) -> Session:
        passages = [passage for passage in (talk.passage, talk.later_passage) if passage]
        return {
            "id": session_id(f"taught/{talk.passage.source}", number, 0),
            "source": talk.passage.source,
            "style": "dialogue",
            "language": self.language,
            "turns": make_turns(zip(cycle([USER, ASSISTANT]), talk.turns)),
            "metadata": {
                "passage": "\n\n".join(passage.text for passage in passages),
                "place": " ".join(passage.place for passage in passages),
                "teacher": self.teacher.name,
            },
        }
