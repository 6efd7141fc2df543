"""Where the sites of web fiction, and the tools that download it, put what is not story."""

from lxml import etree


def _class(*names: str) -> str:
    return " or ".join(f"contains(concat(' ', @class, ' '), ' {name} ')" for name in names)


#: A page that has none of these is from no site that we know.
_SIGNS = ("userstuff", "fff_", "p-novel__", "novel_honbun", "widget-episodeBody", "author-note", "storytext")
_AO3_NOTE = "blockquote[contains(@class, 'userstuff')]"
_NOTES = [
    etree.XPath(path)  # one union of them would take time that grows with the square of what is found
    for path in (
        # Archive of Our Own: a summary or note and the label above it, and the pages before and after the work.
        f"//{_AO3_NOTE}",
        f"//p[string-length() < 30][following-sibling::*[1]/self::{_AO3_NOTE}]",
        "//*[self::p or self::ul or self::dl][ancestor::div[@id='preface' or @id='afterword']]",
        f"//*[@class][{_class('endnote-link', 'landmark', 'summary')}]",
        # FanFicFare, Royal Road and Narou.
        f"//*[@class][{_class('fff_titlepage', 'fff_tocpage', 'fff_logpage', 'fff_chapter_notes')}]",
        f"//div[{_class('author-note', 'author-note-portlet')}]",
        f"//div[@id='novel_p' or @id='novel_a' or {_class('p-novel__text--preface', 'p-novel__text--afterword')}]",
    )
]
_STORY = etree.XPath(
    "//div[@id='chapters' or @id='novel_honbun' or @id='storytext' or "
    f"{_class('p-novel__body', 'widget-episodeBody', 'chapter-inner')}]"
)


def find_story(root: etree._Element, text: str) -> tuple[list[etree._Element], set[etree._Element]]:
    """The elements that hold a page's story, without the menus and comments around it, and the notes within them."""
    if not any(sign in text for sign in _SIGNS):
        return [root], set()
    found: list[etree._Element] = _STORY(root)  # type: ignore[assignment]
    holders = set(found)
    outermost = [element for element in found if holders.isdisjoint(element.iterancestors())]
    return outermost or [root], {note for find in _NOTES for note in find(root)}  # type: ignore[misc, union-attr]
