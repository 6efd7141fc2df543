"""Mine what the characters of a book say.

`quotes` finds quotations, `utterances` gathers them with the clues that `english` or `japanese` read from the
narration, and `speakers` deals them to speakers. `plays` reads scripts, which name their speakers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from .english import English
from .japanese import Japanese
from .people import Person, is_stranger
from .plays import read_script
from .quotes import split_brackets, split_quotes
from .speakers import attribute
from .utterances import Language, find_scenes

__all__ = ["Person", "Speech", "is_stranger", "mine_speech"]


@dataclass(frozen=True)
class Speech:
    """Iterating yields (chapter index, [(speaker, text), ...]) for each conversation, in reading order."""

    conversations: list[tuple[int, list[tuple[str, str]]]]
    #: Who is behind each speaker that the book has more than one name for.
    people: dict[str, Person]

    def __iter__(self) -> Iterator[tuple[int, list[tuple[str, str]]]]:
        return iter(self.conversations)


def mine_speech(chapters: Sequence[Sequence[str]], language: str) -> Speech:
    """The conversations of one book.

    Chapters are lists of unwrapped paragraphs, in which "* * *" is a scene break. A conversation has at least two
    turns, and no speaker has two in a row.

    >>> list(mine_speech([['"Tea," said Ann, "or coffee?"', '"Tea, please," Bob said.', '"Good."']], "en"))
    [(0, [('Ann', 'Tea, or coffee?'), ('Bob', 'Tea, please.'), ('Ann', 'Good.')])]
    """
    reader: Language
    if language == "ja":
        book = [split_brackets(chapter) for chapter in chapters]
        reader = Japanese(chain.from_iterable(book))
    else:
        book = list(split_quotes(chapters))
        reader = English(chain.from_iterable(book))
    found = []
    for index, (paragraphs, parts) in enumerate(zip(chapters, book, strict=True)):
        conversations = read_script(paragraphs, reader.space) or (
            turns for scene in find_scenes(parts, reader) for turns in attribute(scene, reader)
        )
        found += [(index, turns) for turns in conversations if len(turns) > 1]
    return Speech(found, reader.people)
