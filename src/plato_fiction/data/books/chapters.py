"""Cutting a book into chapters, and leaving out its title page, contents, headings and closing matter.

When in doubt, a paragraph stays: a stray title costs less than a lost piece of the story.
"""

import re
from collections import Counter

from .blocks import SCENE_BREAK, Heading
from .headings import heading_title, is_prose, is_subtitle, is_title

_CONTENTS = re.compile(r"\W*(?:(?:table of )?contents|(?:list of )?illustrations|目\s*次|もくじ)\W*", re.IGNORECASE)
_ENTRY = re.compile(
    r"(?:(?i:chapter|part|book) )?(?:\d+|[IVXLC]+)\b[.:]|.*(?:(?:\. ?){5}|……\s*\d)|.* \d+$|第.{1,5}[章話]"
)
_IMPRINT = re.compile(
    r"\W*(?:copyright\b|©|all rights reserved|isbn\b|(?:first )?(?:published|printed) (?:in|by)\b|first published"
    r"|(?:new|popular|first|second) (?:impression|edition)|(?:title|author|translator|language|release date) ?:"
    r"|translated (?:by|from)|illustrated by|the text is\b|this book is (?:for|dedicated)|to .{1,300}\bdedicated\b"
    r"|(?:rating|archive warnings?|warnings?|categor(?:y|ies)|fandoms?|relationships?|characters?|(?:additional )?tags"
    r"|genres?|keywords|stats|summary|タグ|キーワード|ジャンル|作者|著者) ?[:：])",
    re.IGNORECASE,
)
_BYLINE = re.compile(r"(?:[Bb]y|BY)(?: [A-Z][^ ]*| de| van| von){0,6}")
_THE_END = re.compile(
    r"[\W_]*(?:THE END|The End|END|FINIS|Finis|FIN|END OF (?:VOL|BOOK|PART).{0,20}|了|完|終|おわり|おしまい)[\W_]*"
)
_DATE = re.compile(r"[（(][^。]{0,12}(?:明治|大正|昭和|平成|[一二][〇八九]|19|20)[^。]{0,8}年[^。]{0,50}[）)]")
_NOTES = re.compile(
    r"\W*(?:transcriber.{0,2} notes?|(?:foot|end)notes?|a note on the text|colophon|奥付)\W*", re.IGNORECASE
)
_STAGE = re.compile(r".*\b(?:act|scene)\b", re.IGNORECASE)
_SHORT = 250


def find_chapters(blocks: list[str]) -> list[list[str]]:
    # A short line that keeps coming back is a speaker's name or a refrain, however much it looks like a title.
    refrains = {block for block, count in Counter(b for b in blocks if len(b) < 40).items() if count > 3}
    blocks = _mark_headings(blocks, refrains)
    blocks, listed = _without_contents(blocks)
    blocks, titles = _without_title_page(blocks, refrains)
    titles |= listed
    chapters: list[list[str]] = [[]]
    for block in _without_closing_matter(blocks):
        if isinstance(block, Heading) or (len(block) < 80 and block not in refrains and _repeats(block, titles)):
            chapters.append([])
        elif block != SCENE_BREAK or chapters[-1][-1:] not in ([], [SCENE_BREAK]):
            chapters[-1].append(block)
    return [chapter[:-1] if chapter[-1] == SCENE_BREAK else chapter for chapter in chapters if chapter]


def _key(title: str) -> str:
    return re.sub(r"[\W\d_]+", "", title).lower()


def _repeats(block: str, titles: set[str]) -> bool:
    return bool(titles) and block[-1] not in ".!?\"'”’。」" and _key(block) in titles and not is_prose(block)


