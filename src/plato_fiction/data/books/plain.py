"""Plain text to paragraphs, whether it is hard-wrapped or has a paragraph on each line."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ...text.words import has_japanese
from .blocks import CLOSING_MARKS, unwrap
from .headings import heading_title

_BLANK_LINES = re.compile(r"\n\s*\n")
_RULE = re.compile(r"\s*(?:[-*=~#◇◆＊] *){3,}\s*")
_WIDEST_WRAP = 200
_SAMPLE = 300


def read_plain(text: str) -> list[str]:
    japanese = has_japanese(text)
    if " \n" in text:
        text = "\n".join(map(str.rstrip, text.split("\n")))
    blocks = _split(text)
    if _is_double_spaced(blocks):
        blocks = _split(text.replace("\n\n", "\n"))
    sample = [block.split("\n", _SAMPLE)[:_SAMPLE] for block in blocks[:: len(blocks) // _SAMPLE + 1]]
    width = _wrap_width(sample, japanese)
    # Wrapped text without blank lines shows its paragraphs only by an indent or by a line that stops short.
    solid = len(blocks) < 4 or sum(map(len, sample)) > 12 * len(sample)
    paragraphs: list[str] = []
    for block in blocks:
        if "\n" not in block or (width and not solid and _is_one_paragraph(block)):
            paragraphs.append(block)
        else:
            paragraphs.extend(_paragraphs(block.split("\n"), width, solid))
    return [unwrap(paragraph, japanese=japanese) for paragraph in paragraphs]


def _split(text: str) -> list[str]:
    return [block.strip("\n") for block in _BLANK_LINES.split(text) if block and not block.isspace()]


def _runs_on(line: str, following: str) -> bool:
    return not line.endswith(CLOSING_MARKS) and following.lstrip()[:1].islower()


def _is_double_spaced(blocks: list[str]) -> bool:
    pairs = list(pairwise(blocks[len(blocks) // 3 :][:_SAMPLE]))
    broken = sum("\n" not in line and len(line) < _WIDEST_WRAP and _runs_on(line, after) for line, after in pairs)
    return broken > 2 and broken * 3 > len(pairs)


def _wrap_width(blocks: list[list[str]], japanese: bool) -> int:
    """The width that the text was wrapped to, or 0. Wrapping shows in long lines that stop in mid-sentence."""
    pairs = [pair for lines in blocks for pair in pairwise(lines) if len(pair[0]) >= (15 if japanese else 25)]
    broken = sorted(len(line) for line, _ in pairs if len(line) < _WIDEST_WRAP and not line.endswith(CLOSING_MARKS))
    return broken[len(broken) * 3 // 4] if len(broken) * 2 > len(pairs) else 0


def _is_one_paragraph(block: str) -> bool:
    first = block[: block.index("\n")]
    return (
        len(block) < _WIDEST_WRAP * (block.count("\n") + 1)
        and "* *" not in block
        and "***" not in block
        and (len(first) > 60 or heading_title(first.strip()) is None)
    )


def _paragraphs(lines: list[str], width: int, solid: bool) -> Iterator[str]:
    start = 0
    for at, (line, following) in enumerate(pairwise(lines), 1):
        if _RULE.fullmatch(line) or _RULE.fullmatch(following):
            ends = True
        elif at - 1 == start and len(line) < 60 and heading_title(line.strip()) is not None:
            ends = not following.lstrip()[:1].islower()
        elif not width or len(line) > _WIDEST_WRAP:
            ends = not _runs_on(line, following) and not (line.endswith(",") and line.isascii())
        else:
            ends = solid and _ends_wrapped_paragraph(line, following, width)
        if ends:
            yield "\n".join(lines[start:at])
            start = at
    yield "\n".join(lines[start:])


def _ends_wrapped_paragraph(line: str, following: str, width: int) -> bool:
    text = following.lstrip()
    if text[:1].islower():
        return False
    indented = len(following) - len(text) > len(line) - len(line.lstrip()) or following[0] == "\u3000"
    next_word = 1 if has_japanese(text[:3]) else len(text.partition(" ")[0])
    had_room = len(line) + 1 + next_word < 0.9 * width
    if not line.endswith(CLOSING_MARKS):
        return indented or (had_room and len(line) < width / 2)
    quotes_meet = line.endswith(('"', "”", "」")) and text.startswith(('"', "“", "「"))
    return indented or had_room or quotes_meet or heading_title(text) is not None
