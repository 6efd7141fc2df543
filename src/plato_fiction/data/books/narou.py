"""The text that Narou and Kakuyomu give for download, where the author's notes stand around each episode."""

import re
from itertools import takewhile

from .headings import heading_title

#: Today's downloads label each field.
_FIELD = re.compile(
    r"^(?:【(本文|前書き|後書き|(?:エピソード|サブ)?タイトル|第.{1,6}章|リアクション|いいね|免責事項)(?:（[^（）\n]{1,12}）)?】"
    r"|-{5,40} ?(?:エピソード|第)\d+(?:部分)?開始 ?-{5,40})[ 　]*$",
    re.MULTILINE,
)
#: Older ones end a foreword with 44 asterisks, and start an afterword with 48.
_FOREWORD_END, _AFTERWORD_START = 44, 48
_DIVIDER = re.compile(r"^　*+([*＊]{48}|[*＊]{44})[ 　]*$", re.MULTILINE)
#: A longer stretch may be story that its author divides by the same rule.
_LONGEST_NOTE = 3000
_MARKED_NOTE = re.compile(
    r"［＃ここから([前後]書き)］(?:(?!［＃ここから[前後]).){0,20000}?［＃ここで\1終わり］", re.DOTALL
)
_ILLUSTRATION = re.compile(r"<i\d{1,10}\|\d{1,10}>|\[(?:newpage|(?:pixiv|uploaded)image:[\d-]{1,20})\]")


def episodes(text: str) -> list[str]:
    """The text without forewords and afterwords, cut wherever the format shows that an episode ends."""
    text = _ILLUSTRATION.sub("", _MARKED_NOTE.sub("", text))
    fields = _FIELD.split(text) if "【本文" in text else []
    if bodies := [body for label, body in zip(fields[1::2], fields[2::2], strict=True) if label == "本文"]:
        return bodies
    if "*" * _FOREWORD_END not in text and "＊" * _FOREWORD_END not in text:
        return [text]
    parts = _DIVIDER.split(text)
    stretches, dividers = [part.strip("\n").split("\n") for part in parts[::2]], [0, *map(len, parts[1::2]), 0]
    for at, lines in enumerate(stretches):
        if dividers[at] == _AFTERWORD_START:
            del lines[: _afterword_length(lines, is_all=dividers[at + 1] != _AFTERWORD_START)]
        if dividers[at + 1] == _FOREWORD_END:
            titled = heading_title(stretches[at + 1][0].strip()) is not None
            del lines[len(lines) - _foreword_length(lines, is_all=dividers[at] != _FOREWORD_END, titled=titled) :]
    return ["\n".join(lines) for lines in stretches]


def _afterword_length(lines: list[str], *, is_all: bool) -> int:
    """An afterword runs to the next episode's heading, or to the end if no other episode can be in between."""
    note = _before_heading(lines)
    return len(note if (is_all or len(note) < len(lines)) and _is_short(note) else _unindented(note))


def _foreword_length(lines: list[str], *, is_all: bool, titled: bool) -> int:
    """A foreword goes back to its own episode's heading. If the heading follows it, one before it is another's."""
    note = _before_heading(lines[::-1])
    return len(note if (not titled if len(note) < len(lines) else is_all) and _is_short(note) else _unindented(note))


def _before_heading(lines: list[str]) -> list[str]:
    return list(takewhile(lambda line: heading_title(line.strip()) is None, lines))


def _is_short(lines: list[str]) -> bool:
    return sum(map(len, lines)) < _LONGEST_NOTE


def _unindented(lines: list[str]) -> list[str]:
    """Where a note's other end is not marked, it reaches to a blank line, or to one that is set as story is."""
    note = list(takewhile(lambda line: line.strip() and not line.startswith(("　", "「", "『")), lines))
    return note if _is_short(note) else []
