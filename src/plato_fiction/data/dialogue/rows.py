"""The usual tables: a row for each conversation, for each utterance, or for each exchange."""

import ast
import json
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import Any

from ...errors import InputError
from ...sessions import ASSISTANT, SYSTEM, USER, Utterances
from ..files.archives import MB
from ..files.scratch import scratch_database
from ..files.tables import BadRow, Rows
from ..selection.tags import check_tags, row_tags
from .columns import PAIRS, Columns, Names, first_value, listed, present
from .knover import read_knover
from .records import Records
from .turns import Said, is_chat_role, read_turns, text_of

_SURVEYED_ROWS = 1000


def read_usual(table: Records) -> Rows:
    """A row for each conversation, if the table is not that already."""
    example, columns = table.example, table.columns
    pair = pair_of(example)
    has_turns = columns.turns_of(example) is not None
    has_speakers = present(example, (*columns.conversation, *columns.speaker))
    if not has_turns and pair != PAIRS[0] and present(example, columns.text) and has_speakers:
        return gather(table.rows if present(example, columns.conversation) else _one_conversation(table), columns)
    if not has_turns and pair is None:
        raise InputError(
            f"no conversations in its columns ({listed(example)}); name them with --turns-column, or with "
            "--conversation-column, --speaker-column and --text-column"
        )
    return table.rows


def _one_conversation(table: Records) -> Rows:
    """The rows, unless a column that we do not know divides them as conversations would."""
    first = list(islice(table.rows, _SURVEYED_ROWS))
    rows = [row for _, row in first if isinstance(row, dict)]
    for column in (*table.columns.unknown(table.example), *present(table.example, ("id",))):
        runs = [list(run) for value, run in groupby(rows, key=lambda row: row.get(column)) if value not in (None, "")]
        talks = sum(len({str(first_value(row, table.columns.speaker)) for row in run}) > 1 for run in runs)
        if 1 < len(runs) == len({str(run[0][column]) for run in runs}) and 2 * talks > len(runs):
            raise InputError(
                f"of its columns ({listed(table.example)}), {column!r} may tell conversations apart; "
                "name it with --conversation-column, or remove it"
            )
    return chain(first, table.rows)


def pair_of(row: Any) -> Names | None:
    return _pair_among(tuple(row)) if isinstance(row, dict) else None


@lru_cache(maxsize=256)
def _pair_among(columns: Names) -> Names | None:
    return next((pair for pair in PAIRS if len(present(dict.fromkeys(columns), pair)) == 2), None)


def with_lists(row: Any, columns: Columns) -> Any:
    """CSV has no lists, so people store them as JSON, and pandas as Python writes them."""
    for column in present(row, (*columns.turns, "context", "candidates", "personality")):
        if isinstance(cell := row[column], str) and cell.startswith("[") and cell.endswith("]"):
            for parse in (json.loads, ast.literal_eval)[: 1 + (len(cell) < MB)]:
                with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    if isinstance(value := parse(cell), list) and not any(isinstance(item, int) for item in value):
                        row = {**row, column: value}
                    break
    return row


def read_row(row: Any, columns: Columns) -> Utterances:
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
    pair = pair_of(row)
    prompt, reply = (first_value(row, (name,)) for name in pair or ("prompt", "response"))
    if (turns := columns.turns_of(row)) is not None:
        if pair and isinstance(prompt, str) and turns is first_value(row, ("history",)) and _are_exchanges(turns):
            earlier = [Said(*turn) for texts in turns for turn in zip((USER, ASSISTANT), texts, strict=True)]
            return read_turns(earlier, columns) + _exchange(row, pair, prompt, reply)
        speakers = first_value(row, ("speakers", *columns.speaker))
        if isinstance(speakers, list) and len(speakers) == len(turns) and all(isinstance(t, str) for t in turns):
            turns = [list(turn) for turn in zip(speakers, turns, strict=True)]
        said = read_turns(turns, columns)
        texts = [text for _, text in said]
        if reply is None and turns is first_value(row, ("history",)) and _may_hold_reply(row, columns):
            raise InputError(f"a history, but no reply in its columns ({listed(row)}); call the reply 'response'")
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
    return _exchange(row, pair, prompt, reply)


def _are_exchanges(history: list[Any]) -> bool:
    """Alpaca's history has a pair for each earlier prompt and reply, where others have a speaker and a text."""
    pairs = all(isinstance(pair, list | tuple) and [*map(type, pair)] == [str, str] for pair in history)
    return pairs and not (history and all(is_chat_role(first) for first, _ in history))


def _may_hold_reply(row: dict[str, Any], columns: Columns) -> bool:
    others = [*columns.unknown(row), *present(row, (*columns.text, *(reply for _, reply in PAIRS)))]
    texts = [str(row[column]) for column in others if isinstance(row[column], str | list)]
    return any(" " in text or not text.isascii() for text in texts)


def _exchange(row: Any, pair: Names, prompt: Any, reply: Any) -> Utterances:
    detail = first_value(row, ("input", "context")) if pair[0] == "instruction" else None
    return [(USER, f"{text_of(prompt)}\n\n{text_of(detail)}"), (ASSISTANT, text_of(reply))]


def gather(rows: Rows, columns: Columns) -> Rows:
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
