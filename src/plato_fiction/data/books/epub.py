"""EPUB 2 and 3, in the order of the spine."""

import posixpath
from urllib.parse import unquote

from ...errors import InputError
from ..files.decoding import decode
from ..selection.tags import header_tags
from .blocks import Heading, Manuscript
from .html import read_html
from .package import Package

_APPARATUS = {"cover", "toc", "title-page", "copyright-page", "colophon", "dedication", "loi"}
_APPARATUS_NAMES = {
    *_APPARATUS,
    "titlepage",
    "tocpage",
    "logpage",
    "information",
    "copyright",
    "表紙",
    "目次",
    "奥付",
    "後付",
    "p-colophon",
    "p-toc",
}
#: A longer file holds story too, whatever it is called.
_LONGEST_APPARATUS = 5000


def read_epub(data: bytes) -> Manuscript:
    package = Package(data, "EPUB")
    rootfile = package.xml("META-INF/container.xml").find(".//{*}rootfile")
    path = "" if rootfile is None else rootfile.get("full-path", "")
    index = package.xml(path or "content.opf")

    def resolve(href: str | None) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(href or "")))

    items = {item.get("id"): item for item in index.iterfind(".//{*}manifest/{*}item")}
    apparatus = {
        resolve(link.get("href")) for link in index.iterfind(".//{*}reference") if link.get("type") in _APPARATUS
    }
    book = Manuscript(tags=[subject.text or "" for subject in index.iterfind(".//{*}subject")])
    locked, done = _encrypted(package), set()
    for entry in index.iterfind(".//{*}spine/{*}itemref"):
        item = items.get(entry.get("idref"))
        if item is None:
            raise InputError(f"a corrupt EPUB (its spine names {entry.get('idref')!r}, which it does not hold)")
        name = resolve(item.get("href"))
        if name in locked:
            raise InputError("locked with DRM")
        if name in done or item.get("media-type", "").startswith("image/"):
            continue
        done.add(name)
        part = read_html(decode(package.read(name))[0])
        size = sum(map(len, part.blocks))
        book.tags += part.tags
        book.removed += part.removed
        stem = posixpath.splitext(posixpath.basename(name))[0].lower()
        named = name in apparatus or stem.removeprefix("0000").replace("_", "") in _APPARATUS_NAMES
        aside = named or entry.get("linear") == "no" or "nav" in item.get("properties", "").split()
        if aside and size < _LONGEST_APPARATUS:
            book.removed += size
            book.tags += header_tags(part.blocks)
        else:
            book.blocks += [Heading(), *part.blocks]
    return book


def _encrypted(package: Package) -> set[str]:
    """Books without DRM list their fonts here too, so only an encrypted chapter counts."""
    if "META-INF/encryption.xml" not in package:
        return set()
    references = package.xml("META-INF/encryption.xml").iterfind(".//{*}CipherReference")
    return {posixpath.normpath(unquote(reference.get("URI", ""))) for reference in references}
