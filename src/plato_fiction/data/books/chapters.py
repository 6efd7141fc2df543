import re

from .blocks import Heading

_HEADING = re.compile(r"(?i:chapter|part|book|volume)\b.{0,60}$|[IVXL\d]+\.?$")


def find_chapters(blocks: list[str]) -> list[list[str]]:
    chapters: list[list[str]] = [[]]
    for block in blocks:
        if isinstance(block, Heading) or _HEADING.match(block):
            chapters.append([])
        else:
            chapters[-1].append(block)
    return [chapter for chapter in chapters if chapter]
