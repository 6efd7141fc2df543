"""From what callers pass to the tokens that a reply follows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from ..errors import InputError
from ..model import ChatEncoder
from ..sessions import ASSISTANT, SYSTEM, USER, Message
from .lookup import Passage, with_passages

#: A list of chat messages, or the text of a single one from the user.
Conversation = Sequence[Message] | str
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    #: The text of the newest turns: those in `tokens`, and perhaps a few more.
    turns: list[str]
    #: The conversation's own system prompt, if it has one.
    system: str
    sources: Sequence[Passage]
    #: The end of `tokens` that is the beginning of the reply.
    begun: list[int]


def make_prompt(
    encoder: ChatEncoder,
    conversation: Conversation,
    system: str | None,
    max_new_tokens: int,
    begin: str = "",
    sources: Sequence[Passage] = (),
) -> Prompt:
    """Leave room for the reply, but give the turns at least half of what the system prompt leaves."""
    messages, limit = checked(conversation, system), encoder.max_length
    opening, used = _newest(encoder, [message for message in messages if message["role"] == SYSTEM])
    turns, _ = _newest(encoder, [message for message in messages if message["role"] != SYSTEM])
    if not (room := min(max_new_tokens, max(0, limit - used) // 2)):
        raise InputError(f"The system prompt is too long: this model reads {limit} tokens in all.")
    [begun] = encoder.encode_texts([begin]) if begin else [[]]
    asked: list[Message] = [{**turn, "content": with_passages(turn["content"], sources)} for turn in turns[-1:]]
    tokens = encoder.encode_prompt(opening + turns[:-1] + asked, max_length=limit - room - len(begun))
    return Prompt(tokens + begun, [turn["content"] for turn in turns], system_prompt(opening), sources, begun)


def system_prompt(messages: list[Message]) -> str:
    return "\n".join(message["content"] for message in messages if message["role"] == SYSTEM)


def fitting(encoder: ChatEncoder, passages: list[Passage]) -> list[Passage]:
    """The best passage, and as many of the next as fit with it in a third of the model's context."""
    sizes = accumulate(map(len, encoder.encode_texts([passage.text for passage in passages])))
    return passages[: max(1, sum(size <= encoder.max_length // 3 for size in sizes))]


def checked(conversation: Conversation, system: str | None) -> list[Message]:
    """The messages of a conversation, with `system` first."""
    given = [{"role": USER, "content": conversation}] if isinstance(conversation, str) else conversation
    if not isinstance(given, Sequence):
        raise InputError(f"A conversation is a list of messages, not {given!r:.80}.")
    messages: list = [*([{"role": SYSTEM, "content": system}] if system else []), *given]
    for message in messages:
        if not isinstance(message, Mapping) or not isinstance(message.get("content"), str):
            raise InputError(f'A message looks like {{"role": "user", "content": "Hello"}}, not {message!r:.80}.')
        if message.get("role") not in (SYSTEM, USER, ASSISTANT):
            role = f"{message.get('role')!r:.80}"
            raise InputError(f'A role is system, user or assistant, not {role}. Put a speaker\'s name under "name".')
        if _SURROGATE.search(message["content"]):
            raise InputError("A message holds bytes that are not text. Check that it was read as UTF-8.")
    return messages


def _newest(encoder: ChatEncoder, messages: list[Message]) -> tuple[list[Message], int]:
    """All the messages, or an end of them that more than fills the model's context, and its tokens.

    Tokenising takes over 100 bytes of memory a character, so it must not see the rest.
    """
    characters = 8 * encoder.max_length
    while True:
        kept: list[Message] = []
        left = characters
        for message in reversed(messages):
            if left <= 0:
                break
            kept.append({**message, "content": message["content"][-left:]})
            left -= len(message["content"]) + 1
        tokens = sum(len(ids) + 1 for ids in encoder.encode_texts([message["content"] for message in kept]))
        if left > 0 or tokens > encoder.max_length:
            return kept[::-1], tokens
        characters *= 2
