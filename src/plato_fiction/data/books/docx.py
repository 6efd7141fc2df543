"""Word documents."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from lxml import etree

from .blocks import Heading, Manuscript
from .marks import strip_invisible
from .package import Package
from .plain import read_plain

_HEADING_STYLE = re.compile(r"heading ?\d|title|subtitle|見出し.*|表題")
_APPARATUS_STYLE = re.compile(r"toc.*|caption|table of figures|目次.*")
_CHARACTERS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_PARTS = [f"{{*}}{name}" for name in ("t", "instrText", "fldChar", "fldSimple", *_CHARACTERS)]
#: Word's older form of ruby is a field that raises the reading above its base: `EQ \o\ad(\s\up 9(うみ),海)`.
_RUBY_FIELD = re.compile(r"\s*EQ\b[^(]*\(\s*\\s\s*\\(?:up|do)[^(]*\((?:\\.|[^\\)])*+\)\s*[,;](.*)\)\s*", re.IGNORECASE)
_BODY_LEVEL = "9"
_DEEPEST_STYLE = 20


def read_docx(data: bytes) -> Manuscript:
    package = Package(data, "DOCX")
    main = _related(package, "", "officeDocument") or "word/document.xml"
    body = package.xml(main)
    # Readings, tracked deletions and text boxes are not part of the running text.
    etree.strip_elements(body, "{*}rt", "{*}del", "{*}moveFrom", "{*}txbxContent", "{*}tabs", with_tail=False)
    styles = _Styles(package, _related(package, main, "styles") or "word/styles.xml")
    may_hide = styles.may_hide or body.find(".//{*}vanish") is not None
    manuscript = Manuscript(tags=_tags(package))
    lines: list[str] = []
    for paragraph in body.iter("{*}p"):
        style = _value(paragraph, "{*}pPr/{*}pStyle")
        for run in [run for run in paragraph.iter("{*}r") if styles.hides(run, style)] if may_hide else ():
            manuscript.removed += len("".join(_pieces(run)))
            run.clear()
        text = strip_invisible("".join(_pieces(paragraph)))
        name, level = styles.name(style), _value(paragraph, "{*}pPr/{*}outlineLvl") or styles.level(style)
        if _APPARATUS_STYLE.fullmatch(name):
            manuscript.removed += len(text)
        elif level not in ("", _BODY_LEVEL):
            manuscript.blocks += [*read_plain("\n".join(lines)), Heading(" ".join(text.split()))]
            lines = []
        else:
            lines.append(text)
    manuscript.blocks += read_plain("\n".join(lines))
    return manuscript


def _pieces(element: etree._Element) -> Iterator[str]:
    """Its text. A field's code is none, unless it is ruby that has no result to show."""
    code: list[str] = []
    for part in element.iter(*_PARTS):
        match etree.QName(part).localname:
            case "instrText":
                code.append(part.text or "")
            case "fldChar":
                if _attribute(part, "fldCharType") != "separate":
                    yield _ruby_base("".join(code))
                    code = []
            case "fldSimple":
                yield "" if part.findtext(".//{*}t") else _ruby_base(_attribute(part, "instr"))
            case name:
                code = []
                yield _CHARACTERS.get(name, part.text or "")


def _ruby_base(code: str) -> str:
    ruby = _RUBY_FIELD.fullmatch(code[:2000])
    return re.sub(r"\\(.)", r"\1", ruby[1]) if ruby else ""


class _Styles:
    """A style has whatever the one that it is based on has, unless it says otherwise."""

    def __init__(self, package: Package, part: str) -> None:
        found = package.xml(part).iterfind("{*}style") if part in package else ()
        self._styles = {_attribute(style, "styleId"): style for style in found}
        self.may_hide = any(style.find("{*}rPr/{*}vanish") is not None for style in self._styles.values())
        self.name, self.level, self._vanish = cache(self._name), cache(self._level), cache(self._find_vanish)

    def hides(self, run: etree._Element, paragraph_style: str) -> bool:
        marks = (run.find("{*}rPr/{*}vanish"), *map(self._vanish, (_value(run, "{*}rPr/{*}rStyle"), paragraph_style)))
        return next((_attribute(mark, "val") not in ("0", "false", "off") for mark in marks if mark is not None), False)

    def _name(self, style: str) -> str:
        """A style's id is in the language of the author's Word; its name is in English."""
        return (_value(self._styles.get(style), "{*}name") or style).lower()

    def _level(self, style: str) -> str:
        for each in islice(self._lineage(style), _DEEPEST_STYLE):
            if level := _value(self._styles.get(each), "{*}pPr/{*}outlineLvl"):
                return level
            if _HEADING_STYLE.fullmatch(self.name(each)):
                return "0"
        return ""

    def _find_vanish(self, style: str) -> etree._Element | None:
        lineage = (self._styles[each] for each in islice(self._lineage(style), _DEEPEST_STYLE) if each in self._styles)
        return next((mark for each in lineage for mark in each.iterfind("{*}rPr/{*}vanish")), None)

    def _lineage(self, style: str) -> Iterator[str]:
        while style:
            yield style
            style = _value(self._styles.get(style), "{*}basedOn")


def _related(package: Package, part: str, kind: str) -> str | None:
    """The part that another points to. Only this says where it is: Word Online has `word/document2.xml`."""
    folder, name = posixpath.split(part)
    index = posixpath.join(folder, "_rels", f"{name}.rels")
    for link in package.xml(index).iterfind("{*}Relationship") if index in package else ():
        if link.get("Type", "").endswith(f"/{kind}"):
            return posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
    return None


def _attribute(element: etree._Element | None, name: str) -> str:
    """Strict and transitional files differ in their namespace."""
    return "" if element is None else element.get(f"{{{etree.QName(element).namespace}}}{name}", "")


def _value(element: etree._Element | None, path: str) -> str:
    return "" if element is None else _attribute(element.find(path), "val")


def _tags(package: Package) -> list[str]:
    if "docProps/core.xml" not in package:
        return []
    return [
        field.text or "" for field in package.xml("docProps/core.xml").iter("{*}keywords", "{*}subject", "{*}category")
    ]
