"""Books that can be searched."""

import json
import logging
import operator
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Self

import xxhash
from huggingface_hub import constants

from ...data.files.finding import Paths, find_inputs
from ...errors import InputError, check_count
from ...sessions import SYSTEM, USER, Message
from ...text.embeddings import load_reranker
from ...text.search import RERANKERS, relevance
from ...text.words import has_japanese
from .index import CONTENTS, Index
from .passages import Passage
from .queries import LONGEST, Query, Question
from .shortlist import shortlist

logger = logging.getLogger(__name__)

#: How many passages a model is given, and how many the reranker reads. The one for Japanese is twice as deep.
GIVEN, SHORTLIST = 3, {"en": 12, "ja": 6}
#: The reranker reads short passages quickly, but an answer often stands just outside, so a model is given more.
GIVEN_WORDS = 90
#: How many follow-ups in a row may lean on one question.
FOLLOW_UPS = 4


class Library:
    """Finds passages in two steps: BM25 makes a shortlist, and a reranker reads it."""

    def __init__(self, index: Index) -> None:
        self._index = index
        # A reply, its sources and a follow-up all ask for the same ranking.
        self._ranked = lru_cache(maxsize=256)(self._rank)

    @classmethod
    def from_books(cls, books: Paths, *, encoding: str | None = None) -> Self:
        """Index whatever `convert` reads, or open a folder that `save` wrote. The index is cached by content."""
        paths = [books] if isinstance(books, str | os.PathLike) else list(books)
        if saved := [path for path in paths if Path(path, CONTENTS).expanduser().is_file()]:
            if len(paths) > 1:
                raise InputError(f"{saved[0]} is an index of books, and cannot be mixed with others. Name the books.")
            return cls.load(saved[0])
        inputs = find_inputs(paths)
        key = json.dumps([_code_digest(), encoding, *((given.name, given.version()) for given in inputs)])
        folder = Path(constants.HF_ASSETS_CACHE, "plato-fiction", "books", xxhash.xxh3_128_hexdigest(key.encode()))
        try:
            index = Index.load(folder)
        except InputError, OSError:
            index = Index.build(inputs, encoding)
            with suppress(InputError, OSError):  # Without a cache, the next start is only slower.
                index.save(folder)
        for warning in index.warnings:
            logger.warning("%s", warning)
        return cls(index)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        return cls(Index.load(Path(folder).expanduser()))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Keep the index in a folder of its own. It holds the whole text of the books."""
        self._index.save(Path(folder).expanduser())

    def passages(self) -> Iterator[Passage]:
        """The whole text in reading order."""
        start = 0
        while start < len(self._index.sentences):
            span = self._index.around(range(start, start + 1), partial(operator.le, start))
            yield self._index.passage(span)
            start = span.stop

    def search(self, question: str, count: int = GIVEN) -> list[Passage]:
        """The passages likeliest to answer a question, best first, however poor they are."""
        check_count("count", count)
        return self._best(Query(question[-LONGEST:]), count)

    def look_up(self, messages: Sequence[Message], persona: str = "") -> list[Passage]:
        """The passages for the last message of a conversation, or none if it is not about the books.

        `persona` is the system prompt, from which we learn who "you" is.
        """
        turns = [message for message in messages if message["role"] != SYSTEM][-2 * FOLLOW_UPS - 1 :]
        query = self._query(turns, persona) if turns and turns[-1]["role"] == USER else None
        return self._best(query, GIVEN) if query else []

    def load_rerankers(self) -> None:
        """Do now what would hold up the first search, or make it fail."""
        for language in self._index.sentences["language"].unique().to_pylist():
            load_reranker(RERANKERS[language])

    def _query(self, turns: Sequence[Message], persona: str) -> Query | None:
        question = Question(turns[-1]["content"], persona, self._index.people)
        before = max((at for at, turn in enumerate(turns[:-1]) if turn["role"] == USER), default=None)
        if before is not None and question.leans_back() and (earlier := self._query(turns[: before + 1], persona)):
            return question.after(earlier, turns[-2]["content"])
        query, bar = Query(question.text), question.bar()
        return query if bar is not None and any(odds >= bar for odds, _ in self._ranked(query, GIVEN)) else None

    def _best(self, query: Query, count: int) -> list[Passage]:
        spans = [span for _, span in self._ranked(query, max(count, GIVEN))[:count]]
        for place, span in enumerate(spans):
            spans[place] = self._index.around(span, lambda at: not any(at in each for each in spans), GIVEN_WORDS)
        return list(map(self._index.passage, spans))

    def _rank(self, query: Query, count: int) -> list[tuple[float, range]]:
        """At least `count` passages if there are so many, each with the log-odds that it answers."""
        size = SHORTLIST["ja" if has_japanese(query.text) else "en"]
        if not (spans := shortlist(self._index, query.weights(), max(count, size))):
            return []
        language = self._index.sentences["language"][spans[0].start].as_py()
        odds = relevance(query.text, [self._index.passage(span).text for span in spans], language)
        return sorted(zip(odds.tolist(), spans, strict=True), key=lambda pair: -pair[0])


@cache
def _code_digest() -> str:
    """An index is stale once the code that reads or indexes books has changed."""
    root = Path(__file__).parents[2]
    paths = sorted(path for package in ("text", "data", "inference/lookup") for path in (root / package).rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(path.read_bytes() for path in paths))
