"""HTML and XHTML. The parser loads no DTD, entity, file or URL."""

import re
from html import escape

from lxml import etree

from ...errors import InputError
from ...text.words import has_japanese
from ..selection.tags import header_tags
from .aozora import gaiji
from .blocks import SCENE_BREAK, Heading, Manuscript, unwrap
from .gutenberg import isolate_markers
from .marks import strip_invisible
from .plain import read_plain
from .sites import find_story

_HEADINGS = re.compile("h[1-6]|hgroup")
_BLOCKS = re.compile("p|div|section|article|blockquote|li|dd|dt|tr|table|ul|ol|pre|header|footer|main|center|body")
_NOT_TEXT = re.compile("title|script|style|template|noscript|svg|rt|rp|rtc|button|select")
_APPARATUS_TAGS = re.compile("nav|figcaption")
#: The classes, `epub:type`s and roles of what is not story.
_APPARATUS = re.compile(
    r"(?:^|\s)(?:doc-)?(?:toc|landmarks|page-?(?:num|no|number|list)|(?:foot|end|rear)notes?|noteref|fnanchor|caption"
    r"|(?:half)?titlepage|cover|imprint|colophon|copyright-page|dedication|loi|t(?:rans)?note|tags|byline"
    r"|bibliographical_information|notation_notes|after_text|notes)(?:\s|$)"
)
#: An element longer than this is more likely to be unclosed than to be apparatus.
_LONGEST_APPARATUS = 10_000
_NOTE_LINK = re.compile(r"\s*[\[(（]?(?:[*†※注]?\d{1,4}|[*†※]+)[\])）]?\s*")
#: A page break is often an element around story, so only one that holds a page's number goes.
_PAGE_BREAK = re.compile(r"page[-_]?break")
_PAGE_NUMBER = re.compile(r"\W*+(?:(?:page|pg|p)\W*+)?(?:[A-Z]?-?\d{1,4}|[ivxlc]{1,8})\W*+", re.IGNORECASE)
#: Aozora Bunko's XHTML describes a character that it has no picture of.
_GAIJI_NOTE = re.compile(r'※<span class="notes">［＃([^<>]*)］</span>')
_ONE_CHARACTER = re.compile(".[\ufe00-\ufe0f\U000e0100-\U000e01ef]?")
_GAIJI_PICTURE = re.compile(r"[1-2]-\d\d-\d\d(?=\.png$)")
# An HTML parser takes `<title/>` or `<a/>` to be open until the end of the file.
_SELF_CLOSED = re.compile(r"<(?!br\b|hr\b|img\b)([a-zA-Z][\w:-]*+)([^<>]*+)(?<=/)>")
_JAPANESE_WRAP = re.compile(r"\n(?<=[^\x00-\u2fff]\n)[ \t]*")


def read_html(text: str) -> Manuscript:
    # Whatever follows the end of the file would be lost.
    text = re.sub(r"</(?:html|body)\s*>", "", _SELF_CLOSED.sub(r"<\1\2></\1>", text), flags=re.IGNORECASE)
    text = _GAIJI_NOTE.sub(lambda note: escape(gaiji(note[1])), text)
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, no_network=True, huge_tree=True)
    root = etree.fromstring(text.encode(), parser) if text.strip() else None
    if fatal := parser.error_log.filter_from_fatals():
        raise InputError(f"HTML that is nested too deeply or corrupt ({fatal[0].message.strip()})")
    if root is None:
        return Manuscript()
    holders, notes = find_story(root, text)
    reader = _Reader(notes)
    if holders != [root] or notes:
        reader.manuscript.tags += _tags(root)  # those in the parts that are not read count too
    for holder in holders:
        reader.read(holder)
        reader.manuscript.blocks += [Heading()] * (len(holders) > 1)
    return reader.manuscript


def _tags(root: etree._Element) -> list[str]:
    labelled = [element for element in root.iter("*") if element.attrib]
    return [*header_tags(map(str, root.itertext())), *filter(None, map(_own_tags, labelled))]


def _own_tags(element: etree._Element) -> str:
    if element.tag == "meta" and re.search("keyword|subject|tag|rating", element.get("name", "").lower()):
        return element.get("content", "")
    is_list = not {"tag", "tags"}.isdisjoint(element.get("class", "").lower().split())
    return ", ".join(map(str, element.itertext())) if is_list else ""


