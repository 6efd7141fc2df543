"""Text that was set in pages, as in a PDF: running heads and page numbers go, and broken words and sentences join."""

import re
from collections import Counter
from itertools import pairwise

from ...text.words import has_japanese
from .blocks import CLOSING_MARKS
from .headings import heading_title

_FOLIO = re.compile(
    r"[-–—\[( ]{0,3}(?:(?:Page|p\.) ?)?(\d{1,4})(?: ?(?:of|/) ?\d{1,4})?[-–—\])., ]{0,3}", re.IGNORECASE
)
_NUMBERED_HEAD = re.compile(r"(\d{1,4})\s{2,}\S.{0,80}|\S.{0,80}\s\s(\d{1,4})")
_ROMAN_FOLIO = re.compile("x{0,3}(?:ix|iv|v?i{0,3})")
_DIGIT_AT_EDGE = re.compile(r"\d(?:[^\w\n]{0,3}\n|\s\s)")
_BROKEN_WORD = re.compile(r"(?<![^\W\d_])([^\W\d_]{1,30}+)[-‐\xad]\n[ \t]*+([a-zß-ÿ]{1,30}+)")
_WORD = re.compile(r"[^\W\d_]++(?:-[^\W\d_]++)?+")
_PREFIXES = frozenset("well self half ill old twenty thirty forty fifty sixty seventy eighty ninety".split())
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
#: Only so many lines at the top and at the foot of a page can be its furniture.
_EDGE = 2
_LONGEST_PAGE, _WIDEST_LINE = 150, 200
_SAMPLE = 20_000


def join_pages(text: str) -> str:
    """A text whose pages show by form feeds, or by their numbers, as one run of lines. Any other stays as it is."""
    pages = [page.split("\n") for page in text.split("\f")] if "\f" in text else _cut_at_numbers(text)
    if len(pages) < 2:
        return text
    pages = _without_furniture([[line.rstrip() for line in page] for page in pages])
    pages = [lines for page in pages if (lines := "\n".join(page).strip("\n").split("\n")) != [""]]
    parts = ["\n".join(page) + _seam(page, following[0]) for page, following in pairwise([*pages, [""]])]
    return _mend_words("".join(parts).translate(_LIGATURES))


def _page_number(line: str) -> int | None:
    found = len(line := line.strip()) < 120 and (_FOLIO.fullmatch(line) or _NUMBERED_HEAD.fullmatch(line))
    return int(found[found.lastindex or 0]) if found else None


def _cut_at_numbers(text: str) -> list[list[str]]:
    """Chapters are numbered in order too, but only pages end in mid-sentence."""
    middle = max(0, (len(text) - _SAMPLE) // 2)
    if len(_DIGIT_AT_EDGE.findall(text[middle : middle + _SAMPLE] + "\n")) < 2:
        return []
    lines = text.split("\n")
    numbered = [(at, number) for at, line in enumerate(lines) if (number := _page_number(line)) is not None]
    pairs = [
        pair for pair in pairwise(numbered) if pair[1][1] - pair[0][1] == 1 and pair[1][0] - pair[0][0] < _LONGEST_PAGE
    ]
    cuts = sorted({at + 1 for pair in pairs for at, _ in pair})
    pages = [lines[start:end] for start, end in pairwise([0, *cuts, len(lines)])]
    if not cuts or any(len(line) > _WIDEST_LINE for page in pages[1:-1] for line in page):
        return []
    ends = [next(filter(None, map(str.strip, reversed(page[:-1]))), "") for page in pages[:-1]]
    unfinished = sum(len(line) > 15 and not line.endswith(CLOSING_MARKS) for line in ends)
    return pages if 3 * unfinished >= len(cuts) or (unfinished and _have_heads(pages)) else []


def _have_heads(pages: list[list[str]]) -> bool:
    [(head, count)] = Counter(next(filter(None, map(str.strip, page)), "") for page in pages).most_common(1)
    return count > max(1, len(pages) / 3) and head[-1:].isalnum() and heading_title(head) is None


def _key(line: str) -> str:
    """What is the same in a running head from page to page."""
    return re.sub(r"^\d+\W*|\W\d+\W*$|\bpage \d+(?: of \d+)?", "", " ".join(line[:200].lower().split())).strip()


def _without_furniture(pages: list[list[str]]) -> list[list[str]]:
    filled = [[at for at, line in enumerate(page) if line.strip()] for page in pages]
    edges = [(n, at, pages[n][at].strip()) for n, ats in enumerate(filled) for at in {*ats[:_EDGE], *ats[-_EDGE:]}]
    # A page's number keeps step with the pages. A chapter's does not.
    steps = Counter(number - n for n, _, line in edges if (number := _page_number(line)) is not None)
    at_edges, as_written = Counter(_key(line) for *_, line in edges), Counter(line for *_, line in edges)
    everywhere = Counter(_key(line) for page in pages for line in page if len(line.strip()) < 100)
    headings: set[str] = set()
    for n, at, line in edges:
        number, key = _page_number(line), _key(line)
        if (number is not None and steps[number - n] > 1) or _ROMAN_FOLIO.fullmatch(line):
            pages[n][at] = ""
        elif heading_title(line) is not None:  # which may go on as its chapter's running head
            if line in headings and as_written[line] > 2:
                pages[n][at] = ""
            headings.add(line)
        elif key and len(line) < 100 and 3 * at_edges[key] >= 2 * everywhere[key]:
            is_sentence = line.endswith(CLOSING_MARKS)
            if at_edges[key] > (max(2, len(pages) / 3) if is_sentence else 1):
                pages[n][at] = ""
    return pages


def _seam(page: list[str], following: str) -> str:
    """A paragraph goes on over the page, unless its last line stops short or the next is a heading."""
    last, text = page[-1], following.lstrip()
    stops_short = len(last) < 0.8 * max(map(len, page)) or len(last) > _WIDEST_LINE or len(page) == 1
    ends = stops_short and (last.endswith(CLOSING_MARKS) or not has_japanese(last)) and not text[:1].islower()
    return "\n\n" if ends or heading_title(text) is not None else "\n"


def _mend_words(text: str) -> str:
    """The rest of the book shows whether a hyphen at a line's end belongs to the word."""
    words = set(_WORD.findall(_BROKEN_WORD.sub("", text).lower()))

    def mended(broken: re.Match[str]) -> str:
        first, second = broken[1].lower(), broken[2]
        # Only a long book is likely to have the whole word elsewhere.
        two_words = len(words) > 3000 and min(len(first), len(second)) > 2 and {first, second} <= words
        is_compound = first + second not in words and (f"{first}-{second}" in words or first in _PREFIXES or two_words)
        return broken[1] + "-" * is_compound + second

    return _BROKEN_WORD.sub(mended, text)
