"""Mine what the characters of a book say.

`quotes` finds quotations, and `utterances` gathers them with the clues that `english` or `japanese` read from the
narration. `speakers` weighs the clues, and `conversations` keeps what is sure. `plays` reads scripts, which name their
speakers.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .conversations import find_conversations
from .english import English
from .japanese import Japanese
from .people import Person, is_stranger
from .plays import read_script
from .quotes import split_brackets, split_quotes
from .speakers import guess_speakers
from .utterances import Language, find_utterances

__all__ = ["Person", "Speech", "is_stranger", "mine_speech"]


@dataclass(frozen=True)
class Speech:
    """Iterating yields (chapter index, [(speaker, text), ...]) for each conversation, in reading order."""

    conversations: list[tuple[int, list[tuple[str, str]]]]
    #: Who is behind each speaker that has a name.
    people: dict[str, Person]

    def __iter__(self) -> Iterator[tuple[int, list[tuple[str, str]]]]:
        return iter(self.conversations)


def mine_speech(chapters: Sequence[Sequence[str]], language: str, max_words: int = sys.maxsize) -> Speech:
    """The conversations of one book.

    Chapters are lists of unwrapped paragraphs, in which "* * *" is a scene break. A conversation has at least two
    turns. No speaker has two in a row, unless a speech of several paragraphs runs past `max_words`.

    >>> list(mine_speech([['"Tea," said Ann, "or coffee?"', '"Tea, please," Bob said.', '"Good."']], "en"))
    [(0, [('Ann', 'Tea, or coffee?'), ('Bob', 'Tea, please.'), ('Ann', 'Good.')])]
    """
    book = list(map(split_brackets, chapters) if language == "ja" else split_quotes(chapters))
    paragraphs = [parts for chapter in book for parts in chapter]
    reader: Language = Japanese(paragraphs) if language == "ja" else English(paragraphs)
    scripts = [read_script(chapter, reader.space) for chapter in chapters]
    prose = [[] if script else find_utterances(parts, reader) for script, parts in zip(scripts, book, strict=True)]
    conversations = [
        (index, turns)
        for index, guesses in enumerate(guess_speakers(prose, reader))
        for turns in scripts[index] or find_conversations(guesses, reader, max_words)
        if len(turns) > 1
    ]
    speakers = {speaker for _, turns in conversations for speaker, _ in turns}
    return Speech(conversations, {label: person for label, person in reader.people.items() if label in speakers})
