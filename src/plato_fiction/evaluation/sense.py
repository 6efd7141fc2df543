"""A language model's verdict on whether a reply makes sense. Embeddings give fluent nonsense full marks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .texts import lines

if TYPE_CHECKING:
    from ..synthesis.teachers import Teacher

#: Replies of each model that are read. A CPU takes a second or two over each.
JUDGED = 100
#: The chance of a yes at which a reply passes. A small judge leans to no, and at a half it fails many good replies.
PASS_MARK = 0.2


class SenseJudge:
    """Asks a chat model, after showing it a few verdicts. What it says is cached, so a baseline is read only once."""

    def __init__(self, model: Teacher, language: str) -> None:
        self.model, self.name = model, model.name
        self._task, request, *examples = lines(language, "sense")
        self._request = request.replace("\t", "\n")
        self._examples = [example.split("\t") for example in examples]

    def makes_sense(self, replies: Sequence[str], messages: Sequence[str]) -> list[bool]:
        from ..synthesis.notebook import Notebook
        from ..synthesis.prompts import Request, chat

        shown = [text for *pair, verdict in self._examples for text in (self._request.format(*pair), verdict)]
        asked = [self._request.format(*pair) for pair in zip(messages, replies, strict=True)]
        requests = [Request(chat(self._task, *shown, text)) for text in asked]
        verdicts = Notebook().ask(self.model, requests, max_tokens=1, temperature=0, seed=0)
        chances = [math.exp(each.score) if each.text == "Yes" else 1 - math.exp(each.score) for each in verdicts]
        answered = [each.text in ("Yes", "No") for each in verdicts]
        return [
            bool(reply.strip()) and is_verdict and chance >= PASS_MARK
            for reply, is_verdict, chance in zip(replies, answered, chances, strict=True)
        ]


def default_judge(language: str, teachers: Sequence[str | None]) -> str:
    """A model passes its own turns of phrase, so this is not a teacher where the language allows another."""
    from ..synthesis.teachers import LARGE, SMALL

    return SMALL if language == "en" and LARGE in teachers else LARGE


def open_sense_judge(name: str | None, language: str, teachers: Sequence[str | None] = ()) -> SenseJudge | None:
    if (name := name or default_judge(language, teachers)) == "none":
        return None
    from ..synthesis.teachers import LocalTeacher

    return SenseJudge(LocalTeacher(name), language)
