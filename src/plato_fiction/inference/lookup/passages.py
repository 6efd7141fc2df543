"""Passages, and how a model is shown them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...text.words import has_japanese

_ENGLISH = "From the book:\n{passages}\n\nUsing those passages, answer briefly: {message}"
_JAPANESE = "本の一節:\n{passages}\n\nこの一節をもとに、短く答えてください。{message}"


@dataclass(frozen=True)
class Passage:
    """A few sentences of a book. `chapter` counts the parts that the book was cut into at its headings, from 1."""

    book: str
    chapter: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.book}, chapter {self.chapter}"


def with_passages(message: str, passages: Sequence[Passage]) -> str:
    """What a model reads in place of the user's last message. `passages` come best first.

    The best is put nearest to the message, where a small model heeds it most and a short context cuts it last.
    """
    if not passages:
        return message
    layout = _JAPANESE if has_japanese(message) else _ENGLISH
    return layout.format(passages="\n\n".join(passage.text for passage in reversed(passages)), message=message)
