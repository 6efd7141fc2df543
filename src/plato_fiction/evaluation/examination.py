"""The quiz on the books as `evaluate` sets it: the same questions and the same index for every model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..errors import InputError
from .book_quiz import quiz_on_books
from .estimates import Estimate
from .probe_files import Question, read_quiz
from .runs import Run

if TYPE_CHECKING:
    from ..inference import Library

#: What is shown of `BookQuiz.estimates`.
LABELS = {"from_memory": "Books, from memory", "with_lookup": "Books, with lookup"}


@dataclass(frozen=True)
class Examination:
    quiz: list[Question]
    library: Library

    @classmethod
    def prepare(cls, quiz: str | Path, fiction: Sequence[str | Path], run: Run | None) -> Self:
        from ..inference import Library
        from ..synthesis.quiz import write_quiz

        if not (books := list(map(str, fiction)) or (run.fiction if run else [])):
            raise InputError("a quiz on the books needs the books; give --fiction")
        given = None if quiz == "teacher" else read_quiz(quiz)
        library = Library.from_books(books)
        return cls(given or write_quiz(books, library), library)

    def sit(self, model: str, system: str | None) -> dict[str, Estimate]:
        from ..inference import Chatbot

        return quiz_on_books(Chatbot.from_pretrained(model, books=self.library), self.quiz, system=system).estimates()
