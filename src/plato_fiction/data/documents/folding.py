"""Making one conversation of the rows that each hold a part of it, wherever they stand.

Many corpora have a row for each reply, with all the turns before it (a prefix) or the last few (a window). A row is
known by its `path`, a hash for each turn, so both cases are searches for a path that starts a certain way.
"""

import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

import xxhash

from ...sessions import ASSISTANT, Utterances, split_prompt
from ..files.scratch import scratch_database
from .kinds import Conversation, Document, Folded
from .to_sessions import tidy

# Windows are linked into chains by `next`. Each end of a chain knows its `far_end`, so that none closes into a ring.
_SCHEMA = """
    CREATE TABLE documents (document);
    CREATE TABLE rows (id INTEGER PRIMARY KEY, path, backwards, least_overlap, far_end, next, overlap, folded);
    CREATE INDEX starts ON rows (path);
    CREATE INDEX open_ends ON rows (backwards) WHERE next IS NULL;
"""
_ENDING = "SELECT id, backwards, far_end FROM rows WHERE next IS NULL AND backwards BETWEEN ? AND ? ORDER BY backwards"
_HASH = 8
#: Added to a path, this sorts after every path that starts with that one.
_LAST = b"\xff" * _HASH
#: One shared turn of fewer bytes, such as "Thank you.", does not show that two rows belong together.
_TELLING = 30


def fold_rows(documents: Iterator[Document], reach: int | None = None) -> Iterator[Document]:
    """Yield the documents in order, with `Folded` for each row that has become part of another.

    Rows wait on disk until all have been read, or `reach` of them.
    """
    for first in documents:
        if not isinstance(first, Conversation):
            yield first
            continue
        with closing(scratch_database(_SCHEMA)) as db:
            for document in islice(chain([first], documents), reach):
                _store(db, document)
            db.execute(
                "UPDATE rows SET folded = TRUE, next = 0 WHERE path = "
                "(SELECT substr(path, 1, length(rows.path)) FROM rows AS longer "
                "WHERE longer.path > rows.path ORDER BY longer.path LIMIT 1)"
            )
            for row in db.execute("SELECT id, path, least_overlap FROM rows WHERE folded IS NULL ORDER BY id"):
                _link_window(db, *row)
            yield from _read_back(db)


def _parts(conversation: Conversation) -> tuple[Utterances, Utterances]:
    return split_prompt([(speaker, tidied) for speaker, text in conversation.utterances if (tidied := tidy(text))])


def _store(db: sqlite3.Connection, document: Document) -> None:
    row = db.execute("INSERT INTO documents VALUES (?)", (pickle.dumps(document),)).lastrowid
    prompt, said = _parts(document) if isinstance(document, Conversation) else ([], [])
    if said:
        # Names are left out, as each window deals them anew. But an assistant's reply must stay one.
        seed = xxhash.xxh3_64_intdigest(repr(prompt).encode())
        path = [xxhash.xxh3_64_digest(text.encode(), seed ^ (speaker == ASSISTANT)) for speaker, text in said]
        db.execute(
            "INSERT INTO rows (id, far_end, path, backwards, least_overlap) VALUES (?, ?, ?, ?, ?)",
            (row, row, b"".join(path), b"".join(path[::-1]), 1 if len(said[0][1].encode()) >= _TELLING else 2),
        )


def _link_window(db: sqlite3.Connection, row: int, path: bytes, least_overlap: int) -> None:
    """Put a row after the one that it carries on by a turn or two, if there is no doubt which that is."""
    turns = [path[at : at + _HASH] for at in range(0, len(path), _HASH)]
    for overlap in (len(turns) - 1, len(turns) - 2):
        ending = b"".join(reversed(turns[:overlap]))
        if overlap < least_overlap or not (found := db.execute(_ENDING, (ending, ending + _LAST)).fetchone()):
            continue
        before, backwards, head = found
        rival = db.execute(_ENDING, (backwards + b"\0", ending + _LAST)).fetchone()
        if not rival and head != row:
            [(tail,)] = db.execute("UPDATE rows SET folded = TRUE WHERE id = ? RETURNING far_end", (row,))
            db.execute("UPDATE rows SET next = ?, overlap = ? WHERE id = ?", (row, overlap, before))
            db.executemany("UPDATE rows SET far_end = ? WHERE id = ?", [(head, tail), (tail, head)])
        return


def _read_back(db: sqlite3.Connection) -> Iterator[Document]:
    rows = "SELECT document, folded, next, overlap FROM documents LEFT JOIN rows ON id = documents.rowid"
    for stored, folded, following, overlap in db.execute(f"{rows} ORDER BY documents.rowid"):
        document = pickle.loads(stored)
        if following and not folded:
            prompt, said = _parts(document)
            while following:
                shared = said[-overlap:]
                [(stored, _, following, overlap)] = db.execute(f"{rows} WHERE id = ?", (following,))
                said += _carried_on(shared, _parts(pickle.loads(stored))[1])
            document = replace(document, utterances=prompt + said)
        yield Folded(file=document.file, row=document.row, encoding=document.encoding) if folded else document


def _carried_on(shared: Utterances, window: Utterances) -> Iterator[tuple[str, str]]:
    """What a window adds to its `shared` turns, with its speakers called as those turns call them."""
    names = {theirs: ours for (theirs, _), (ours, _) in zip(window, shared, strict=False)}
    taken = {ours: theirs for theirs, ours in names.items()}
    for speaker, text in window[len(shared) :]:
        newcomer = speaker
        while speaker not in names and newcomer in taken:
            newcomer = taken[newcomer]
        yield names.get(speaker, newcomer), text
