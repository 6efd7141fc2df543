"""Writing sessions to a JSONL or Parquet file."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any, Literal

from ...errors import InputError
from ...sessions import ASSISTANT, SYSTEM, USER, Message, Session, to_messages
from ...support.files import staged, write_rows
from ..files.finding import Input
from ..pipeline import Conversion, gives_metadata

Format = Literal["sessions", "messages"]


def export(conversion: Conversion, out: Path, *, format: Format = "sessions", overwrite: bool = False) -> None:
    check_output(out, conversion.inputs, overwrite)
    metadata = out.suffix.lower() == ".parquet" and gives_metadata(conversion.inputs, conversion.options)
    write_output(conversion, out, format=format, metadata=metadata, overwrite=overwrite)


def check_output(out: Path, inputs: list[Input], overwrite: bool) -> None:
    if out.suffix.lower() not in (".jsonl", ".parquet"):
        raise InputError(f"{out}: the output's name must end in .jsonl or .parquet")
    if out.is_dir():
        raise InputError(f"{out} is a folder")
    if out.exists() and any(Path(given.location).resolve() == out.resolve() for given in inputs):
        raise InputError(f"{out} is also an input; write the output somewhere else")
    _check_free(out, overwrite)


def write_output(
    sessions: Iterable[Session], out: Path, *, format: Format = "sessions", metadata: bool, overwrite: bool
) -> None:
    """`out` appears whole or not at all. Parquet has to know ahead whether there is `metadata`."""
    rows = _message_rows(sessions) if format == "messages" else sessions
    try:
        with staged(out) as scratch:
            if out.suffix.lower() == ".parquet":
                _write_parquet(rows, scratch, format, metadata=metadata)
            else:
                write_rows(scratch, rows)
            _check_free(out, overwrite)  # another job may have finished first
    except OSError as error:
        raise OSError(f"cannot write {out}: {error.strerror or error}") from error


def _check_free(out: Path, overwrite: bool) -> None:
    if out.exists() and not overwrite:
        raise InputError(f"{out} already exists; add --overwrite to replace it")


def _write_parquet(rows: Iterable[Mapping[str, Any]], path: Path, format: Format, *, metadata: bool) -> None:
    import pyarrow.parquet as pq

    from .arrow import MESSAGES, SESSIONS, to_tables, with_metadata

    schema = MESSAGES if format == "messages" else SESSIONS
    schema = with_metadata(schema) if metadata else schema
    with pq.ParquetWriter(path, schema) as writer:
        for table in to_tables(rows, schema):
            writer.write_table(table)


def _message_rows(sessions: Iterable[Session]) -> Iterator[dict[str, Any]]:
    for session in sessions:
        yield {**{key: value for key, value in session.items() if key != "turns"}, "messages": _messages(session)}


def _messages(session: Session) -> list[Message]:
    """The assistant is the one so named, or else whoever answers first. A lone narrator's turns are dealt to both."""
    turns = session["turns"]
    speakers = list(dict.fromkeys(turn["speaker"] for turn in turns if turn["speaker"] != SYSTEM))
    if ASSISTANT in speakers or not speakers:
        return to_messages(turns, ASSISTANT)
    if len(speakers) == 1:
        chat_roles = cycle([USER, ASSISTANT])
        turns = [turn if turn["speaker"] == SYSTEM else {**turn, "speaker": next(chat_roles)} for turn in turns]
        return to_messages(turns, ASSISTANT)
    if len(speakers) == 2:  # names are only needed to tell several users apart
        names = {speakers[0]: USER, speakers[1]: ASSISTANT, SYSTEM: SYSTEM}
        return to_messages([{**turn, "speaker": names[turn["speaker"]]} for turn in turns], ASSISTANT)
    return to_messages(turns, speakers[1])
