"""Conversations on a topic: a user's message, the passage that bears on it most, and a reply that draws on that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched, islice

import numpy as np

from ..sessions import Session
from ..text.embeddings import embed
from .desk import MESSAGE_TOKENS, Desk
from .prompts import plain_prompts
from .shelf import Passage

#: Messages taken at a time. A kill loses no more than one stage of a round.
ROUND = 52
#: Messages tried for each reply wanted, before giving up on the rest.
MOST_TRIES = 2
#: Replies drawn for each message. Reading a request costs more than answering it again.
DRAFTS = 2
#: A message is on the topic if it is nearer to it than this share of everyday ones, and a reply must be nearer still.
MESSAGE_ON_TOPIC, REPLY_ON_TOPIC = 0.9, 0.99
#: A reply answers its message if it fits that better than this share of everyday ones.
ANSWERS = 0.95
#: What a passage loses in similarity to a message for each tie to its own scene, and for each time it has been used.
_BOUND, _USED = 0.04, 0.15
#: One conversation in this many goes on for another turn, and one leaves the topic and comes back.
EVERY = 10
#: Everyday messages answered for each reply on the topic.
SMALL_TALK = 0.4
#: The `source` of their sessions.
EVERYDAY = "everyday"


@dataclass
class _Talk:
    turns: list[str]
    passages: list[Passage]
    was_followed: bool = False


class Writer:
    def __init__(self, desk: Desk, subjects: Sequence[str], topic: str | None) -> None:
        self._desk, self._prompts, self._filters, self._has_topic = desk, desk.prompts, desk.filters, bool(topic)
        self._everyday = plain_prompts(desk.shelf.language, "everyday")
        self._everyday_vectors, self._topic = embed(self._everyday), embed([desk.prompts.topic])[0]
        self._passage_vectors = embed([passage.text for passage in desk.passages])
        self._handicaps = _BOUND * desk.boundness
        self._subjects, self._first_words = desk.in_turn(subjects), desk.in_turn(desk.prompts.words["first_words"])

    def write(self, count: int, progress: Callable[[int], object]) -> list[Session]:
        """Write up to `count` exchanges, and tell `progress` how many more each round gives."""
        talks: list[_Talk] = []
        tried = 0
        # The last few are the hardest to get past the filters, and a small round takes nearly as long as a full one.
        enough = count - min(count // 10, ROUND // 3)
        while len(talks) < enough and (size := min(ROUND, 3 * (count - len(talks)) // 2, MOST_TRIES * count - tried)):
            # Follow-ups to earlier rounds share this one's batch.
            going_on = [talk for talk in talks[EVERY - 1 :: EVERY] if not talk.was_followed]
            new = self._answer(self._open(size), self._follow_up(going_on))[: count - len(talks)]
            talks, tried = talks + new, tried + size
            progress(len(new))
        # A character's small talk is written with the rest of their part.
        wanted = len(talks) // EVERY if self._desk.shelf.character else round(SMALL_TALK * len(talks))
        everyday = self._small_talk(wanted)
        _join(talks, everyday)
        kept = [talk for talk in talks if talk.turns]
        sessions = [self._desk.session("taught", at, talk.turns, talk.passages) for at, talk in enumerate(kept)]
        return sessions + [self._desk.session(EVERYDAY, at, turns, []) for at, turns in enumerate(everyday)]

    def _open(self, count: int) -> list[str]:
        requests = [self._prompts.message(next(self._subjects), next(self._first_words)) for _ in range(count)]
        drafts = self._desk.ask(requests, MESSAGE_TOKENS)
        judged = zip(drafts, self._on_topic(embed([draft.text for draft in drafts]), MESSAGE_ON_TOPIC), strict=True)
        return [message for draft, near in judged if (message := self._filters.message(draft, on_topic=near))]

    def _follow_up(self, talks: list[_Talk]) -> list[tuple[_Talk, str]]:
        words = self._desk.in_turn(self._prompts.words["follow_up_words"])
        requests = [self._prompts.follow_up(talk.turns[0], talk.turns[1], next(words)) for talk in talks]
        followed = []
        for talk, written in zip(talks, self._desk.ask(requests, MESSAGE_TOKENS), strict=True):
            talk.was_followed = True
            if message := self._filters.message(written, on_topic=True):
                followed.append((talk, message))
        return followed

    def _answer(self, messages: list[str], followed: list[tuple[_Talk, str]]) -> list[_Talk]:
        """A talk for each good draft of a reply to a new message. One that goes on takes its first good draft."""
        chats = [[message] for message in messages] + [[*talk.turns, message] for talk, message in followed]
        contexts = [" ".join(chat[::2]) for chat in chats]
        asked = embed(contexts)
        passages, manner = list(map(self._passage_for, asked)), self._desk.manner()
        requests = [self._prompts.reply(chat, each.text, manner) for chat, each in zip(chats, passages, strict=True)]
        drafts = self._desk.ask([request for request in requests for _ in range(DRAFTS)])
        vectors = embed([draft.text for draft in drafts])
        answers = self._fit(vectors, asked.repeat(DRAFTS, axis=0))
        talks = []
        for number, (draft, near) in enumerate(zip(drafts, self._on_topic(vectors, REPLY_ON_TOPIC), strict=True)):
            at = number // DRAFTS
            talk = followed[at - len(messages)][0] if at >= len(messages) else _Talk([], [])
            if len(talk.turns) > len(chats[at]):
                continue
            verdicts = {"answers": answers[number], "on_topic": near}
            if reply := self._filters.reply(draft, contexts[at], shown=manner.texts, **verdicts):
                talk.turns, talk.passages = [*chats[at], reply], [*talk.passages, passages[at]]
                talks += [talk] if at < len(messages) else []
        return talks

    def _passage_for(self, message: np.ndarray) -> Passage:
        best = (self._passage_vectors @ message - self._handicaps).argmax()
        self._handicaps[best] += _USED
        return self._desk.passages[best]

    def _fit(self, replies: np.ndarray, messages: np.ndarray) -> np.ndarray:
        return (replies * messages).sum(-1) > np.quantile(replies @ self._everyday_vectors.T, ANSWERS, axis=-1)

    def _on_topic(self, vectors: np.ndarray, share: float) -> np.ndarray:
        """With no topic, everything is."""
        least = np.quantile(self._everyday_vectors @ self._topic, share) if self._has_topic else -np.inf
        return vectors @ self._topic > least

    def _small_talk(self, count: int) -> list[list[str]]:
        """Everyday messages, answered in the same voice and without the topic. Otherwise a student keeps the voice for
        messages that look like its lessons, and answers the rest as an assistant."""
        exchanges = []
        for places in batched(islice(self._desk.in_turn(range(len(self._everyday))), count), ROUND, strict=False):
            messages, manner = [self._everyday[at] for at in places], self._desk.manner()
            drafts = self._desk.ask([self._prompts.in_character(message, manner) for message in messages])
            vectors, asked = embed([draft.text for draft in drafts]), self._everyday_vectors[list(places)]
            strays = self._on_topic(vectors, REPLY_ON_TOPIC) & ~self._on_topic(asked, REPLY_ON_TOPIC)
            for message, draft, answers, astray in zip(
                messages, drafts, self._fit(vectors, asked), strays, strict=True
            ):
                if reply := self._filters.reply(draft, message, answers=answers, strays=astray, shown=manner.texts):
                    exchanges.append([message, reply])
        return exchanges


def _join(talks: list[_Talk], asides: list[list[str]]) -> None:
    """Join some pairs of conversations by an exchange taken out of `asides`, so a student learns to leave the topic."""
    for first, second in zip(talks[::EVERY], talks[EVERY // 2 :: EVERY], strict=False):
        if asides:
            first.turns += [*asides.pop(), *second.turns]
            first.passages += second.passages
            second.turns = []
