"""Markdown, by way of HTML."""

import re

from markdown_it import MarkdownIt

from ..selection.tags import header_tags
from .blocks import Manuscript
from .html import read_html

_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n([\w-]+ ?[:=].*\n(?:(?:[\w-]+ ?[:=]|[ \t#-]).*\n|\n){0,200}?)\1\s*\n"
)
# A rule straight under a sentence is a scene break, not the underline of a heading.
_RULE_UNDER_PROSE = re.compile(r"\n(?<=[.!?\"”。」]\n)(?=-{3,}[ \t]*$)", re.MULTILINE)
_NOT_A_TAG = re.compile(
    r"<(?!!--|/?(?:a|b|i|u|s|p|em|strong|br|hr|img|div|span|center|ruby|r[btp]|su[bp]|small|h[1-6]|blockquote)[\s/>])",
    re.IGNORECASE,
)
# Indented prose is not code, and `[Ann]: Hello` is not a link.
_PARSER = MarkdownIt("commonmark", {"breaks": True, "maxNesting": 30}).disable(["code", "reference"])


def read_markdown(text: str) -> Manuscript:
    front = _FRONT_MATTER.match(text)
    body = _NOT_A_TAG.sub("&lt;", _RULE_UNDER_PROSE.sub("\n\n", text[front.end() if front else 0 :]))
    manuscript = read_html(_PARSER.render(body))
    if front:
        manuscript.tags += header_tags(front[2].replace("=", ":").splitlines())
        manuscript.removed += front.end()
    return manuscript
