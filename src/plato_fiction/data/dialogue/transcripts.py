"""Conversations in plain text: DailyDialog's line for each, or `Name: text` lines with a blank line between them."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice, pairwise
from typing import Any

from ...errors import InputError
from ..documents.kinds import Conversation
from ..selection.tags import check_tags, header_tags
from .columns import Columns
from .turns import read_turns

END_OF_UTTERANCE = "__eou__"
_NAMED = re.compile(r"\s*(\w[\w .'-]{0,30}?)\s*(?::\s|：)(.*)", re.DOTALL)


def read_transcript(file: str, lines: Iterator[str], encoding: str) -> Iterator[Conversation]:
    head = list(islice(lines, 50))
    check_tags(header_tags(head))
    numbered = enumerate(chain(head, lines), 1)
    speakers = [named[1] for line in head if (named := _NAMED.match(line))]
    if any(END_OF_UTTERANCE in line for line in head):
        talks = _daily_dialog(numbered)
    elif len(set(speakers)) > 1 and len(speakers) >= 0.7 * sum(bool(line.strip()) for line in head):
        talks = _named_lines(numbered, spaced=not any(a.strip() and b.strip() for a, b in pairwise(head)))
    else:
        raise InputError(f"not a dialogue corpus: its lines have no {END_OF_UTTERANCE} and no 'Name: text'")
    for number, turns in talks:
        yield Conversation(file=file, row=number, encoding=encoding, utterances=read_turns(turns, Columns()))


def _daily_dialog(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, list[Any]]]:
    for number, line in lines:
        if line.strip():
            yield number, [text for text in line.split(END_OF_UTTERANCE) if text.strip()]


def _named_lines(lines: Iterator[tuple[int, str]], *, spaced: bool) -> Iterator[tuple[int, list[Any]]]:
    """Where every line is `spaced` from the next, a blank line cannot be what ends a conversation."""
    for filled, group in groupby(lines, key=lambda line: spaced or bool(line[1].strip())):
        block = list(group)
        turns: list[list[str]] = []
        for _, line in block if filled else ():
            if named := _NAMED.match(line):
                turns.append([named[1], named[2]])
            elif turns:
                turns[-1].append(line)
        if filled:
            yield block[0][0], [[speaker, "".join(text)] for speaker, *text in turns]
