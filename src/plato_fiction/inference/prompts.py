"""From what callers pass to the tokens that a reply follows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError
from ..model import ChatEncoder
from ..sessions import ASSISTANT, SYSTEM, USER, Message

#: A list of chat messages, or the text of a single one from the user.
Conversation = Sequence[Message] | str
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    #: The text of the newest turns: those in `tokens`, and perhaps a few more.
    turns: list[str]
    has_system: bool
    #: The end of `tokens` that is the beginning of the reply.
    begun: list[int]


def make_prompt(
    encoder: ChatEncoder, conversation: Conversation, system: str | None, max_new_tokens: int, begin: str = ""
) -> Prompt:
    """Leave room for the reply, but give the turns at least half of what the system prompt leaves."""
    messages, limit = _checked(conversation, system), encoder.max_length
    opening, used = _newest(encoder, [message for message in messages if message["role"] == SYSTEM])
    turns, _ = _newest(encoder, [message for message in messages if message["role"] != SYSTEM])
    if not (room := min(max_new_tokens, max(0, limit - used) // 2)):
        raise InputError(f"The system prompt is too long: this model reads {limit} tokens in all.")
    [begun] = encoder.encode_texts([begin]) if begin else [[]]
    tokens = encoder.encode_prompt(opening + turns, max_length=limit - room - len(begun))
    return Prompt(tokens + begun, [turn["content"] for turn in turns], bool(opening), begun)


def _checked(conversation: Conversation, system: str | None) -> list[Message]:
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
