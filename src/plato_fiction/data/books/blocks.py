"""What every format is read into: a list of paragraphs, some of them known to be headings."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

from ...text.sentences import ends_in_title
from ...text.words import join_text

SCENE_BREAK = "* * *"
#: What the last line of a paragraph ends with.
CLOSING_MARKS = tuple(".!?\"'”’)]…—_*。！？」』）―")

_BROKEN_AT_DASH = re.compile(r"\n(?:(?<=\S[-—]\n)|(?=(?:--|—)\w)(?<=\S\n))")


class Heading(str):
    """A paragraph that its format marks as a heading. An empty one is a bare start of a chapter."""

    __slots__ = ()


class SpokenLine(str):
    """A paragraph that its format gives to a speaker. As text, it is `Name: words`."""

    speaker: str
    words: str

    def __new__(cls, speaker: str, words: str) -> Self:
        speech = super().__new__(cls, f"{speaker}: {words}")
        speech.speaker, speech.words = speaker, words
        return speech

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.speaker, self.words


@dataclass
class Manuscript:
    blocks: list[str] = field(default_factory=list)
    #: The subjects and keywords in its metadata.
    tags: list[str] = field(default_factory=list)
    #: How many characters its markup showed not to be story.
    removed: int = 0


def rejoin(blocks: list[str]) -> list[str]:
    """Undo the paragraph breaks that a wrapped line or a page's end left between `Mr.` and a name."""
    groups: list[list[str]] = []
    for before, block in pairwise(["", *blocks]):
        is_prose = " " in before and block[:1].isalpha() and Heading not in (type(before), type(block))
        if is_prose and ends_in_title(before):
            groups[-1].append(block)
        else:
            groups.append([block])
    return [join_text(group) if len(group) > 1 else group[0] for group in groups]


def unwrap(text: str, *, japanese: bool) -> str:
    """Join the lines of one paragraph."""
    if japanese:
        return join_text(re.sub("[ \t\xa0]+", " ", line.strip()) for line in text.split("\n"))
    if "-\n" in text or "\n-" in text or "—" in text:
        text = _BROKEN_AT_DASH.sub("", text)
    return " ".join(text.split())
