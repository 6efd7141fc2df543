"""A quiz on the books themselves: what a model knows of them, from memory and with lookup."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..text.words import bare_words
from .estimates import RATE, Estimate, Measure
from .probe_files import Question
from .wording import ANSWER_WITHIN, is_correct

if TYPE_CHECKING:
    from ..inference import Chatbot, Passage


@dataclass(frozen=True)
class Answer:
    question: str
    accepted: list[str]
    reply: str
    sources: list[Passage]

    @property
    def right(self) -> bool:
        return is_correct(self.reply, self.accepted)

    @property
    def in_sources(self) -> bool:
        # Only the start of a reply counts, so a passage is marked in overlapping pieces.
        texts = [bare_words(passage.text) for passage in self.sources]
        pieces = (" ".join(words[at:]) for words in texts for at in range(0, len(words), ANSWER_WITHIN // 3))
        return any(is_correct(piece, self.accepted) for piece in pieces)


@dataclass(frozen=True)
class BookQuiz:
    """The answers to each question. There are none with lookup from a Chatbot that has no books."""

    from_memory: list[Answer]
    with_lookup: list[Answer]

    def estimates(self) -> dict[str, Estimate]:
        """The shares of right answers, what lookup gains on the same questions, and how often it found the answer."""
        memory = _share([answer.right for answer in self.from_memory])
        if not self.with_lookup:
            return {"from_memory": memory.estimate()}
        lookup = _share([answer.right for answer in self.with_lookup])
        return {
            "from_memory": memory.estimate(),
            "with_lookup": lookup.estimate(),
            "gain": lookup.minus(memory),
            "in_sources": _share([answer.in_sources for answer in self.with_lookup]).estimate(),
        }


def quiz_on_books(
    bot: Chatbot, quiz: Sequence[Question], *, progress: Callable[[int], object] | None = None, **options: Any
) -> BookQuiz:
    """Ask each question without the bot's books, and then with them. `progress` is told the replies so far."""
    unaided = copy.copy(bot)
    unaided.library = None
    from_memory = answer_quiz(unaided, quiz, progress=progress, **options)
    if bot.library is None:
        return BookQuiz(from_memory, [])
    onwards = (lambda done: progress(len(quiz) + done)) if progress else None
    return BookQuiz(from_memory, answer_quiz(bot, quiz, progress=onwards, **options))


def answer_quiz(bot: Chatbot, quiz: Sequence[Question], *, system: str | None = None, **options: Any) -> list[Answer]:
    """The options are those of `Chatbot.candidates`. By default the likeliest token is taken each time."""
    if not quiz:
        raise InputError("the quiz on the books holds no questions")
    options = {"temperature": 0, "max_new_tokens": 48} | options
    drawn = bot.candidates([question for question, _ in quiz], system=system, **options)
    return [
        Answer(question, list(accepted), ranked[0].text, bot.sources(question, system=system))
        for (question, accepted), ranked in zip(quiz, drawn, strict=True)
    ]


def _share(marks: list[bool]) -> Measure:
    return Measure.of(range(len(marks)), marks, bounds=RATE)
