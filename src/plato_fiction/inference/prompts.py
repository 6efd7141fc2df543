"""From what callers pass to the tokens that a reply follows."""

import re
from collections.abc import Mapping, Sequence

from ..errors import InputError
from ..model import ChatEncoder
from ..sessions import ASSISTANT, SYSTEM, USER, Message

#: A list of chat messages, or the text of a single one from the user.
Conversation = Sequence[Message] | str
_SURROGATE = re.compile("[\ud800-\udfff]")


def checked(conversation: Conversation, system: str | None = None) -> list[Message]:
    """The messages of a conversation, after the system prompt if there is one."""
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


def encode(encoder: ChatEncoder, messages: list[Message], max_new_tokens: int) -> list[int]:
    """Leave room for the reply, but however long that may be, give the conversation half of the model's context."""
    limit = encoder.max_length
    return encoder.encode_prompt(messages, max_length=max(limit - max_new_tokens, limit // 2))
