"""Conversations in tables: a row for each conversation, for each utterance, or for each exchange."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from typing import Any

from ...errors import InputError
from ...sessions import ASSISTANT, SYSTEM, USER, Utterances
from ..documents.kinds import Conversation, Document, Skipped
from ..files.tables import BadRow, Rows, column_key
from ..selection.tags import check_tags, row_tags
from .columns import PAIRS, Columns, Names, first_value, present
from .knover import read_knover
from .turns import read_turns, text_of


def read_conversations(file: str, example: Any, rows: Rows, columns: Columns) -> Iterator[Document]:
    """Read rows that are all shaped like the `example`."""
    example = _with_lists(example, columns)
    turns = columns.turns_of(example) or []
    for name in columns.given:
        if not any(present(row, (column_key(name),)) for row in (example, *turns)):
            raise InputError(f"no column is called {name!r}")
    pair = next((pair for pair in PAIRS if len(present(example, pair)) == 2), None)
    if columns.turns_of(example) is not None:
        pair = None
    elif pair == PAIRS[0]:
        rows = read_knover(rows)
    elif present(example, columns.text) and (
        present(example, columns.conversation) or present(example, columns.speaker)
    ):
        rows, pair = _gather(rows, columns), None
    elif pair is None:
        found = ", ".join(map(str, example))[:200] if isinstance(example, dict) else "none"
        raise InputError(
            f"no conversations in its columns ({found}); name them with --turns-column, or with "
            "--conversation-column, --speaker-column and --text-column"
        )
    for number, row in rows:
        try:
            utterances = _utterances(_with_lists(row, columns), columns, pair)
            yield Conversation(file=file, row=number, utterances=utterances, size=sum(len(u[1]) for u in utterances))
        except InputError as error:
            yield Skipped(file=file, row=number, reason=str(error))


def _with_lists(row: Any, columns: Columns) -> Any:
    """CSV has no lists, so people store them as JSON."""
    for column in present(row, columns.turns):
        if isinstance(row[column], str) and row[column].startswith(('[{"', '["')):
            with suppress(ValueError, RecursionError):
                return {**row, column: json.loads(row[column])}
    return row


def _utterances(row: Any, columns: Columns, pair: Names | None) -> Utterances:
    if isinstance(row, BadRow):
        raise InputError(row.reason)
    check_tags(row_tags(row))
    system = [(SYSTEM, text_of(prompt))] if isinstance(prompt := first_value(row, columns.system), str | list) else []
    if (turns := columns.turns_of(row)) is not None:
        if all(isinstance(turn, str) for turn in turns):
            speakers, reply = first_value(row, ("speakers", *columns.speaker)), first_value(row, ("response",))
            if isinstance(speakers, list) and len(speakers) == len(turns):
                turns = [list(turn) for turn in zip(speakers, turns, strict=True)]
            elif isinstance(reply, str):
                turns = [*turns, reply]
        return system + read_turns(turns, columns)
    if pair is None or not isinstance(row, dict):
        raise InputError("no list of turns")
    prompt, reply = (first_value(row, (name,)) for name in pair)
    if isinstance(prompt, list):
        return system + read_turns([*prompt, *(reply if isinstance(reply, list) else [reply])], columns)
    detail = first_value(row, ("input", "context")) if pair[0] == "instruction" else None
    return [*system, (USER, f"{text_of(prompt)}\n\n{text_of(detail)}"), (ASSISTANT, text_of(reply))]


def _gather(rows: Rows, columns: Columns) -> Rows:
    """Group a row per utterance into conversations. The rows may be in any order, so they are sorted on disk."""
    with closing(sqlite3.connect("", check_same_thread=False)) as db:
        db.execute("CREATE TABLE turns (conversation, place, number, row)")
        conversation = None
        for number, row in rows:
            if not isinstance(row, dict):
                yield number, row if isinstance(row, BadRow) else BadRow("not an utterance")
                continue
            # Spreadsheets often give the id on a conversation's first row only.
            named = first_value(row, columns.conversation)
            conversation = conversation if named is None else ascii(str(named).strip())
            place = str(first_value(row, columns.order))
            place_number = int(place) if place.isdecimal() and len(place) < 18 else None
            db.execute(
                "INSERT INTO turns VALUES (?, ?, ?, ?)",
                (conversation, place_number, number, json.dumps(row, default=str)),
            )
        ordered = db.execute(
            "SELECT min(number) OVER talk AS start, row FROM turns WINDOW talk AS (PARTITION BY conversation) "
            "ORDER BY start, CASE WHEN conversation IS NOT NULL AND count(place) OVER talk = count(*) OVER talk "
            "THEN place END, number"
        )
        for number, group in groupby(ordered, key=lambda found: found[0]):
            yield number, [json.loads(row) for _, row in group]
