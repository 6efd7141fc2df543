"""The text files that WhatsApp and LINE export. Notices and stand-ins for attachments are nobody's words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile

from ..files.tables import Rows
from .records import Records
from .turns import Said

# The phone's language and settings decide how these are written.
_DATE = r"\d{1,4}[./年-] ?\d{1,2}[./月-] ?\d{1,4}[.日]?"
_TIME = r"(?:(?:[AP]M|午[前後]|[上下]午|오[전후])\s?)?\d{1,2}[:.]\d\d(?:[:.]\d\d)?(?:\s?[AaPp]\.?\s?[Mm]\.?)?"
_WHEN = rf"(?:{_DATE}[,،]? (?:à |kl\. )?{_TIME}(?: [^\W\d]{{2,12}}\.?)?|{_TIME}, {_DATE})"
_WHATSAPP = re.compile(rf"\u200e?(?:\[{_WHEN}\] |{_WHEN} [-–] )")
_WHATSAPP_SENDER = re.compile(r"(?![^:]{0,60}? (?:changed|created) (?:the |this )?(?:group|subject))([^:\n]{1,60}):\s")
_WHATSAPP_NOTICE = re.compile(
    # An iPhone marks all that the app wrote itself with U+200E. Android's wording has to be known.
    r"\u200e.*| ?<(?:This message was edited|このメッセージは編集されました)>"
    r"|^(?:<[^<>\n]{1,80}>|null|This message was deleted\.?|You deleted this message\.?|Missed (?:\w+ ){1,2}call"
    r"|(?:image|video|audio|sticker|GIF|document|Contact card) omitted|Waiting for this message.*"
    r"|Messages and calls are end-to-end encrypted.*|live location shared|location: https://.*|POLL:(?s:.*)"
    r"|.{1,200}\.\w{2,5} [(（](?:file attached|添付ファイル|ファイル添付済み)[)）]"
    r"|(?:この)?メッセージ[はを]削除(?:されました|しました|済み)。?|不在着信.{0,8})$",
    re.MULTILINE,
)
_DIRECTION_MARKS = dict.fromkeys([0x200F, 0x202A, 0x202C, 0x2068, 0x2069])

_LINE = re.compile(rf"{_TIME}\t")
_LINE_DESKTOP = re.compile(rf"{_TIME} ")
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}|[月火水木金土日](?:曜日)?)"
_LINE_DAY = re.compile(rf"(?:{_WEEKDAY}, )?(?:{_DATE}|[A-Z][a-z]+ \d\d?, \d{{4}})(?: ?[(（]?{_WEEKDAY}[)）]?)?\s*$")
_LINE_KINDS = (
    "Photos?|Stickers?|Videos?|Voice message|File|Album|Contact|Gift"
    "|写真|画像|スタンプ|動画|ボイスメッセージ|ファイル|アルバム|連絡先|プレゼント"
)
_LINE_NOTICE = re.compile(
    rf"\[(?:{_LINE_KINDS}|Location|Notes?|Poll|位置情報|ノート|投票)\]|☎|(?:{_LINE_KINDS})$"
    r"|.{0,60}(?:メッセージの送信を取り消しました|unsent a message)[.。]?$"
)


def _messages(lines: Iterable[str], start: re.Pattern[str]) -> Iterator[str]:
    """What follows each `start` of a line, with the lines that carry it on."""
    parts: list[str] = []
    for line in lines:
        if found := start.match(line):
            if parts:
                yield "".join(parts).rstrip()
            parts = [line[found.end() :]]
        elif parts:
            parts.append(line)
    yield "".join(parts).rstrip()


def _is_common(found: int, lines: list[str]) -> bool:
    return found > 1 and 5 * found >= sum(bool(line.strip()) for line in lines)


def is_whatsapp(text: Records) -> bool:
    starts = filter(None, map(_WHATSAPP.match, text.head))
    return _is_common(sum(bool(_WHATSAPP_SENDER.match(start.string, start.end())) for start in starts), text.head)


def read_whatsapp(text: Records) -> Rows:
    messages = _messages((line.translate(_DIRECTION_MARKS) for _, line in text.rows), _WHATSAPP)
    senders = filter(None, map(_WHATSAPP_SENDER.match, messages))
    yield (
        1,
        [
            Said(name[1].strip("\u200e~\u202f "), _WHATSAPP_NOTICE.sub("", name.string[name.end() :]).strip())
            for name in senders
        ],
    )


def _from_phone(text: Records) -> bool:
    return _is_common(sum(bool(_LINE.match(line)) and line.count("\t") > 1 for line in text.head), text.head)


def is_line(text: Records) -> bool:
    first = next(filter(str.strip, text.head), "")
    if _from_phone(text):
        return first.startswith("[LINE]") or any(map(_LINE_DAY.match, text.head))
    dotted_day = _LINE_DAY.match(first) and re.match(r"\d{4}\.\d\d\.\d\d \w", first)
    return bool(dotted_day) and _is_common(sum(bool(_LINE_DESKTOP.match(line)) for line in text.head), text.head)


def read_line(text: Records) -> Rows:
    lines = (line for _, line in text.rows if not _LINE_DAY.match(line))
    if _from_phone(text):
        # A notice has no name, or no text.
        turns = [Said(name, _unquoted(said)) for name, _, said in (m.partition("\t") for m in _messages(lines, _LINE))]
    else:
        turns = _with_names([message.split(" ", 4) for message in _messages(lines, _LINE_DESKTOP)])
    yield 1, [turn for turn in turns if turn.label and turn.text and not _LINE_NOTICE.match(turn.text)]


def _unquoted(text: str) -> str:
    """A message of several lines is quoted as in CSV."""
    return text[1:-1].replace('""', '"') if "\n" in text and text[0] == text[-1] == '"' else text


def _with_names(messages: list[list[str]]) -> list[Said]:
    """The desktop app puts only a space after a name, so a name is the words that all its messages start with."""
    openings = defaultdict(list)
    for words in messages:
        openings[words[0]].append(words[1:-1])
    lengths = {first: 1 + _shared(rests) for first, rests in openings.items()}
    return [Said(" ".join(words[: lengths[words[0]]]), " ".join(words[lengths[words[0]] :])) for words in messages]


def _shared(lists: list[list[str]]) -> int:
    """How many words several lists all start with."""
    columns = zip(*lists, strict=False) if len(lists) > 1 else ()
    return len(list(takewhile(lambda words: len(set(words)) == 1, columns)))
