"""The JSON that chat apps export. Notices, attachments and replies that were discarded are left out."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from operator import itemgetter
from typing import Any

from ...sessions import ASSISTANT, SYSTEM, USER
from ..files.archives import check_size
from ..files.tables import BadRow, Rows
from .columns import Columns, first_value, type_of
from .records import Records, adapted
from .rows import gather
from .turns import Said, text_of

_MESSAGES = ("messages",)
_CHATGPT_CITATION = re.compile(r" ?(?:\ue200(?:file)?cite[^\ue200\ue201]*\ue201|【\d+(?::\d+)?†[^【】]*】)")
_CHATGPT_ENTITY = re.compile(r'\ue200(?:entity\ue202\["\w*", ?"([^"\ue200]*))?[^\ue200\ue201]*\ue201')
#: What follows the sender's name in a notice, or stands alone.
_META_NOTICE = re.compile(
    r" (?:sent (?:an attachment|a (?:photo|video|link|sticker|GIF|voice message|live location))|unsent a message"
    r"|(?:joined|left) the (?:group|call|video chat)|(?:started|missed) (?:an?|your) (?:\w+ )?(?:call|chat)"
    r"|(?:named the group|changed the (?:group|chat|theme)|set (?:the|your|\w+ own) nickname|created a poll:).{0,200}"
    r"|(?:added|removed) .{1,60} (?:to|from) the group|voted for .{1,200} in the poll"
    r"|are now connected on Messenger)\.?|'s poll has multiple updates\.|This poll is no longer available\."
    r"| ?(?:[Rr]eacted \S{1,12} to your message|[Ll]iked a message) ?"
    r"|(?:さん)?が?(?:添付ファイルを送信|メッセージに.{1,12}(?:リアクション|「いいね！」))しました。?"
)
_DISCORD_API = ("channelid", "author", "content", "timestamp", "type")
_DISCORD_CODE = re.compile(r"<(?:@!?(?P<user>\d+)|a?(?P<emoji>:\w+:)\d+|(?:@&|#)\d+|t:\d+(?::\w)?)>")
#: The CSV export has no column for a message's type.
_DISCORD_NOTICES = ("Joined the server.", "Pinned a message.", "Started a thread.", "Started a call that lasted")


def is_chatgpt(table: Records) -> bool:
    return any(isinstance(first_value(row, ("mapping",)), dict) for row in table.head)


def read_chatgpt(table: Records) -> Rows:
    return adapted(table.rows, _chatgpt_turns)


def _chatgpt_turns(chat: Any) -> list[Said]:
    """Edits and retries make a tree. The branch that ends at `current_node` is the one that the user kept."""
    nodes, turns = dict(chat["mapping"]), []
    key = chat.get("current_node") or [key for key, node in nodes.items() if not node.get("children")][-1]
    while node := nodes.pop(key, None):
        key, message = node.get("parent"), node.get("message")
        if not message or (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
            continue
        if message["author"]["role"] in (SYSTEM, USER, ASSISTANT) and message.get("recipient") in (None, "all"):
            text = _CHATGPT_CITATION.sub("", text_of(message["content"].get("parts")))
            turns.append(Said(message["author"]["role"], _CHATGPT_ENTITY.sub(r"\1", text)))
    return turns[::-1]


def is_meta(table: Records) -> bool:
    stamped = table.have("sendername", "timestampms", inside=_MESSAGES)
    return stamped or (table.have("participants") and table.have("sendername", "timestamp", inside=_MESSAGES))


def read_meta(table: Records) -> Rows:
    return adapted(table.rows, _meta_turns)


def _meta_turns(chat: Any) -> list[Said]:
    messages = chat["messages"]
    if "timestamp_ms" in messages[0]:  # newest first, unlike the export of encrypted chats
        messages = messages[::-1]
    turns = [
        Said(_mended(first_value(message, ("sendername",))), _mended(first_value(message, ("content", "text"))))
        for message in sorted(messages, key=lambda message: first_value(message, ("timestampms", "timestamp")))
        if not first_value(message, ("isunsent",)) and not {"call_duration", "users"} & message.keys()
    ]
    return [turn for turn in turns if not _is_meta_notice(turn)]


def _is_meta_notice(turn: Said) -> bool:
    actors = (turn.label, turn.label.partition(" ")[0], "You")
    return any(_META_NOTICE.fullmatch(turn.text.removeprefix(actor)) for actor in actors)


def _mended(value: Any) -> str:
    """Meta writes each byte of UTF-8 as a character of its own."""
    text = text_of(value)
    with suppress(UnicodeError):
        return unicodedata.normalize("NFC", text).encode("latin-1").decode()
    return text


def is_telegram(table: Records) -> bool:
    in_chat = table.have("type", "date", "fromid", "text", inside=_MESSAGES)
    return in_chat or table.have("textentities", inside=_MESSAGES) or any(map(_telegram_chats, table.head))


def _telegram_chats(row: Any) -> list[Any]:
    """The chats in the export of a whole account."""
    parts = [row, first_value(row, ("chats",)), first_value(row, ("leftchats",))]
    lists = [chats for part in parts if isinstance(chats := first_value(part, ("list",)), list)]
    return [chat for chats in lists for chat in chats if isinstance(chat, dict) and "messages" in chat]


def read_telegram(table: Records) -> Rows:
    chats = (chat for _, row in table.rows for chat in _telegram_chats(row) or [row])
    return adapted(enumerate(chats, 1), _telegram_turns)


def _telegram_turns(chat: Any) -> list[Said]:
    """A text with any formatting is a list of its pieces. A deleted account has no name."""
    return [
        Said(
            str(message.get("from") or message.get("from_id", "")),
            "".join(piece if isinstance(piece, str) else piece["text"] for piece in message.get("text") or ""),
        )
        for message in chat["messages"]
        if type_of(message) != "service"
    ]


def is_discord(table: Records) -> bool:
    """As DiscordChatExporter writes it, in JSON or CSV, or as Discord's API gives it."""
    in_json = table.have("channel", "messages") and table.have("author", "content", "type", inside=_MESSAGES)
    return in_json or table.have(*_DISCORD_API) or table.have("authorid", "author", "date", "content", "attachments")


