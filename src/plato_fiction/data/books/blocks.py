"""What every format is read into: a list of paragraphs, some of them known to be headings."""

SCENE_BREAK = "* * *"


class Heading(str):
    """A paragraph that its format marks as a heading. An empty one is a bare start of a chapter."""

    __slots__ = ()
