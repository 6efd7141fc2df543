"""Conversations in tables: a row for each conversation, for each utterance, or for each exchange."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from typing import Any

from ...errors import InputError
from ...sessions import ASSISTANT, SYSTEM, USER, Utterances
from ..documents.kinds import Conversation, Document, Skipped
from ..files.scratch import scratch_database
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
    pair = _pair(example)
    has_turns = columns.turns_of(example) is not None
    has_speakers = present(example, (*columns.conversation, *columns.speaker))
    if not has_turns and pair != PAIRS[0] and present(example, columns.text) and has_speakers:
        rows = _gather(rows, columns)
    elif not has_turns and pair is None:
        found = ", ".join(map(str, example))[:200] if isinstance(example, dict) else "none"
        raise InputError(
            f"no conversations in its columns ({found}); name them with --turns-column, or with "
            "--conversation-column, --speaker-column and --text-column"
        )
    for number, row in rows:
        try:
            yield Conversation(file=file, row=number, utterances=_utterances(_with_lists(row, columns), columns))
        except InputError as error:
            yield Skipped(file=file, row=number, reason=str(error))


def _pair(row: Any) -> Names | None:
    return next((pair for pair in PAIRS if len(present(row, pair)) == 2), None)


def _with_lists(row: Any, columns: Columns) -> Any:
    """CSV has no lists, so people store them as JSON."""
    for column in present(row, (*columns.turns, "context")):
        if isinstance(row[column], str) and row[column].startswith(('[{"', '["')):
            with suppress(ValueError, RecursionError):
                return {**row, column: json.loads(row[column])}
    return row


def _utterances(row: Any, columns: Columns) -> Utterances:
    if isinstance(row, BadRow):
        raise InputError(row.reason)
    check_tags(row_tags(row))
    said = _said(row, columns)
    # A table with a row for each utterance repeats its prompt, and some rows have theirs among the turns too.
    parts = row if isinstance(row, list) else [row]
    prompts = [(SYSTEM, _prompt(part[column])) for part in parts for column in present(part, columns.system)]
    return [prompt for prompt in dict.fromkeys(prompts) if prompt not in said[:2]] + said


def _prompt(value: Any) -> str:
    if isinstance(value, dict):
        value = first_value(value, ("content", "text", "parts"))
    return text_of(value) if isinstance(value, str | list) else ""


def _said(row: Any, columns: Columns) -> Utterances:
    pair = _pair(row)
    prompt, reply = (first_value(row, (name,)) for name in pair or ("prompt", "response"))
    if (turns := columns.turns_of(row)) is not None:
        speakers = first_value(row, ("speakers", *columns.speaker))
        if isinstance(speakers, list) and len(speakers) == len(turns) and all(isinstance(t, str) for t in turns):
            turns = [list(turn) for turn in zip(speakers, turns, strict=True)]
        said = read_turns(turns, columns)
        texts = [text for _, text in said]
        if not isinstance(reply, str) or texts[-1:] == [reply]:
            return said
        # The turns are only the history.
        asked = [[USER, prompt]] if isinstance(prompt, str) and prompt not in texts else []
        return read_turns([*turns, *asked, reply], columns)
    if pair is None:
        raise InputError("no list of turns")
    if pair == PAIRS[0]:
        return read_knover(prompt, reply)
    if isinstance(prompt, list):
        return read_turns([*prompt, *(reply if isinstance(reply, list) else [reply])], columns)
    detail = first_value(row, ("input", "context")) if pair[0] == "instruction" else None
    return [(USER, f"{text_of(prompt)}\n\n{text_of(detail)}"), (ASSISTANT, text_of(reply))]


def _gather(rows: Rows, columns: Columns) -> Rows:
    """Group a row per utterance into conversations. The rows may be in any order, so they are sorted on disk."""
    with closing(scratch_database("CREATE TABLE turns (conversation, place, number, row)")) as db:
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
