"""Removing Project Gutenberg's header, licence and credits, and nothing else."""

import re

from .blocks import Heading

_MARKER_LINE = re.compile(
    r"^[ \t]*(?:\*{3} ?(?:START|END) OF TH(?:E|IS) [^*]{0,30}GUTENBERG(?:[^*\n]*(?:\n[^*\n]+)?\*{3}|.*)"
    r"|End of (?:the |this )?Project Gutenberg|\*END\*.*SMALL PRINT.*)",
    re.IGNORECASE | re.MULTILINE,
)
_MARKER = re.compile(
    r"\*{3} ?(?P<start>START) OF TH(?:E|IS) [^*]{0,30}GUTENBERG"
    r"|\*{0,3} ?(?P<end>END) OF (?:TH(?:E|IS) )?(?:COPYRIGHTED )?PROJECT GUTENBERG"
    r"|\*END\*? ?THE (?P<old_start>SMALL) PRINT|\*+START\*+THE (?P<old_end>SMALL) PRINT",
    re.IGNORECASE,
)
_CREDIT = re.compile(
    r"\W*(?:(?:this )?e-?(?:text|book) (?:was|is|prepared|produced)|(?:produced|prepared|scanned|transcribed|typed|"
    r"digitized|proofread|html version) (?:and \w+ )?(?:by|from)|(?:original )?transcriber|note: |updated editions)",
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?i:project gutenberg|\betext\b|pgdp\.net)|\bPG\b|^\[.*\b(?:volume|edition)\b")
_NOTICE = "<<THIS ELECTRONIC VERSION"
#: No header or licence is this long, so a longer stretch is story, whatever the markers around it say.
_LONGEST_PAPERWORK = 40_000


def isolate_markers(text: str) -> str:
    """Make each marker line of a plain text a paragraph by itself."""
    if "GUTENBERG" not in text and "Gutenberg" not in text:
        return text
    return _MARKER_LINE.sub(
        lambda line: f"\n{' '.join(line[0].split())}" + "\n" * line[0].lstrip().startswith("*"), text
    )


def strip_licence(blocks: list[str]) -> list[str]:
    """Keep what lies between the markers. A file may hold several books, or lack either marker."""
    markers = [(at, found.lastgroup) for at, block in enumerate(blocks) if (found := _MARKER.match(block))]
    modern = any(kind == "start" for _, kind in markers)
    # Before 2004 the small print was the header; for a while after, it was the footer.
    opening = "start" if modern else "old_start"
    markers = [(at, kind) for at, kind in markers if modern or kind != "old_end"]
    if not markers:
        named = any("Project Gutenberg" in block for block in blocks[:3])
        return _without_credits(blocks) if named else blocks
    story: list[str] = []
    for (start, before), (end, after) in zip([(-1, None), *markers], [*markers, (len(blocks), None)], strict=True):
        stretch = blocks[start + 1 : end]
        outside = before != opening and (before is not None or after == opening)
        if not outside or sum(map(len, stretch)) > _LONGEST_PAPERWORK:
            story += [Heading(), *_without_credits(stretch)]
    return story


def _without_credits(blocks: list[str]) -> list[str]:
    return [
        block
        for at, block in enumerate(blocks)
        if not block.startswith(_NOTICE)
        and not (at < 6 and len(block) < 1000 and _CREDIT.match(block))
        and not ((at < 6 or at > len(blocks) - 4) and len(block) < 1000 and _MENTION.search(block))
    ]
