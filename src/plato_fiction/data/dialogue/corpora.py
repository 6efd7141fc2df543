"""Research corpora with a layout of their own."""

import re
from typing import Any

from ...sessions import ASSISTANT, USER
from ..files.decoding import with_newlines
from ..files.tables import BadRow, Rows
from .columns import first_value, present
from .records import Records, adapted
from .rows import pair_of, with_lists
from .transcripts import is_labelled, read_labelled
from .turns import Said

END_OF_UTTERANCE = "__eou__"
#: HH-RLHF and Guanaco have only these two, so any other colon is text. Guanaco runs its turns together.
_CHAT_ROLE = re.compile(r"(?:^|### )(Human|Assistant): ", re.MULTILINE)
#: SAMSum's stand-in for an attachment.
_ATTACHMENT = re.compile(r" ?<file_\w{1,10}>")


def is_daily_dialog(text: Records) -> bool:
    return any(END_OF_UTTERANCE in line for line in text.head)


def read_daily_dialog(text: Records) -> Rows:
    return ((number, _split(line)) for number, line in text.rows if line.strip())


def _split(line: str) -> list[str]:
    return [text for text in line.split(END_OF_UTTERANCE) if text.strip()]


def is_personachat(table: Records) -> bool:
    return table.have("history", "candidates") or table.have("history", "candidates", inside=("utterances",))


def read_personachat(table: Records) -> Rows:
    """The last candidate is the true reply, and the persona is that of whoever gives it."""

    def adapt(row: Any) -> Any:
        row = with_lists(row, table.columns)
        last = (first_value(row, ("utterances",)) or [row])[-1]
        texts = first_value(last, ("history",)) + first_value(last, ("candidates",))[-1:]
        turns = [Said((USER, ASSISTANT)[(len(texts) - at) % 2], text.strip()) for at, text in enumerate(texts)]
        return {**row, "messages": [turn for turn in turns if turn.text.replace(" ", "") != "__SILENCE__"]}

    return adapted(table.rows, adapt)


def has_transcripts(table: Records) -> bool:
    return _transcript_column(table) is not None


def read_transcripts(table: Records) -> Rows:
    column = _transcript_column(table)

    def adapt(row: Any) -> Any:
        cell = row[column]
        turns = _turns_in(cell)
        return (
            {**row, table.columns.turns[0]: turns, column: turns} if turns else BadRow(f"no 'Name: text' in {column!r}")
        )

    return adapted(table.rows, adapt)


def _transcript_column(table: Records) -> str | None:
    example, columns = table.example, table.columns
    if columns.turns_of(example) is not None or (pair_of(example) and not columns.given):
        return None
    # Beside a speaker, a text is one utterance, whatever it quotes.
    texts = () if present(example, columns.speaker) else (*columns.text, "chosen")
    for column in present(example, (*columns.turns, "transcript", "会話", "対話", *texts)):
        cells = [
            row[column][:20_000] for row in table.head if isinstance(row, dict) and isinstance(row.get(column), str)
        ]
        if 2 * sum(map(_is_transcript, cells)) > len(cells):
            return column
    return None


def _is_transcript(cell: str) -> bool:
    return END_OF_UTTERANCE in cell or bool(_CHAT_ROLE.match(cell.lstrip())) or is_labelled(_lines(cell))


def _turns_in(cell: str) -> list[str] | list[Said]:
    if END_OF_UTTERANCE in cell:
        return _split(cell)
    before, *parts = _CHAT_ROLE.split(cell.lstrip())
    return read_labelled(_lines(cell)) if before else list(map(Said, parts[::2], parts[1::2], strict=False))


def _lines(cell: str) -> list[str]:
    return _ATTACHMENT.sub("", with_newlines(cell)).splitlines(keepends=True)
