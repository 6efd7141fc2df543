"""Word documents."""

import re

from lxml import etree

from .blocks import Heading, Manuscript
from .marks import strip_invisible
from .package import Package
from .plain import read_plain

_HEADING_STYLE = re.compile(r"heading ?\d|title|subtitle|見出し.*|表題")
_APPARATUS_STYLE = re.compile(r"toc.*|caption|table of figures|目次.*")
_CHARACTERS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def read_docx(data: bytes) -> Manuscript:
    package = Package(data, "DOCX")
    body = package.xml("word/document.xml")
    # Readings, tracked deletions and text boxes are not part of the running text.
    etree.strip_elements(body, "{*}rt", "{*}del", "{*}moveFrom", "{*}txbxContent", "{*}tabs", with_tail=False)
    styles = _style_names(package)
    manuscript = Manuscript(tags=_tags(package))
    lines: list[str] = []
    for paragraph in body.iter("{*}p"):
        parts = paragraph.iter("{*}t", *(f"{{*}}{name}" for name in _CHARACTERS))
        text = strip_invisible("".join(_CHARACTERS.get(etree.QName(part).localname, part.text or "") for part in parts))
        style = _attribute(paragraph.find("{*}pPr/{*}pStyle"), "val")
        style = styles.get(style, style).lower()
        if _HEADING_STYLE.fullmatch(style):
            manuscript.blocks += [*read_plain("\n".join(lines)), Heading(" ".join(text.split()))]
            lines = []
        elif _APPARATUS_STYLE.fullmatch(style):
            manuscript.removed += len(text)
        else:
            lines.append(text)
    manuscript.blocks += read_plain("\n".join(lines))
    return manuscript


def _attribute(element: etree._Element | None, name: str) -> str:
    """Strict and transitional files differ in their namespace."""
    return "" if element is None else element.get(f"{{{etree.QName(element).namespace}}}{name}", "")


def _style_names(package: Package) -> dict[str, str]:
    """A style's id is in the language of the author's Word; its name is in English."""
    styles = package.xml("word/styles.xml").iterfind("{*}style") if "word/styles.xml" in package else ()
    return {_attribute(style, "styleId"): _attribute(style.find("{*}name"), "val") for style in styles}


def _tags(package: Package) -> list[str]:
    if "docProps/core.xml" not in package:
        return []
    return [
        field.text or "" for field in package.xml("docProps/core.xml").iter("{*}keywords", "{*}subject", "{*}category")
    ]
