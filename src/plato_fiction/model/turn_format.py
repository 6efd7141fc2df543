"""How turns are delimited: as a chat model's own template does it, or with marker tokens."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import Self

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

MAX_ROLES = 8
SPEAKER_MARKERS = [f"<|speaker_{role}|>" for role in range(MAX_ROLES)]
SYSTEM_MARKER = "<|system|>"
#: Invisible. Put inside marker text that a user typed, it keeps the tokenizer from seeing a marker.
WORD_JOINER = "\u2060"
#: Stands where a template gives the date, and holds its strftime format. Users cannot type it, as "<|" is escaped.
DATE = re.compile(r"<\|now:(.*?)\|>")
_LEAVE_DATES_OPEN = "{% macro strftime_now(format) %}<|now:{{ format }}|>{% endmacro %}"


@dataclass(frozen=True)
class TurnFormat:
    """The text around the turns of a conversation.

    Attributes:
        opening: What precedes the first turn when there is no system prompt. This and the next two may hold a `DATE`.
        before_system, after_system: What precedes it when there is one, either side of that prompt.
        headers: What opens a turn, by role. Role 0 replies.
        stop: The one token that ends a reply.
        reply_footer, footer: What closes a turn of role 0, beginning with `stop`, and of any other role.
        reserved: Text that would be read as structure, and is escaped inside turns.
    """

    opening: str
    before_system: str
    after_system: str
    headers: list[str]
    stop: str
    reply_footer: str
    footer: str
    reserved: list[str]

    @classmethod
    def with_markers(cls, tokenizer: PreTrainedTokenizerBase) -> Self:
        """The format for a model that has none of its own."""
        bos, stop = tokenizer.bos_token, tokenizer.eos_token
        opening = bos if bos and tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id else ""
        return cls(opening, opening + SYSTEM_MARKER, stop, SPEAKER_MARKERS, stop, stop, stop, _reserved(tokenizer))

    @classmethod
    def from_chat_template(cls, tokenizer: PreTrainedTokenizerBase) -> Self | None:
        """Learn a chat model's format by rendering a short chat. None if its turns do not end in a special token."""
        if not tokenizer.chat_template:
            return None
        opening, to_reply, to_user, to_generation = _gaps(tokenizer, "user", "assistant", "user")
        stop = next((token for token in _special_tokens(tokenizer) if to_user.lstrip().startswith(token)), None)
        if stop is None:
            return None
        after_stop = to_user.lstrip().removeprefix(stop)
        user = after_stop.lstrip("\n")
        reply_footer = stop + after_stop.removesuffix(user)
        footer = reply_footer if to_reply.startswith(reply_footer) else ""
        # A reasoning model's generation prompt is the longer of the two: it closes an empty thought.
        assistant = max(to_reply, to_generation, key=len).removeprefix(footer)
        if not (user.strip() and assistant.strip() and opening.endswith(user)):
            return None
        opening = opening.removesuffix(user)

        try:
            before_system, after_system, _ = _gaps(tokenizer, "system", "user")
        except (TemplateError, ValueError):
            before_system = after_system = ""
        if not after_system.endswith(user):  # It has no system turn, so a user's turn has to do.
            before_system, after_system = opening + user, footer + user

        bare = user.rstrip(" ")
        headers = [assistant, user, *(bare + marker + user.removeprefix(bare) for marker in SPEAKER_MARKERS[2:])]
        reserved = _reserved(tokenizer, assistant.strip(), user.strip())
        return cls(
            opening, before_system, after_system.removesuffix(user), headers, stop, reply_footer, footer, reserved
        )

    @property
    def markers(self) -> list[str]:
        """The tokens that this format needs beyond a stock vocabulary."""
        used = self.before_system + "".join(self.headers)
        own_headers = self.headers != SPEAKER_MARKERS
        return [marker for marker in SPEAKER_MARKERS + ([] if own_headers else [SYSTEM_MARKER]) if marker in used]

    def escape(self, text: str) -> str:
        text = text.strip()
        for reserved in self.reserved:
            if reserved in text:
                text = text.replace(reserved, _escaped(reserved))
        return text

    def chat_template(self, context: str) -> str:
        """The Jinja template that gives stock pipelines the same tokens as `ChatEncoder`."""
        escapes = [(text, _escaped(text)) for text in self.reserved]
        values = vars(self) | {"reserved": escapes, "walk_back": context == "bidirectional"}
        dates = DATE.finditer(self.opening + self.before_system + self.after_system)
        values["dates"] = sorted({(date[0], date[1]) for date in dates})
        settings = "".join(
            f"{{%- set {name} = {json.dumps(value, ensure_ascii=False)} -%}}\n" for name, value in values.items()
        )
        return settings + files(__package__).joinpath("chat_template.jinja").read_text(encoding="utf-8")


def dated(text: str, now: datetime) -> str:
    """Fill in each `DATE`.

    >>> dated("Today Date: <|now:%Y-%m-%d|>", datetime(2025, 7, 8))
    'Today Date: 2025-07-08'
    """
    return DATE.sub(lambda date: now.strftime(date[1]), text)


def _escaped(text: str) -> str:
    return text[0] + WORD_JOINER + text[1:]


def _gaps(tokenizer: PreTrainedTokenizerBase, *roles: str) -> list[str]:
    """The text that a template puts before, between and after messages with these roles."""
    content = "\ue000"
    messages = [{"role": role, "content": content} for role in roles]
    options = {"enable_thinking": False, "chat_template": _LEAVE_DATES_OPEN + tokenizer.get_chat_template()}
    text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **options)
    return text.split(content)


def _special_tokens(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    return [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]


def _reserved(tokenizer: PreTrainedTokenizerBase, *headers: str) -> list[str]:
    # One rule for "<|" covers our markers and the hundreds of spare tokens that some vocabularies have.
    reserved = ["<|"]
    # Some tokens that give structure, such as <think>, are not marked as special.
    in_headers = [token for token in tokenizer.get_added_vocab() if token.strip() and token in "".join(headers)]
    for text in [*_special_tokens(tokenizer), *sorted(in_headers), *headers]:
        if len(text) > 1 and not any(known in text for known in reserved):
            reserved.append(text)
    return reserved
