"""Screenplays, in Fountain or indented as on the page. Both put a speech straight under its speaker's name."""

import re
from collections.abc import Collection

from ...text.words import join_text
from .blocks import SpokenLine

SUFFIXES = frozenset([".fountain", ".spmd"])
#: The heading of a scene.
SLUG = re.compile(r"(?:\d{1,3}[A-Z]?\.?\s++)?(?:(?:INT|EXT|EST|I/E)[. /]|(?i:int|ext)\.[ /])")
_FORCED_SLUG = re.compile(r"\.\w")
_TITLE_PAGE = re.compile(r"\s*(?i:title|credit|authors?|source|draft date|contact):.*(?:\n.+)*")
#: The boneyard and notes. One that is not closed deletes nothing.
_HIDDEN = re.compile(r"/\*(?:[^*/]|\*(?!/)|/(?!\*))*+\*/|\[\[[^\[\]]*+\]\]")
_CUE = re.compile(r"(@?)([^()（）^]{1,40}?)\s*+(?:[(（][^()（）]{0,40}[)）]\s*+){0,3}\^?")
_APPARATUS = re.compile(
    r"[#=].*|>.*(?<!<)|[A-Z .-]{0,30}(?:TO|IN):|(?:FADE|CUT|DISSOLVE)[A-Z ]{0,20}[.:]?|THE END\.?"
    r"|(?:\d{1,3}\s++)?\(?(?:MORE|CONTINUED)[:)]?(?: \(\d\))?|\d{1,3}\.?"
)
_PARENTHETICAL = re.compile(r"^[(（][^()（）]*+[)）]$", re.MULTILINE)
_EMPHASIS = re.compile(r"(?<!\\)(\*{1,3}|_)(?=\S)([^*_\n]+)(?<=[^\s\\])\1")
_SAMPLE = 10_000


def is_screenplay(text: str) -> bool:
    """Whether it soon has a scene's heading, and speeches make up a fair share of its middle."""
    if not any(SLUG.match(line.strip()) for line in text[:_SAMPLE].split("\n")):
        return False
    blocks = _blocks(text[max(0, len(text) - _SAMPLE) // 2 :][:_SAMPLE])
    speeches = sum(len(lines) > 1 and bool(_speaker(lines[0].strip())) for lines in blocks)
    return speeches > 1 and 5 * speeches >= len(blocks)


def read_screenplay(text: str) -> list[list[str]]:
    """The scenes, as action and speeches."""
    title_page = _TITLE_PAGE.match(text)
    scenes: list[list[str]] = [[]]
    cast: set[str] = set()
    for lines in _blocks(_HIDDEN.sub("", text[title_page.end() if title_page else 0 :])):
        if SLUG.match(first := lines[0].strip()) or _FORCED_SLUG.match(first):
            scenes.append([])
            lines = lines[1:]
        lines = [line for at, line in enumerate(lines) if not _is_apparatus(line.strip(), alone=not at)]
        if len(lines) > 1 and (speaker := _speaker(lines[0].strip(), cast)):
            cast.add(speaker)
            # On the page, action may follow with no blank line, back at the margin.
            margin = min(_indent(lines[0]), _indent(lines[1])) - 8
            end = next((at for at, line in enumerate(lines) if _indent(line) < margin), len(lines))
            if words := _words(_PARENTHETICAL.sub("", "\n".join(map(str.strip, lines[1:end]))).split("\n")):
                scenes[-1].append(SpokenLine(speaker, words))
            lines = lines[end:]
        if action := _words([line.strip().removeprefix("!").strip("><") for line in lines]):
            scenes[-1].append(action)
    return list(filter(None, scenes))


def _blocks(text: str) -> list[list[str]]:
    """In Fountain a line of two spaces keeps a speech together. On the page it is a blank line like any other."""
    text = re.sub(r"\n  \n(?=[^\s].*[a-z])", "\n", text).expandtabs()
    return [block.strip("\n").split("\n") for block in re.split(r"\n\s*\n", text.rstrip()) if block.strip()]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_apparatus(line: str, *, alone: bool) -> bool:
    """A section, synopsis, transition or page's furniture. Within a speech, a number or a `#` is spoken."""
    return not line or ((alone or line.startswith(("(MORE", "(CONT"))) and bool(_APPARATUS.fullmatch(line)))


def _speaker(line: str, cast: Collection[str] = ()) -> str:
    """A name is in capitals, unless `@` marks it or it has spoken before."""
    if not (cue := _CUE.fullmatch(line.strip("*_"))):
        return ""
    forced, name = cue.groups()
    if name.isupper():
        return name.title() if forced or (name[0].isalnum() and not re.search("[!?:]", name)) else ""
    return name if forced or name in cast else ""


def _words(lines: list[str]) -> str:
    text = join_text(" ".join(line.removeprefix("~").split()) for line in lines)
    return re.sub(r"\\([*_])", r"\1", _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", text)))
