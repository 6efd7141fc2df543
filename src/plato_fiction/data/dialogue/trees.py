"""Reply trees, as in OpenAssistant and forums: rows that name the message they answer, or hold their `replies`."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from typing import Any

from ..files.scratch import scratch_database
from ..files.tables import BadRow, Rows
from .columns import first_value, present
from .records import Records

_ID = ("messageid", "commentid", "utteranceid", "tweetid", "postid", "id")
_PARENT = ("parentid", "parentmessageid", "parent")
#: A flat chat has these too, on the few messages that quote another.
_QUOTED = ("replyto", "replytoid", "inreplyto", "inreplytoid", "inresponsetotweetid")
_REPLIES = ("replies", "children")
#: A side branch repeats at most this many of the turns that lead to it, so that the output grows linearly.
_CONTEXT = 12
_SCHEMA = """
    CREATE TABLE messages (number, id, parent, rank, row);
    CREATE TABLE seen (message INTEGER PRIMARY KEY);
    CREATE INDEX ids ON messages (id);
    CREATE INDEX replies ON messages (parent, rank);
"""
_ROOTS = "SELECT rowid, number FROM messages AS own WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = own.parent)"


def are_trees(table: Records) -> bool:
    if any(present(_root(row), _REPLIES) and present(_root(row), table.columns.text) for row in table.head):
        return True
    quoting = sum(bool(_key(first_value(row, _QUOTED))) for row in table.head)
    linked = present(table.example, _PARENT) or 2 * quoting >= len(table.head)
    return bool(linked and present(table.example, _ID) and present(table.example, table.columns.text))


def read_trees(table: Records) -> Rows:
    """A conversation for each branch, the best ranked first. The rows may be in any order, so they wait on disk."""
    with closing(scratch_database(_SCHEMA)) as db:
        for number, row in table.rows:
            if not isinstance(row, dict):
                yield number, row if isinstance(row, BadRow) else BadRow("not a message")
                continue
            for own, parent, message in _messages(number, row, table):
                rank = _key(first_value(message, ("rank",)))
                place = int(rank) if rank.isdecimal() and len(rank) < 9 else 10**9
                values = (number, own, parent, place, json.dumps(message, default=str))
                db.execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", values)
        for root, number in db.execute(f"{_ROOTS} ORDER BY rowid"):
            yield from _branches(db, root, number)
        for (number,) in db.execute("SELECT number FROM messages WHERE rowid NOT IN seen"):
            yield number, BadRow("deleted, or a reply to a deleted message or to itself")


def _root(row: Any) -> Any:
    return prompt if isinstance(prompt := first_value(row, ("prompt",)), dict) else row


def _key(value: Any) -> str:
    """An id without what Reddit puts before it and pandas after it."""
    return re.sub(r"^t[13]_|\.0$|^(?:None|null|NULL|nan|NaN)$", "", str(value).strip())


def _messages(number: int, row: dict[str, Any], table: Records) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    """A row's message and those nested in it, each after its own key and its parent's."""
    scope = first_value(row, table.columns.conversation)  # ids may start again in each conversation
    own, parent = (_key(first_value(row, names)) for names in (_ID, _PARENT + _QUOTED))
    waiting = [(ascii((scope, own or number)), ascii((scope, parent)) if parent not in ("", own) else None, _root(row))]
    serial = count()
    while waiting:
        key, above, message = waiting.pop()
        replies = first_value(message, _REPLIES)
        yield key, above, {name: value for name, value in message.items() if name not in _REPLIES}
        for reply in reversed(replies) if isinstance(replies, list) else ():
            if isinstance(reply, dict):
                waiting.append((f"{number}.{next(serial)}", key, reply))


def _branches(db: sqlite3.Connection, root: int, first_row: int) -> Rows:
    waiting, path, start = [(root, 0)], list[Any](), 0
    while waiting:
        rowid, depth = waiting.pop()
        [(key, row)] = db.execute("SELECT id, row FROM messages WHERE rowid = ?", (rowid,))
        if str((message := json.loads(row)).get("deleted")).lower() == "true":
            continue
        if depth < len(path):
            yield first_row, path[start:]
            del path[depth:]
            start = max(0, depth - _CONTEXT)
        path.append(message)
        db.execute("INSERT INTO seen VALUES (?)", (rowid,))
        # Of messages that share an id, only the first has the replies, so that none is read twice.
        if db.execute("SELECT min(rowid) FROM messages WHERE id = ?", (key,)).fetchone() == (rowid,):
            replies = db.execute("SELECT rowid FROM messages WHERE parent = ? ORDER BY rank DESC, rowid DESC", (key,))
            waiting += [(reply, depth + 1) for (reply,) in replies]
    if path:
        yield first_row, path[start:]