def _pictured(image: etree._Element) -> str:
    """The rare kanji or decorated initial that an image stands for."""
    alt, source = image.get("alt", ""), image.get("src", "")
    if not alt.startswith("※") and "gaiji" not in image.get("class", "") + source:
        return alt * (bool(_ONE_CHARACTER.fullmatch(alt)))
    if 0 < len(alt) < 4 and alt not in ("※", "外字"):
        return alt
    return gaiji(" ".join([alt, *_GAIJI_PICTURE.findall(source)]))


def _text(element: etree._Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


class _Reader:
    """Writes the text between headings out as plain text, so that `<br>` and `<pre>` are unwrapped like any lines."""

    def __init__(self, notes: set[etree._Element]) -> None:
        self.manuscript = Manuscript()
        self._notes = notes
        self._parts: list[str] = []
        self._heading: etree._Element | None = None
        self._preformatted = 0

    def read(self, root: etree._Element) -> None:
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, element in walk:
            if event == "end":
                self._close(element)
                self._write(None if element is root else element.tail)
            elif self._is_story(element):
                self._open(element)
            else:
                walk.skip_subtree()
        self._flush()

    def _is_story(self, element: etree._Element) -> bool:
        if _NOT_TEXT.fullmatch(element.tag):
            return False
        if not element.attrib and not _APPARATUS_TAGS.fullmatch(element.tag) and element not in self._notes:
            return True
        if tags := _own_tags(element):
            self.manuscript.tags.append(tags)
        labels = " ".join(element.get(name, "") for name in ("class", "epub:type", "role")).lower()
        if (
            _PAGE_BREAK.search(labels)
            and not _HEADINGS.fullmatch(element.tag)
            and _PAGE_NUMBER.fullmatch(_text(element))
        ):
            return False
        marked = element in self._notes or "hidden" in element.attrib or _APPARATUS.search(labels)
        if marked or _APPARATUS_TAGS.fullmatch(element.tag):
            size = len(" ".join(_text(element).split()))
            if size > _LONGEST_APPARATUS and "epub:type" not in element.attrib and element not in self._notes:
                return True
            self.manuscript.removed += size
            return False
        return not (element.tag == "a" and "#" in element.get("href", "") and self._is_pointer(element))

    def _is_pointer(self, link: etree._Element) -> bool:
        """Whether a link is a footnote's mark, or a whole line of a table of contents."""
        if self._heading is not None:
            return False
        parent, text = link.getparent(), _text(link)
        if _NOTE_LINK.fullmatch(text):
            return True
        if parent is None or parent.tag not in ("p", "li", "td") or link.getprevious() is not None:
            return False
        alone = link.getnext() is None and not f"{parent.text or ''}{link.tail or ''}".strip()
        return alone and len(text) < 200

    def _open(self, element: etree._Element) -> None:
        tag = element.tag
        if self._heading is None and _HEADINGS.fullmatch(tag):
            self._flush()
            self._heading = element
        elif _BLOCKS.fullmatch(tag):
            self._preformatted += tag == "pre"
            self._parts.append("\n\n")
        elif tag == "br":
            self._parts.append("\n")
        elif tag == "hr":
            self._parts.append(f"\n\n{SCENE_BREAK}\n\n")
        elif tag in ("td", "th"):
            self._parts.append(" ")
        elif tag == "img":
            self._parts.append(_pictured(element))
        self._write(element.text)

    def _close(self, element: etree._Element) -> None:
        if element is self._heading:
            text = self._take()
            self.manuscript.blocks.append(Heading(unwrap(text, japanese=has_japanese(text))))
            self._heading = None
        elif _BLOCKS.fullmatch(element.tag):
            self._preformatted = max(0, self._preformatted - (element.tag == "pre"))
            self._parts.append("\n\n")

    def _write(self, text: str | None) -> None:
        if text and self._preformatted:
            self._parts.append(isolate_markers(text))
        elif text:
            if self._parts and self._parts[-1].endswith("\n"):
                text = text.lstrip(" \t\n")
            self._parts.append((text if text.isascii() else _JAPANESE_WRAP.sub("", text)).replace("\n", " "))

    def _take(self) -> str:
        text, self._parts = strip_invisible("".join(self._parts)), []
        return text

    def _flush(self) -> None:
        self.manuscript.blocks += read_plain(self._take())
