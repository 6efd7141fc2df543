"""The text that delimits turns, and the chat template that writes it."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import Self

from transformers import PreTrainedTokenizerBase

MAX_ROLES = 8
SPEAKER_MARKERS = [f"<|speaker_{role}|>" for role in range(MAX_ROLES)]
SYSTEM_MARKER = "<|system|>"
#: Invisible. Put inside marker text that a user typed, it keeps the tokenizer from seeing a marker.
WORD_JOINER = "\u2060"
#: Stands where a template gives the date, and holds its strftime format. Users cannot type it, as "<|" is escaped.
DATE = re.compile(r"<\|now:(.*?)\|>")


@dataclass(frozen=True)
class TurnFormat:
    """The text around the turns of a conversation.

    Attributes:
        opening: What precedes the first turn when there is no system prompt. This and the next two may hold a `DATE`.
        before_system, after_system: What precedes it when there is one, either side of that prompt.
        headers: What opens a turn, by role. Role 0 replies.
        stop: The one token that ends a reply.
        reply_footer, footer: What closes a turn of role 0, beginning with `stop`, and of any other role.
            The first is empty where `stop` is the user's header.
        reserved: Text that would be read as structure, and is escaped inside turns.
        reply_prefix: What follows the header of the reply being written and of no earlier one: an empty thought.
        system_in: For a model with no system turn, the user's turn that takes in the system prompt, "first" or "last".
            If there is no such turn, the prompt stands as a user's turn of its own.
        system_joiner: What then comes between the prompt and the user's words.
    """

    opening: str
    before_system: str
    after_system: str
    headers: list[str]
    stop: str
    reply_footer: str
    footer: str
    reserved: list[str]
    reply_prefix: str = ""
    system_in: str = ""
    system_joiner: str = ""

    @classmethod
    def with_markers(cls, tokenizer: PreTrainedTokenizerBase) -> Self:
        """The format for a model that has none of its own."""
        bos, stop = tokenizer.bos_token, tokenizer.eos_token
        opening = bos if bos and tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id else ""
        return cls(opening, opening + SYSTEM_MARKER, stop, SPEAKER_MARKERS, stop, stop, stop, reserved_texts(tokenizer))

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


def reserved_texts(tokenizer: PreTrainedTokenizerBase, *structure: str) -> list[str]:
    """What must not be typed into a turn: special tokens, and these pieces of structure and the tokens in them."""
    # Some tokens that give structure, such as <think>, are not marked as special.
    added = tokenizer.added_tokens_decoder.values()
    tokens = [token.content for token in added if token.special or token.content in "".join(structure)]
    # One rule for "<|" covers our markers and the hundreds of spare tokens that some vocabularies have.
    reserved = ["<|"]
    for text in map(str.strip, [*tokens, *structure]):
        if len(text) > 1 and not any(known in text for known in reserved):
            reserved.append(text)
    return reserved
