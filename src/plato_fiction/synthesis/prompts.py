"""The requests that a teacher gets, in the language of the books. Their wording is in texts/."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..errors import InputError
from ..sessions import ASSISTANT, SYSTEM, USER, Message

_TEXTS = Path(__file__).parent / "texts"


class Request(NamedTuple):
    messages: list[Message]
    #: The words that the answer should begin with.
    opening: str = ""


@cache
def wording(language: str) -> dict[str, Any]:
    if not (path := _TEXTS / language / "prompts.yaml").is_file():
        raise InputError("A teacher can write conversations in English and Japanese, and these books are in neither.")
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def plain_prompts(language: str, kind: str) -> list[str]:
    """The "everyday" or "factual" messages, on no topic. None of them is one that `evaluate` asks."""
    return (_TEXTS / language / f"{kind}.txt").read_text(encoding="utf-8").splitlines()


def persona(topic: str | None, language: str) -> str:
    """The one line that a user might type in place of tuning, and that a taught model is trained under."""
    words = wording(language)
    return words["persona"].format(topic=topic or words["any_topic"])


def _chat(system: str, *texts: str) -> list[Message]:
    turns: list[Message] = [{"role": (USER, ASSISTANT)[at % 2], "content": text} for at, text in enumerate(texts)]
    return [{"role": SYSTEM, "content": system}, *turns]


class Prompts:
    def __init__(self, language: str, topic: str | None) -> None:
        self.words = wording(language)
        self.topic = topic or self.words["any_topic"]

    def message(self, passage: str, opening: str) -> Request:
        ask = self.words["message_request"].format
        examples = [text for shown in self.words["message_examples"] for text in (ask(**shown), shown["message"])]
        return Request(_chat(self.words["message_task"], *examples, ask(passage=passage, topic=self.topic)), opening)

    def reply(self, turns: list[str], passage: str, lines: list[str], opening: str) -> Request:
        """What differs between requests comes last, so that a local teacher reads the rest once."""
        task = self.words["reply_task"].format(lines="\n".join(lines), topic=self.topic)
        return Request(_chat(task + self.words["reply_idea"].format(passage=passage), *turns), opening)

    def follow_up(self, message: str, reply: str, opening: str) -> Request:
        shown = self.words["follow_up_request"].format(message=message, reply=reply)
        return Request(_chat(self.words["follow_up_task"], shown), opening)

    def aside(self, message: str) -> Request:
        return Request(_chat(self.words["aside_task"], message))
