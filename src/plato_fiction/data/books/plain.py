"""Plain text to paragraphs, whether it is hard-wrapped or has a paragraph on each line."""

import re

from ..words import join_text

_BLANK_LINES = re.compile(r"\n\s*\n")
ENDS_SENTENCE = tuple(".!?:\"'”’)]…—-_*。！？」』）―")


def read_plain(text: str) -> list[str]:
    blocks = [block.split("\n") for block in _BLANK_LINES.split(text) if block.strip()]
    inner = [line.rstrip() for block in blocks for line in block[:-1]]
    if sum(not line.endswith(ENDS_SENTENCE) for line in inner) * 2 > len(inner):
        return [join_text(" ".join(line.split()) for line in block) for block in blocks]
    return [" ".join(line.split()) for block in blocks for line in block if line.strip()]
