"""Questions on the plot, each with its answer in a few words of the passage that it was written from."""

import random
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import cycle, islice
from typing import NamedTuple

import xxhash

from ..inference import Library, Passage
from ..text.search import terms
from ..text.words import bare_words, count_words, word_pattern
from .notebook import Notebook
from .prompts import Prompts, wording
from .shelf import Shelf
from .teachers import Teacher

#: One passage in this many is kept for quizzes, and no lesson asks about it.
HELD_OUT = 5
PASSAGE_WORDS, ANSWER_WORDS = range(25, 80), range(1, 9)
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
    # A teacher cannot tell who "I" is, and asks about "the narrator".
    passages.sort(key=lambda passage: bool(re.search(wording(shelf.language)["first_person"], passage.text)))
    usable = (each for each in passages if count_words(each.text) in PASSAGE_WORDS and shelf.names_in(each.text))
    facts = _facts(teacher, islice(usable, _MOST_TRIES * count), shelf, min(_ROUND, 2 * count), seed)
    # A lesson shows its passages, but a question in a quiz must stand alone.
    return list(islice((fact for fact in facts if not held_out or shelf.names_in(fact.question)), count))


def holds(text: str, answer: str) -> bool:
    return "".join(bare_words(answer)) in "".join(bare_words(text))


def borne_out(answer: str, question: str, passage: str) -> str:
    """The part of an answer that the passage has word for word, if that is most of what it adds to the question.

    >>> borne_out("Ada hid it in a cracked teapot.", "Where did Ada hide it?", "It lay in a cracked teapot all year.")
    'in a cracked teapot'
    >>> borne_out("in a cracked old jam jar", "Where did Ada hide it?", "It lay in a cracked teapot all year.")
    ''
    """
    words = list(word_pattern(answer).finditer(answer))
    said, source = [word[0].casefold() for word in words], word_pattern(passage).findall(passage.casefold())
    start, _, size = SequenceMatcher(None, said, source, autojunk=False).find_longest_match()
    part = answer[words[start].start() : words[start + size - 1].end()] if size else ""
    added = set(terms(answer)) - set(terms(question))
    return part if 2 * len(added & set(terms(part))) > len(added) else ""


def _facts(teacher: Teacher, passages: Iterator[Passage], shelf: Shelf, size: int, seed: int) -> Iterator[Fact]:
    prompts = Prompts(shelf.language)
    out_of_part = re.compile(prompts.words["out_of_part"]).search
    openings = cycle(prompts.words["question_words"])
    while batch := list(islice(passages, size)):
        requests = [prompts.question(passage.text, next(openings)) for passage in batch]
        drafts = Notebook().ask(teacher, requests, max_tokens=_TOKENS[shelf.language], temperature=0.3, seed=seed)
        for passage, draft in zip(batch, drafts, strict=True):
            question, _, answer = (part.strip() for part in draft.text.partition(prompts.words["answer_mark"]))
            answer = borne_out(answer, question, passage.text)
            if draft.finished and not out_of_part(question) and count_words(answer) in ANSWER_WORDS:
                yield Fact(question, answer, passage)
