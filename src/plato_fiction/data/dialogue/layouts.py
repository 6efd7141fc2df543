"""Every layout of dialogue that we know: how it is recognised, and how its records become conversations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...errors import InputError
from ..documents.kinds import Conversation, Document, Skipped
from ..files.tables import Rows, column_key
from . import chat_logs, corpora, exports, subtitles, transcripts, trees
from .columns import present
from .records import Records
from .rows import read_row, read_usual, with_lists


@dataclass(frozen=True)
class Layout:
    name: str
    fits: Callable[[Records], bool]
    #: Gives a row for each conversation: a list of turns, or anything else that `read_row` knows.
    read: Callable[[Records], Rows]
    #: Whether its records are the lines of a text, not the rows of a table.
    of_lines: bool = False
    #: Whether the text is held in memory, and so has a limit to its size.
    whole: bool = False
    #: Whether it is a person's own chats.
    private: bool = False
    #: Whether a play may look the same.
    like_a_script: bool = False


#: The first that fits is taken. A table that none fits may still be one of the usual kinds in `rows`.
LAYOUTS = (
    Layout("a ChatGPT export", exports.is_chatgpt, exports.read_chatgpt, private=True),
    Layout("a Messenger or Instagram export", exports.is_meta, exports.read_meta, private=True),
    Layout("a Telegram export", exports.is_telegram, exports.read_telegram, private=True),
    Layout("a Discord export", exports.is_discord, exports.read_discord, private=True),
    Layout("a SillyTavern chat", exports.is_sillytavern, exports.read_sillytavern, private=True),
    Layout("PersonaChat", corpora.is_personachat, corpora.read_personachat),
    Layout("reply trees", trees.are_trees, trees.read_trees),
    Layout("transcripts in cells", corpora.has_transcripts, corpora.read_transcripts, like_a_script=True),
    Layout("DailyDialog", corpora.is_daily_dialog, corpora.read_daily_dialog, of_lines=True),
    Layout("subtitles", subtitles.are_subtitles, subtitles.read_subtitles, of_lines=True, whole=True),
    Layout(
        "a WhatsApp export", chat_logs.is_whatsapp, chat_logs.read_whatsapp, of_lines=True, whole=True, private=True
    ),
    Layout("a LINE export", chat_logs.is_line, chat_logs.read_line, of_lines=True, whole=True, private=True),
    Layout("a transcript", transcripts.is_transcript, transcripts.read_transcript, of_lines=True, like_a_script=True),
)


def find_layout(records: Records, *, of_lines: bool) -> Layout | None:
    return next((layout for layout in LAYOUTS if layout.of_lines == of_lines and layout.fits(records)), None)


def read_conversations(file: str, records: Records, layout: Layout | None) -> Iterator[Document]:
    columns, private = records.columns, bool(layout and layout.private)
    for name in columns.given:
        if not any(
            present(row, (column_key(name),)) for row in (records.example, *(columns.turns_of(records.example) or []))
        ):
            raise InputError(f"no column is called {name!r}")
    for number, row in layout.read(records) if layout else read_usual(records):
        try:
            utterances = read_row(with_lists(row, columns), columns)
            if private and len({speaker for speaker, text in utterances if text}) == 1:
                raise InputError("only one person writes in it")
            yield Conversation(file=file, row=number, utterances=utterances, private=private)
        except InputError as error:
            yield Skipped(file=file, row=number, reason=str(error))
