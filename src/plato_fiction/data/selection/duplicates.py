"""Finding books and sessions that were seen before, whatever their punctuation, case and spacing."""

import string
from array import array
from dataclasses import dataclass

import xxhash
from rensa import RMinHash

from ...sessions import Session
from ..files.scratch import scratch_database

_PERMUTATIONS, _BAND = 96, 3
#: A book is a duplicate when this share of its clauses is in one earlier book.
_SAME_BOOK = 0.8
_SHORTEST_CLAUSE = 12
_CANDIDATES = 8

_STOPS = b".,;:!?"
_ASCII_MARKS = (string.punctuation + string.whitespace).encode()
_NOT_STOPS = _ASCII_MARKS.translate(None, _STOPS)
_ONE_STOP = bytes.maketrans(_STOPS, b"." * len(_STOPS))
_WIDE_MARKS = {**dict.fromkeys("。、！？…", "."), **dict.fromkeys("“”‘’—–―「」『』\u3000", "")}


def _plain(text: str) -> bytes:
    if not text.isascii():
        for mark, replacement in _WIDE_MARKS.items():  # many times faster than str.translate
            text = text.replace(mark, replacement)
    return text.encode().lower()


def clauses_of(text: str) -> list[bytes]:
    """The letters of each clause, in lower case."""
    return _plain(text).translate(_ONE_STOP, _NOT_STOPS).split(b".")


def _key(data: bytes, seed: int = 0) -> int:
    return xxhash.xxh3_64_intdigest(data, seed) - 2**63  # SQLite's integers are signed


def session_key(session: Session) -> int:
    """Equal for sessions that differ only in punctuation, case, spacing and speakers' names."""
    return _key(_plain("\0".join([turn["text"] for turn in session["turns"]])).translate(None, _ASCII_MARKS))


@dataclass(frozen=True)
class Sketch:
    clauses: int
    minima: bytes

    def bands(self) -> list[int]:
        width = _BAND * len(self.minima) // _PERMUTATIONS
        return [_key(self.minima[at : at + width], at) for at in range(0, len(self.minima), width)]

    def share_in(self, other: Sketch) -> float:
        """An estimate of how much of this book the other one holds."""
        pairs = zip(array("I", self.minima), array("I", other.minima), strict=True)
        jaccard = sum(mine == theirs for mine, theirs in pairs) / _PERMUTATIONS
        return jaccard * (self.clauses + other.clauses) / (1 + jaccard) / self.clauses


def sketch_book(chapters: list[list[str]]) -> Sketch | None:
    """A MinHash of the book's clauses; None if it has too few to judge by."""
    clauses = {
        clause for chapter in chapters for clause in clauses_of(".".join(chapter)) if len(clause) >= _SHORTEST_CLAUSE
    }
    if len(clauses) < 20:
        return None
    minhash = RMinHash(_PERMUTATIONS, 0)
    minhash.update(list(clauses))
    return Sketch(len(clauses), array("I", minhash.digest()).tobytes())


class Seen:
    """What has passed so far. It lives in a temporary file, so memory does not grow with the corpus."""

    def __init__(self) -> None:
        self._db = scratch_database(
            "CREATE TABLE keys (key INTEGER PRIMARY KEY);"
            "CREATE TABLE ids (id TEXT PRIMARY KEY, uses) WITHOUT ROWID;"
            "CREATE TABLE bands (key INTEGER PRIMARY KEY, book);"
            "CREATE TABLE books (name, clauses, minima);"
        )

    def close(self) -> None:
        self._db.close()

    def add_key(self, key: int) -> bool:
        """Remember a session's key, and say whether it is new."""
        return self._db.execute("INSERT OR IGNORE INTO keys VALUES (?)", (key,)).rowcount == 1

    def unique_id(self, identifier: str) -> str:
        """The pieces of a session that was cut share its id, and so may the sessions of two stored files."""
        [(uses,)] = self._db.execute(
            "INSERT INTO ids VALUES (?, 1) ON CONFLICT (id) DO UPDATE SET uses = uses + 1 RETURNING uses", (identifier,)
        )
        return identifier if uses == 1 else self.unique_id(f"{identifier}-{uses}")

    def add_book(self, name: str, sketch: Sketch) -> str | None:
        """Remember a book, unless it repeats an earlier one; in that case, return that one's name."""
        bands = sketch.bands()
        candidates = self._db.execute(
            "SELECT name, clauses, minima FROM bands JOIN books ON books.rowid = book "
            f"WHERE key IN ({','.join('?' * len(bands))}) "
            f"GROUP BY book ORDER BY count(*) DESC, book LIMIT {_CANDIDATES}",
            bands,
        )
        for earlier, *theirs in candidates.fetchall():
            if sketch.share_in(Sketch(*theirs)) >= _SAME_BOOK:
                return earlier
        book = self._db.execute("INSERT INTO books VALUES (?, ?, ?)", (name, sketch.clauses, sketch.minima)).lastrowid
        self._db.executemany("INSERT OR IGNORE INTO bands VALUES (?, ?)", [(band, book) for band in bands])
        return None
