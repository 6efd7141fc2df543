"""The requests that a teacher gets, in the language of the books. Their wording is in texts/."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..errors import InputError
from ..sessions import ASSISTANT, SYSTEM, USER, Message

_TEXTS = Path(__file__).parent / "texts"
LANGUAGES = ("en", "ja")


class Request(NamedTuple):
    messages: list[Message]
    #: The words that the answer should begin with.
    opening: str = ""


@cache
def wording(language: str) -> dict[str, Any]:
    if language not in LANGUAGES:
        raise InputError("A teacher can write conversations in English and Japanese, and these books are in neither.")
    return yaml.safe_load((_TEXTS / language / "prompts.yaml").read_text(encoding="utf-8"))


def plain_prompts(language: str, kind: str) -> list[str]:
    """The "everyday" or "factual" messages, on no topic. None of them is one that `evaluate` asks."""
    return (_TEXTS / language / f"{kind}.txt").read_text(encoding="utf-8").splitlines()


def one_line_prompt(topic: str | None, language: str) -> str:
    """What a user might type in place of tuning."""
    words = wording(language)
    return words["persona"].format(topic=topic or words["any_topic"])


def chat(system: str, *texts: str) -> list[Message]:
    turns: list[Message] = [{"role": (USER, ASSISTANT)[at % 2], "content": text} for at, text in enumerate(texts)]
    return [{"role": SYSTEM, "content": system}, *turns]


def _shown(examples: Iterable[dict[str, str]], request: str, answer: str = "answer") -> list[str]:
    return [text for example in examples for text in (request.format(**example), example[answer])]


class Manner(NamedTuple):
    """What shows a teacher how to answer."""

    #: Speeches from the books.
    lines: list[str]
    examples: list[dict[str, str]]
    #: Which of each example's answers: "formal" or "casual".
    register: str

    @property
    def texts(self) -> list[str]:
        return [*self.lines, *(example[self.register] for example in self.examples)]


class Prompts:
    """What differs between requests comes last in each, so that a local teacher reads the rest once."""

    def __init__(self, language: str, topic: str | None = None, persona: str | None = None) -> None:
        self.words = wording(language)
        # The usual persona does not name the topic: a student that reads it there brings it into everyday replies.
        self.topic, self.persona = topic or self.words["any_topic"], persona or self.words["anyone"]

    def message(self, subject: str, opening: str) -> Request:
        request = self.words["message_request"]
        examples = _shown(self.words["message_examples"], request)
        asked = request.format(topic=self.topic, subject=subject)
        return Request(chat(self.words["message_task"], *examples, asked), opening)

    def reply(self, turns: Sequence[str], passage: str, manner: Manner) -> Request:
        request = self.words["reply_request"]
        task = self.words["reply_task"].format(persona=self.persona, lines="\n".join(manner.lines))
        asked = request.format(topic=self.topic, passage=passage, message=turns[-1])
        return Request(chat(task, *_shown(manner.examples, request, manner.register), *turns[:-1], asked))

    def follow_up(self, message: str, reply: str, opening: str) -> Request:
        shown = self.words["follow_up_request"].format(message=message, reply=reply)
        return Request(chat(self.words["follow_up_task"], shown), opening)

    def portrait(self, name: str, passages: Sequence[str], lines: Sequence[str]) -> Request:
        shown = self.words["portrait_request"].format(name=name, passages="\n".join(passages), lines="\n".join(lines))
        return Request(chat(self.words["portrait_task"], shown), self.words["portrait_opening"].format(name=name))

    def in_character(self, message: str, manner: Manner, opening: str = "") -> Request:
        task = self.words["in_character"].format(persona=self.persona, lines="\n".join(manner.lines))
        return Request(chat(task, *_shown(manner.examples, "{message}", manner.register), message), opening)

    def question(self, passage: str, opening: str) -> Request:
        examples = _shown(self.words["question_examples"], "{passage}")
        return Request(chat(self.words["question_task"], *examples, passage), opening)
