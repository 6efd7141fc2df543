"""The text layer of a PDF, laid out as plain text so that indents and gaps still show its paragraphs."""

import re
import zlib
from contextlib import closing, suppress
from ctypes import c_double
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from ...errors import InputError, check_extra
from ...text.words import has_japanese
from ..files import archives

MAX_PAGES = 20_000
_STREAM = re.compile(rb">>\s{0,8}stream\r?\n")
#: PDFium joins a word that is broken over two lines, and leaves one of these in place of the hyphen.
_LINE = re.compile(r"[^\r\n\x02\ufffe]+[\x02\ufffe]?")
_KANA = re.compile(r"[ぁ-ヿ\s]+")


class _Line(NamedTuple):
    text: str
    #: Where it starts, along the line and across the page.
    along: float
    across: float
    size: float


def read_pdf(data: bytes) -> tuple[str, list[str]]:
    """The text, with a form feed between pages, and the tags."""
    check_extra("pdf", "pypdfium2")
    import pypdfium2

    _check_streams(data)
    allowance, pages = archives.Allowance(len(data), most=archives.MAX_SIZE), []
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise InputError(f"has more than the limit of {MAX_PAGES:,} pages")
            tags = [document.get_metadata_value(key) for key in ("Keywords", "Subject")]
            for page in document:
                with closing(page):
                    pages.append(_laid_out(_lines(page.get_textpage(), pypdfium2.raw)))
                allowance.spend(len(pages[-1]))
    except (pypdfium2.PdfiumError, UnicodeError) as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise InputError("locked with a password or DRM" if locked else f"a corrupt PDF ({error})") from None
    if not any(map(str.strip, pages)):
        raise InputError("a PDF with no text, only pictures of pages; run OCR on it first")
    return "\f".join([*pages, ""]), tags


def _check_streams(data: bytes) -> None:
    """PDFium unpacks a page's content without a bound. It leaves pictures packed."""
    allowance, view = archives.Allowance(len(data), most=archives.MAX_SIZE), memoryview(data)
    starts = [stream.end() for stream in _STREAM.finditer(data)]
    for start, end in zip(starts, [*starts[1:], len(data)], strict=False):
        if not re.search(rb"/Subtype\s*/Image", data[max(0, start - 600) : start].rpartition(b" obj")[2]):
            with suppress(zlib.error):
                allowance.spend(len(zlib.decompressobj().decompress(view[start:end], allowance.left + 1)))


def _lines(page: Any, raw: Any) -> list[_Line]:
    text, lines, index, done = page.get_text_range(), [], 0, 0
    x, y = c_double(), c_double()
    for line in _LINE.finditer(text):
        start = line.end() - len(line[0].lstrip(" "))
        index, done = index + len(text[done:start].encode("utf-16-le")) // 2, start
        if line[0].strip() and (character := raw.FPDFText_GetCharIndexFromTextIndex(page, index)) >= 0:
            left, bottom, right, top = page.get_charbox(character, loose=True)
            raw.FPDFText_GetCharOrigin(page, character, x, y)
            words = re.sub("[\x02\ufffe]", "-", line[0].strip(" "))
            lines.append(_Line(words, x.value, -y.value, max(1, top - bottom, right - left)))
    side_by_side = sum(abs(a.across - b.across) < a.size / 2 < abs(a.along - b.along) for a, b in pairwise(lines))
    return _as_columns(lines) if 3 * side_by_side >= len(lines) and has_japanese(text) else lines


def _as_columns(lines: list[_Line]) -> list[_Line]:
    """Japanese columns run from right to left, but PDFium sorts those that start level from left to right."""
    runs = [[lines[0]]]
    for before, line in pairwise(lines):
        if line.along > before.along + line.size / 2 and abs(line.across - before.across) < 3 * line.size:
            runs[-1].append(line)
        else:
            runs.append([line])
    return [line._replace(along=line.across, across=-line.along) for run in runs for line in reversed(run)]


def _laid_out(lines: list[_Line]) -> str:
    if not lines:
        return ""
    size = median(line.size for line in [line for line in lines if not _KANA.fullmatch(line.text)] or lines)
    lines = [line for line in lines if line.size > 0.7 * size or not _KANA.fullmatch(line.text)]  # ruby
    margin = min(line.along for line in lines)
    gaps = [line.across - before.across for before, line in pairwise([lines[0], *lines])]
    usual = min((gap for gap in gaps if gap > 0.8 * size), default=size)
    parts = []
    for line, gap in zip(lines, gaps, strict=True):
        indent = " " * min(100, round(2 * (line.along - margin) / size))
        parts.append("\n" * (1 + (gap > 1.3 * usual)) + indent + line.text)
    return "".join(parts)