def read_discord(table: Records) -> Rows:
    if table.have("messages"):
        return adapted(table.rows, lambda chat: _discord_turns(chat["messages"]))
    if table.have(*_DISCORD_API):  # newest first
        channels = gather(table.rows, Columns(conversation=("channelid",)))
        return adapted(channels, lambda rows: _discord_turns(sorted(rows, key=itemgetter("timestamp"))))
    return _one_chat(table, lambda row: _discord_turn(str(first_value(row, ("author",))), row, {}))


def _discord_turns(messages: list[Any]) -> list[Said]:
    people = [person for message in messages for person in (message["author"], *message.get("mentions", ()))]
    names = {str(person["id"]): str(first_value(person, ("nickname", "name", "username"))) for person in people}
    spoken = [message for message in messages if type_of(message) in ("default", "reply", "0", "19", "20")]
    return [_discord_turn(names[str(message["author"]["id"])], message, names) for message in spoken]


def _discord_turn(name: str, message: Any, names: dict[str, str]) -> Said:
    def spelt(code: re.Match[str]) -> str:
        return f"@{names[code['user']]}" if code["user"] in names else code["emoji"] or ""

    text = text_of(first_value(message, ("content",))).strip()
    return Said(name.strip(), "" if text.startswith(_DISCORD_NOTICES) else _DISCORD_CODE.sub(spelt, text))


def is_sillytavern(table: Records) -> bool:
    return table.have("name", "isuser", "mes")


def read_sillytavern(table: Records) -> Rows:
    """The first line describes the chat. `mes` is the reply that was chosen among the swipes."""

    def adapt(row: Any) -> Said | None:
        return Said(str(row["name"]), text_of(row["mes"])) if "mes" in row and not row.get("is_system") else None

    return _one_chat(table, adapt)


def _one_chat(table: Records, adapt: Callable[[Any], Said | None]) -> Rows:
    turns, size = [], 0
    for number, turn in adapted(table.rows, adapt):
        if isinstance(turn, BadRow):
            yield number, turn
        elif turn:
            turns.append(turn)
            check_size(size := size + len(turn.text))
    yield 1, turns
