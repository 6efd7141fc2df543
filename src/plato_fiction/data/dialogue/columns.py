"""The names under which corpora keep their turns, speakers and text."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from ..files.tables import column_key
from ..options import Options

Names = tuple[str, ...]

#: Columns that hold one exchange: what was said, and the reply.
PAIRS = (
    ("src", "tgt"),
    ("prompt", "response"),
    ("prompt", "completion"),
    ("instruction", "output"),
    ("instruction", "response"),
    ("question", "answer"),
    ("query", "response"),
    ("context", "response"),
    ("input", "output"),
    ("user", "assistant"),
    ("human", "assistant"),
)
#: Columns that only describe a turn, and so are known not to hold its speaker, its conversation or a reply.
_DESCRIBING = re.compile(
    "time|date|day|year|month|created|emotion|sentiment|acts?$|label|intent|lang|score|rating|split|source|summary|title"
    "|parent|replyto|rank|^(?:message|utterance|line)?(?:id|index|idx|no|number)$|日時|日付|時刻|感情"
)


@dataclass(frozen=True)
class Columns:
    """Each field lists names as `column_key` spells them, the likeliest first."""

    turns: Names = (
        *("messages", "conversations", "conversation", "turns", "utterances", "dialogue", "dialog"),
        *("edus", "chat", "history", "log", "content", "lines"),
    )
    speaker: Names = (
        *("role", "from", "speaker", "speakername", "speakerid", "agent", "interlocutorid", "author", "sender"),
        *("character", "name", "username", "user", "userid", "speakeridx", "話者", "発話者", "名前"),
        *("sendername", "authorname", "authorid"),
    )
    text: Names = ("content", "text", "value", "utterance", "message", "msg", "body", "line", "発話", "発言", "本文")
    conversation: Names = (
        *("conversationid", "dialogueid", "dialogid", "convid", "sessionid", "chatid", "threadid"),
        *("conversation", "dialogue", "dialog", "session", "thread", "会話id", "対話id"),
    )
    order: Names = ("turnid", "turn", "turnindex", "turnidx", "utteranceid", "utteranceidx", "utteranceindex")
    system: Names = (
        *("system", "systemprompt", "systemmessage", "systemmsg", "systeminstruction", "systeminstructions"),
        *("systemtext", "systemcontent", "sysprompt", "sysmsg", "developermessage", "preamble"),
        *("persona", "personas", "personality", "システムプロンプト", "システムメッセージ", "ペルソナ"),
    )
    #: The names that the user gave, which must be found.
    given: Names = ()

    @classmethod
    def of(cls, options: Options) -> Self:
        """The usual names, after the ones that the user gave."""
        given = {name: getattr(options, f"{name}_column") for name in ("turns", "speaker", "text", "conversation")}
        names = {name: (column_key(column), *getattr(cls, name)) for name, column in given.items() if column}
        return cls(**names, given=tuple(filter(None, given.values())))

    def names(self) -> list[str]:
        return [*self.turns, *self.speaker, *self.text, *self.conversation, *(name for pair in PAIRS for name in pair)]

    def unknown(self, row: dict[str, Any]) -> list[str]:
        """The row's columns whose meaning we do not know."""
        known = present(row, (*self.names(), *self.order, *self.system))
        return [column for column in row if column not in known and not _DESCRIBING.search(column_key(column))]

    def turns_of(self, row: Any) -> list[Any] | None:
        """The list of turns in a row that holds a whole conversation."""
        if isinstance(row, list):
            return row
        for column in present(row, self.turns):
            if column == "content" and "role" in row:  # the parts of one message
                continue
            value = row[column]
            if isinstance(value, dict) and value and all(isinstance(inner, list) for inner in value.values()):
                # Older Hub datasets turn a list of records into a record of lists.
                return [dict(zip(value, turn, strict=False)) for turn in zip(*value.values(), strict=False)]
            if isinstance(value, list):
                return value
        return None

    def fit(self, row: Any) -> bool:
        """Whether this row is plainly part of a dialogue corpus."""
        turns = self.turns_of(row)
        return bool(
            (turns and not isinstance(turns[0], str))
            or (present(row, self.conversation) and present(row, self.speaker))
            or len(present(row, PAIRS[0])) == 2
        )


def present(row: Any, names: Names) -> Names:
    """The row's columns that go by one of these names, in the order of the names."""
    return _present(tuple(row), names) if isinstance(row, dict) else ()


def listed(row: Any) -> str:
    """A row's columns, for a message."""
    return ", ".join(map(str, row))[:200] if isinstance(row, dict) else "none"


def type_of(record: Any) -> str:
    """A record's `type`, without what varies when a file is edited by hand."""
    return column_key(unicodedata.normalize("NFKC", str(first_value(record, ("type",))))).rstrip(".")


def first_value(row: Any, names: Names) -> Any:
    for column in present(row, names):
        if row[column] not in (None, ""):
            return row[column]
    return None


@lru_cache(maxsize=256)
def _present(columns: Names, names: Names) -> Names:
    keys = {column_key(column): column for column in reversed(columns)}
    return tuple(keys[name] for name in names if name in keys)
