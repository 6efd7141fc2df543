"""Questions on the plot, each with its answer in a few words of the passage that it was written from."""

import random
import re
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import xxhash

from ..inference import Library, Passage
from ..text.words import bare_words, count_words
from .notebook import Notebook
from .prompts import Prompts
from .shelf import Shelf
from .teachers import Teacher

#: One passage in this many is kept for quizzes, and no lesson asks about it.
HELD_OUT = 5
PASSAGE_WORDS, ANSWER_WORDS = range(25, 80), range(1, 7)
_TOKENS, _ROUND, _MOST_TRIES = {"en": 32, "ja": 56}, 48, 4


class Fact(NamedTuple):
    question: str
    answer: str
    passage: Passage


def write_facts(
    teacher: Teacher, library: Library, shelf: Shelf, count: int, *, held_out: bool, seed: int
) -> list[Fact]:
    """Up to `count`, from passages that name someone: a question about "he" has no answer outside its page."""
    passages = [
        passage
        for passage in library.passages()
        if (xxhash.xxh3_64_intdigest(passage.text.encode()) % HELD_OUT == 0) == held_out
    ]
    random.Random(seed).shuffle(passages)
    usable = (each for each in passages if count_words(each.text) in PASSAGE_WORDS and shelf.names_in(each.text))
    return list(
        islice(_facts(teacher, islice(usable, _MOST_TRIES * count), shelf, min(_ROUND, 2 * count), seed), count)
    )


def holds(text: str, answer: str) -> bool:
    return "".join(bare_words(answer)) in "".join(bare_words(text))


def _facts(teacher: Teacher, passages: Iterator[Passage], shelf: Shelf, size: int, seed: int) -> Iterator[Fact]:
    prompts = Prompts(shelf.language)
    out_of_part = re.compile(prompts.words["out_of_part"]).search
    openings = cycle(prompts.words["question_words"])
    while batch := list(islice(passages, size)):
        requests = [prompts.question(passage.text, next(openings)) for passage in batch]
        drafts = Notebook().ask(teacher, requests, max_tokens=_TOKENS[shelf.language], temperature=0.3, seed=seed)
        for passage, draft in zip(batch, drafts, strict=True):
            question, _, answer = (part.strip() for part in draft.text.partition(prompts.words["answer_mark"]))
            answer = answer.strip('.。"“”「」')
            # The round trip: the passage must bear the answer out, and the question must not give it away.
            is_sound = holds(passage.text, answer) and not holds(question, answer) and shelf.names_in(question)
            if draft.finished and is_sound and not out_of_part(question) and count_words(answer) in ANSWER_WORDS:
                yield Fact(question, answer, passage)