def _mark_headings(blocks: list[str], refrains: set[str]) -> list[str]:
    marked: list[str] = []
    untitled = False
    for block in blocks:
        title = heading_title(block) if block else None
        if title is not None or (untitled and block and block not in refrains and is_subtitle(block)):
            block = Heading(block)
        elif isinstance(block, Heading) and block and (block in refrains or (len(block) > 150 and is_prose(block))):
            block = "".join(block)
        untitled = title == "" and not _STAGE.match(block)
        marked.append(block)
    if not any(isinstance(block, Heading) and block for block in marked):
        # A collection of stories has only their titles, in capitals.
        for at, (before, block, after) in enumerate(zip(marked, marked[1:], marked[2:], strict=False), 1):
            bare = len(block) < 60 and block.isupper() and block[0].isalpha() and block[-1].isalpha()
            if bare and block not in refrains and not before.endswith((":", ",", "-", "—")) and len(after) > 150:
                marked[at] = Heading(block)
    return marked


def _without_contents(blocks: list[str]) -> tuple[list[str], set[str]]:
    """A table of contents runs up to the last heading before the next prose. Return its entries too."""
    kept: list[str] = []
    entries: set[str] = set()
    at = 0
    while at < len(blocks):
        start, at = at, at + 1
        if len(blocks[start]) > 40 or not _CONTENTS.fullmatch(blocks[start]) or blocks[start].endswith(("!", "?", '"')):
            kept.append(blocks[start])
            continue
        while at < len(blocks) and _is_entry(blocks[at]):
            at += 1
        run = blocks[start + 1 : at]
        opening = max((n for n, block in enumerate(run) if isinstance(block, Heading)), default=len(run))
        entries.update(_key(block) for block in run[:opening])
        kept.append(Heading())
        kept += [b for n, b in enumerate(run) if isinstance(b, Heading) or (n > opening and not _is_listed(b))]
    return kept, entries - {""}


def _is_listed(block: str) -> bool:
    return bool(_ENTRY.match(block[:_SHORT])) and (len(block) < _SHORT or is_title(block))


def _is_entry(block: str) -> bool:
    return isinstance(block, Heading) or _is_listed(block) or not is_prose(block)


def _without_title_page(blocks: list[str], refrains: set[str]) -> tuple[list[str], set[str]]:
    """Before the first chapter only prose stays; without one, only titles at the very top go. Return those too."""
    total = sum(map(len, blocks))
    end, size, limit = 0, 0, min(6000, max(600, total // 20))
    for at, block in enumerate(blocks):
        if isinstance(block, Heading) and block and heading_title(block) is not None:
            end = at
            break
        if (size := size + len(block)) > limit:
            break
    if not end:
        while end < min(30, len(blocks) - 1) and blocks[end] not in refrains and _is_title_line(blocks[end]):
            end += 1
    front = blocks[:end]
    prose = [
        block for block in front if not isinstance(block, Heading) and is_prose(block) and not _is_title_line(block)
    ]
    # In a full-length book, a few lines between the author's name and the first chapter are dedication and motto.
    signed = any(_BYLINE.fullmatch(block) or _IMPRINT.match(block) for block in front)
    if signed and sum(map(len, prose)) < min(1000, total // 100) and max(map(len, prose), default=0) < 500:
        prose = []
    story = [block for block in front if isinstance(block, Heading) or block in prose]
    return story + blocks[end:], {_key(block) for block in front if is_title(block) and not is_prose(block)} - {""}


def _is_title_line(block: str) -> bool:
    if isinstance(block, Heading) or (len(block) < 2 * _SHORT and (_IMPRINT.match(block) or _BYLINE.fullmatch(block))):
        return True
    return len(block) < _SHORT and ": " not in block and is_title(block) and not is_prose(block)


def _without_closing_matter(blocks: list[str]) -> list[str]:
    end, size, limit = len(blocks), 0, sum(map(len, blocks)) // 3
    for at in reversed(range(1, len(blocks))):
        block = blocks[at]
        if len(block) < 40 and _NOTES.fullmatch(block):
            end = at
        elif (isinstance(block, Heading) and heading_title(block) is not None) or (size := size + len(block)) > limit:
            break
    blocks = blocks[:end]
    for at in reversed(range(1, len(blocks))):
        block = blocks[at]
        if (len(block) < 40 and _THE_END.fullmatch(block) and block[0] not in "\"'“‘「") or _DATE.fullmatch(block):
            end = at
        elif block and is_prose(block) and not _IMPRINT.match(block):
            break
    return blocks[:end]
