"""Books that can be searched."""

import json
import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import xxhash
from huggingface_hub import constants

from ...data.files.finding import Paths, find_inputs
from ...errors import InputError, check_count
from ...sessions import USER, Message
from ...text.search import relevance, terms
from ...text.words import count_words, has_japanese, join_text
from .index import CONTENTS, Index
from .passages import Passage

logger = logging.getLogger(__name__)

SHORTLIST, PASSAGE_WORDS = 14, 50
_NEARNESS = [1, 0.8, 0.5, 0.4, 0.3, 0.3, 0.2, 0.2]


class Library:
    """Finds passages in two steps: BM25 makes a shortlist, and a reranker reads it."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._lock = threading.Lock()
        self._ranked = lru_cache(maxsize=256)(self._rank)

    @classmethod
    def from_books(cls, books: Paths) -> Self:
        """Index whatever `convert` reads, or open a folder that `save` wrote. The index is cached by content."""
        paths = [books] if isinstance(books, str | os.PathLike) else list(books)
        if saved := [path for path in paths if Path(path, CONTENTS).expanduser().is_file()]:
            if len(paths) > 1:
                raise InputError(f"{saved[0]} is an index of books, and cannot be mixed with others. Name the books.")
            return cls.load(saved[0])
        inputs = find_inputs(paths)
        key = json.dumps([_code_digest(), *((given.name, given.version()) for given in inputs)])
        folder = Path(constants.HF_ASSETS_CACHE, "plato-fiction", "books", xxhash.xxh3_128_hexdigest(key.encode()))
        try:
            index = Index.load(folder)
        except (InputError, OSError):
            index = Index.build(inputs)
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
            span = self._span(start, start)
            yield self._passage(span)
            start = span.stop

    def search(self, question: str, count: int = 3) -> list[Passage]:
        """The passages likeliest to answer a question, best first."""
        check_count("count", count)
        return [passage for _, passage in self._ranked(question[-300:], max(count, SHORTLIST))[:count]]

    def look_up(self, messages: Sequence[Message], persona: str = "") -> list[Passage]:
        """The passages for the last message of a conversation, or none if it is not about the books."""
        if not messages or messages[-1]["role"] != USER:
            return []
        ranked = self._ranked(messages[-1]["content"][-300:], SHORTLIST)
        return [passage for _, passage in ranked[:3]] if ranked and ranked[0][0] > 0 else []

    def _rank(self, question: str, count: int) -> list[tuple[float, Passage]]:
        total = np.zeros(size := len(self._index.sentences), np.float32)
        for term in dict.fromkeys(terms(question)):
            scores = self._index.scores(term)
            places = np.flatnonzero(scores)
            near = np.zeros_like(total)
            for distance, weight in enumerate(_NEARNESS):
                for at in (places - distance, places + distance):
                    np.maximum.at(near, at.clip(0, size - 1), weight * scores[places])
            total += near
        spans: list[range] = []
        while len(spans) < count and total[best := int(total.argmax())] > 0:
            spans.append(span := self._span(best, 0))
            total[span.start : span.stop] = 0
        passages = [self._passage(span) for span in spans]
        if not passages:
            return []
        with self._lock:
            odds = relevance(question, [passage.text for passage in passages], "ja" if has_japanese(question) else "en")
        return sorted(zip(odds.tolist(), passages, strict=True), key=lambda pair: -pair[0])

    def _span(self, centre: int, first: int) -> range:
        table = self._index.sentences
        part = table["book"][centre], table["chapter"][centre]
        start, stop, words = centre, centre + 1, count_words(table["text"][centre].as_py())
        for at in (centre + 1, centre - 1, centre + 2, centre - 2, centre + 3):
            inside = first <= at < len(table) and (table["book"][at], table["chapter"][at]) == part
            if inside and words < PASSAGE_WORDS - 10:
                start, stop, words = min(start, at), max(stop, at + 1), words + count_words(table["text"][at].as_py())
        return range(start, stop)

    def _passage(self, span: range) -> Passage:
        rows = self._index.sentences.slice(span.start, len(span)).to_pylist()
        return Passage(rows[0]["book"], rows[0]["chapter"], join_text(row["text"] for row in rows))


@cache
def _code_digest() -> str:
    """An index is stale once the code that reads or indexes books has changed."""
    root = Path(__file__).parents[2]
    paths = sorted(path for package in ("text", "data", "inference/lookup") for path in (root / package).rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(path.read_bytes() for path in paths))
