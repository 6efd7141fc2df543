"""Users' own contexts and quizzes."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..data.dialogue import untokenize
from ..data.documents.from_files import read_input
from ..data.documents.from_text import layout_of
from ..data.documents.kinds import Conversation, Skipped, Stored
from ..data.documents.to_sessions import tidy
from ..data.files import tables
from ..data.files.decoding import decode
from ..data.files.finding import find_inputs
from ..data.options import Options
from ..errors import InputError
from ..sessions import ASSISTANT, SYSTEM, USER, Message, Turn, make_turns, to_messages

logger = logging.getLogger(__name__)

Question = tuple[str, list[str]]

_QUESTION = ("question", "questions", "質問", "問題")
_ANSWER = re.compile("answer|答|正解")


def read_contexts(path: str | Path) -> list[list[Message]]:
    """Contexts from a text file with one a line, or from a dialogue corpus in any format."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if path.is_file() and path.suffix.lower() in ("", ".txt") and not _is_corpus(text := _read_text(path)):
        contexts = [[Message(role=USER, content=line)] for line in map(tidy, text.splitlines()) if line]
    else:
        contexts = list(filter(None, map(_as_context, _conversations(path))))
    if not contexts:
        raise InputError(f"{path} holds no contexts")
    return contexts


def _is_corpus(text: str) -> bool:
    return bool((layout := layout_of(text)) and not layout.like_a_script)


def _read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())[0]
    except InputError:
        raise InputError(f"{path} cannot be read as text; save it as UTF-8") from None


def _conversations(path: Path) -> Iterator[list[Turn]]:
    """A corpus as it stands. Training would drop a single turn or a duplicate, but either is a fine context."""
    for source in find_inputs([path]):
        for work in read_input(source, Options(style="dialogue")):
            match work:
                case Stored():
                    yield work.session["turns"]
                case Conversation(private=True):
                    raise InputError(f"{work.file} is a personal chat, and a report quotes its contexts; use others")
                case Conversation():
                    said = [(speaker, tidied) for speaker, text in work.utterances if (tidied := tidy(text))]
                    texts = untokenize([text for _, text in said])
                    yield make_turns(zip((speaker for speaker, _ in said), texts, strict=True))
                case Skipped(row=None) if path.is_dir():
                    logger.warning("skipped %s: %s", work.file, work.reason)
                case Skipped():
                    raise InputError(f"{work.file}{f', row {work.row}' if work.row else ''}: {work.reason}")


def _as_context(turns: Sequence[Turn]) -> list[Message]:
    """A conversation up to where the model should speak. It takes the part of whoever spoke before last."""
    turns = list(turns)
    while turns and turns[-1]["speaker"] in (ASSISTANT, SYSTEM):
        turns.pop()
    speakers = [speaker for speaker in dict.fromkeys(turn["speaker"] for turn in reversed(turns)) if speaker != SYSTEM]
    replier = ASSISTANT if ASSISTANT in speakers or len(speakers) < 2 else speakers[1]
    messages = to_messages(turns, replier)
    if len(speakers) <= 2:
        for message in messages:
            message.pop("name", None)
    return messages


def read_quiz(path: str | Path) -> list[Question]:
    """Questions from a table with a `question` column. Every column whose name has `answer` in it is accepted."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            suffix = path.suffix.lower() if path.suffix.lower() in tables.SUFFIXES else ".csv"
            rows, _ = tables.read_table(file, suffix, None, frozenset(_QUESTION))
            quiz = [_question(number, row) for number, row in rows]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not quiz:
        raise InputError(f"{path} holds no questions under a header of `question` and `answer`")
    return quiz


def _question(number: int, row: Any) -> Question:
    if isinstance(row, tables.BadRow):
        raise InputError(f"row {number}: {row.reason}")
    question = ""
    answers: list[str] = []
    for column, cell in row.items() if isinstance(row, dict) else ():
        texts = [tidy(str(item)) for item in (cell if isinstance(cell, list) else [cell]) if item is not None]
        if tables.column_key(column) in _QUESTION:
            question = " ".join(texts)
        elif _ANSWER.search(tables.column_key(column)):
            answers += filter(None, texts)
    if not (question and answers):
        raise InputError(f"row {number} needs a question and an answer, in columns named `question` and `answer`")
    return question, answers
