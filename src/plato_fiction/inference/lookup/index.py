"""The sentences of some books with their BM25 index, and the folder that holds both."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import bm25s
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel
from tqdm.auto import tqdm

from ...data.files.finding import Input
from ...data.options import Options
from ...data.pipeline import Conversion
from ...errors import InputError
from ...sessions import part_of
from ...support.files import digest, json_document, read_model, staged
from ...text.search import terms
from ...text.words import count_words, join_text
from .names import find_people
from .passages import Passage

logger = logging.getLogger(__name__)
logging.getLogger("bm25s").setLevel(logging.NOTSET)  # It sets itself to DEBUG, which every root handler would print.

CONTENTS, _SENTENCES = "library.json", "sentences.parquet"
#: A short sentence is joined to the next and a long one is cut, so that a few of them make a passage of even length.
_OPTIONS = Options(min_words=8, max_words=36, max_turns=64)
#: A passage grows by whole sentences until it has this many words.
PASSAGE_WORDS = 42


class _Contents(BaseModel):
    format_version: Literal[1] = 1
    people: dict[str, int]
    #: What was wrong with the books, to be said again whenever the cache stands in for them.
    warnings: list[str]
    #: The digest of each other file.
    files: dict[str, str]


@dataclass(frozen=True)
class Index:
    #: In reading order, with the columns book, chapter, language and text.
    sentences: pa.Table
    bm25: bm25s.BM25
    people: dict[str, int]
    warnings: list[str]

    @classmethod
    def build(cls, inputs: list[Input], encoding: str | None = None) -> Self:
        conversion = Conversion(inputs, replace(_OPTIONS, encoding=encoding))
        rows: dict[str, list] = {"book": [], "chapter": [], "language": [], "text": []}
        vocabulary = {"": 0}
        ids: list[list[int]] = []
        with tqdm(total=len(inputs), desc="Indexing the books", unit="file", disable=None) as bar:
            for session in conversion:
                number = part_of(session["id"]).rpartition("#")[2]
                texts = [turn["text"] for turn in session["turns"]]
                rows["book"] += [session["source"]] * len(texts)
                rows["chapter"] += [int(number) if number.isdecimal() and len(number) < 10 else 1] * len(texts)
                rows["language"] += ["ja" if session["language"] == "ja" else "en"] * len(texts)
                rows["text"] += texts
                ids += [[vocabulary.setdefault(term, len(vocabulary)) for term in terms(text)] or [0] for text in texts]
                bar.update(max(0, min(len(conversion.reports), len(inputs)) - 1 - bar.n))
            bm25 = bm25s.BM25(b=0.3)
            bm25.index((ids, vocabulary), show_progress=False)
            people = find_people(rows["text"])
            bar.update(len(inputs) - bar.n)
        warnings = [warning for report in conversion.reports.values() if (warning := report.warning())]
        return cls(pa.table(rows), bm25, people, warnings)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (contents := read_model(folder / CONTENTS, _Contents)):
            raise InputError(f"{folder} holds no index of books: {CONTENTS} is missing.")
        found = _digests(folder)
        for name in (_SENTENCES, *contents.files):
            if name not in found or found[name] != contents.files.get(name):
                raise InputError(f"{folder / name} is missing or damaged. Index the books again.")
        sentences = pq.read_table(folder / _SENTENCES)
        return cls(sentences, bm25s.BM25.load(folder, allow_pickle=False), contents.people, contents.warnings)

    def save(self, folder: Path) -> None:
        """Write a new folder, or replace one that holds an index and nothing else."""
        if folder.exists():
            old = read_model(folder / CONTENTS, _Contents)
            ours = {CONTENTS, *old.files} if old else set()
            if not folder.is_dir() or any(path.name not in ours for path in folder.iterdir()):
                raise InputError(f"{folder} holds something other than an index of books. Name a new folder.")
        with staged(folder.resolve()) as scratch:
            self.bm25.save(scratch, allow_pickle=False, show_progress=False)
            pq.write_table(self.sentences, scratch / _SENTENCES, compression="zstd")
            contents = _Contents(people=self.people, warnings=self.warnings, files=_digests(scratch))
            (scratch / CONTENTS).write_bytes(json_document(contents.model_dump()))
            shutil.rmtree(folder.resolve(), ignore_errors=True)

    def around(self, span: range, is_free: Callable[[int], bool], size: int = PASSAGE_WORDS) -> range:
        """`span` grown on both sides to `size` words, over the sentences of its chapter that are free."""
        book, chapter, text = (self.sentences[column] for column in ("book", "chapter", "text"))
        start, stop, words = span.start, span.stop, sum(count_words(text[at].as_py()) for at in span)
        place = book[start], chapter[start]
        for at in (at for distance in range(5) for at in (span.stop + distance, span.start - 1 - distance)):
            is_next = at in (start - 1, stop) and 0 <= at < len(text) and is_free(at)
            if words < size and is_next and (book[at], chapter[at]) == place:
                start, stop, words = min(start, at), max(stop, at + 1), words + count_words(text[at].as_py())
        return range(start, stop)

    def passage(self, span: range) -> Passage:
        rows = self.sentences.slice(span.start, len(span)).to_pylist()
        return Passage(rows[0]["book"], rows[0]["chapter"], join_text(row["text"] for row in rows))


def _digests(folder: Path) -> dict[str, str]:
    return {path.name: digest(path) for path in sorted(folder.iterdir()) if path.is_file()}
