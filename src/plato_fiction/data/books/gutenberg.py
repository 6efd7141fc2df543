"""Removing Project Gutenberg's header and licence, and nothing else."""

import re

_START = re.compile(r"\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG|\*END\*? ?THE SMALL PRINT", re.IGNORECASE)
_END = re.compile(r"\W*END OF (?:TH(?:E|IS) )?PROJECT GUTENBERG", re.IGNORECASE)


def strip_licence(blocks: list[str]) -> list[str]:
    start = next((at + 1 for at, block in enumerate(blocks) if _START.match(block)), 0)
    end = next((at for at, block in enumerate(blocks) if at >= start and _END.match(block)), len(blocks))
    return blocks[start:end]
