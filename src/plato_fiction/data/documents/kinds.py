"""The documents that files are cut into. Each can be converted by itself, in any process."""

from dataclasses import dataclass

from ...sessions import Session, Utterances


@dataclass(kw_only=True)
class Document:
    file: str
    #: The row, in a table.
    row: int | None = None
    encoding: str = ""
    #: Roughly its length in characters, to make batches of even size.
    size: int = 0


@dataclass(kw_only=True)
class BookFile(Document):
    suffix: str
    data: bytes


@dataclass(kw_only=True)
class Story(Document):
    """A book in a table's text column."""

    text: str


@dataclass(kw_only=True)
class Conversation(Document):
    utterances: Utterances
    #: It comes from a person's own chats.
    private: bool = False

    def __post_init__(self) -> None:
        self.size = sum(len(text) for _, text in self.utterances)


class Folded(Document):
    """A row whose turns are all in the conversation of another."""


@dataclass(kw_only=True)
class Stored(Document):
    """A session that was converted earlier."""

    session: Session


@dataclass(kw_only=True)
class Skipped(Document):
    reason: str
