"""Telling what a table's rows are: stored sessions, stories or conversations."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, get_args

from ...errors import InputError
from ...sessions import Session, Style
from ..dialogue import Columns, Records, find_layout, read_conversations
from ..dialogue.columns import present
from ..dialogue.rows import with_lists
from ..files.tables import BadRow, Rows, column_key
from ..options import Options
from ..selection.tags import check_tags, row_tags
from .from_text import misplaced
from .kinds import Document, Skipped, Stored, Story

_LOOK_AHEAD = 20
_STORY_COLUMNS = ("text", "story", "content", "body", "book", "novel", "document", "fulltext", "completion", "本文")


def column_names(options: Options) -> frozenset[str]:
    """Every column name that means something."""
    return frozenset([*_STORY_COLUMNS, *Columns.of(options).names()])


def read_rows(file: str, rows: Rows, encoding: str, options: Options) -> Iterator[Document]:
    """The fullest of the first rows decides what the table is."""
    head = list(islice(rows, _LOOK_AHEAD))
    good = [row for _, row in head if not isinstance(row, BadRow)]
    if not good:
        raise InputError(f"row {head[0][0]}: {head[0][1].reason}" if head else "no rows")
    columns = Columns.of(options)
    table = Records([with_lists(row, columns) for row in good], chain(head, rows), columns)
    if options.style == "dialogue" and not _is_session(table.example):
        documents = read_conversations(file, table, find_layout(table, of_lines=False))
    else:
        column = None if _is_session(table.example) else _story_column(table, options)
        documents = (_read_row(file, number, row, column) for number, row in table.rows)
    for document in documents:
        document.encoding = encoding
        yield document


def _is_session(row: Any) -> bool:
    return isinstance(row, dict) and row.keys() >= Session.__required_keys__


def _story_column(table: Records, options: Options) -> str:
    if isinstance(row := table.example, str):
        return "text"
    layout = find_layout(table, of_lines=False)
    if layout and layout.like_a_script and present(row, _STORY_COLUMNS):
        layout = None
    if not options.text_column and (layout or table.columns.fit(row)):
        raise misplaced(layout)
    names = {column_key(name): name for name in row} if isinstance(row, dict) else {}
    for wanted in [column_key(options.text_column)] if options.text_column else _STORY_COLUMNS:
        if wanted in names:
            return names[wanted]
    found = ", ".join(map(str, names.values()))[:200] or "none"
    raise InputError(f"no {options.text_column or 'text'!r} column (it has: {found}); name one with --text-column")


def _read_row(file: str, number: int, row: Any, column: str | None) -> Document:
    try:
        if isinstance(row, BadRow):
            raise InputError(row.reason)
        if column is None:
            session = _session(row)
            return Stored(file=file, row=number, session=session, size=sum(len(t["text"]) for t in session["turns"]))
        check_tags(row_tags(row))
        text = row.get(column) if isinstance(row, dict) else row
        if isinstance(text, list) and all(isinstance(paragraph, str) for paragraph in text):
            text = "\n\n".join(text)
        if not isinstance(text, str):
            raise InputError(f"no text in {column!r}")
        return Story(file=file, row=number, text=text, size=len(text))
    except InputError as error:
        return Skipped(file=file, row=number, reason=str(error))


def _session(row: Any) -> Session:
    match row:
        case {"id": str(), "source": str(), "style": style, "language": str(), "turns": [_, *_] as turns} if (
            style in get_args(Style) and all(map(_is_turn, turns))
        ):
            metadata = _mapping(row.get("metadata"))
            check_tags(row_tags({**row, "metadata": metadata}))
            session: Any = {name: row[name] for name in ("id", "source", "style", "language")}
            session["turns"] = [{name: turn[name] for name in ("speaker", "role", "text")} for turn in turns]
            if notes := {name: _as_text(value) for name, value in metadata.items() if value is not None}:
                session["metadata"] = notes
            return session
    raise InputError("not a session, as the other rows are")


def _mapping(metadata: Any) -> dict[str, Any]:
    """Parquet gives a mapping as JSON, or as a list of pairs."""
    with suppress(TypeError, ValueError, RecursionError):
        pairs = json.loads(metadata) if isinstance(metadata, str) else metadata
        return {str(name): value for name, value in dict(pairs).items()}
    return {"metadata": metadata or None}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _is_turn(turn: Any) -> bool:
    match turn:
        case {"speaker": str(), "role": int(role), "text": str()}:
            return not isinstance(role, bool) and 0 <= role < 2**31
    return False
