"""Transcripts: `Name: text` lines, perhaps with times, and a blank line between conversations."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby

from ..files.tables import Rows
from .records import Records
from .turns import Said

_TIME = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?(?:\s?[AaPp][Mm]\b)?"
_TIMES = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d,?\s)?{_TIME}(?:\s?(?:--?>?|–)\s?{_TIME})?"
_STAMP = rf"[\[(（【]{_TIMES}[\])）】]"
_LABEL = re.compile(
    rf"""\s*+ (?:[-*]\s|>>\s?|\#{{1,3}}\s)? (?:(?:{_STAMP}|{_TIMES}) \s*+ (?:[-–|]\s)?)?+
    (?P<bold>\*\*|__)? (?P<name>[^\s:："“「『(（\[*] [^:：「。!?！？(（\[*\t\n]{{0,59}}?)
    (?: (?:\s?[(（\[] [^()（）\[\]]{{0,40}} [)）\]]){{0,2}} (?:\s{_TIME})?
        (?P=bold)? \s{{0,8}} (?::(?![\d/])|：) (?P=bold)?
    # Transcription services put the name and the time on a line above the text.
    | (?P=bold)? (?:\s{{2,8}}{_TIME}|\s?{_STAMP}) \s*+$ )""",
    re.VERBOSE,
)
#: In a turn, a time is a stamp only where nobody would say it so.
_STAMPED = re.compile(
    rf"^[ \t]*+(?:{_STAMP}|\d\d:\d\d:\d\d(?:[.,]\d{{1,3}})?) ?|\n{_TIMES}$| ?\(\d\d?:\d\d:\d\d\)"
    rf"| ?\[(?:[a-z]{{4,14}} )?{_TIMES}\]",  # also [inaudible 00:01:05]
    re.MULTILINE,
)
_NO_NAME = re.compile(
    r"(?:title|author|date|time|place|location|duration|participants|attendees|source|subject|topic|summary|notes?"
    r"|p\.?s\.?|language|transcript|(?:step|option|tip|example) \d+|タイトル|日時|日付|場所|参加者|出席者|注)$"
    r"|(?:i|we|you|he|she|it|they|there|here|one|and|but|so|for|my|this|that)\b.* (?-i:[a-z])",
    re.IGNORECASE,
)
_PARTICLES = frozenset("de del della di da dos du la le van von der den ter bin bint ibn al el y of the and".split())
_SENTENCE_ENDS = tuple(".!?…\"”’'。！？」")
_PLAY = re.compile(r"\W{0,12}(?:(?:ACT|SCENE|Act|Scene)\b\W*(?:[IVX\d]|$)|SCENE|Enter [A-Z]|Exeunt|第.{1,3}[幕場])")

#: A line's speaker, or "" if it names none, and the rest of it.
Labelled = tuple[str, str]


def find_labels(lines: Sequence[str], known: Collection[str] = ()) -> list[Labelled]:
    """Words before a colon are a speaker if they come again, or if they look like a name."""
    found = [_LABEL.match(line[:200]) if ":" in line or "：" in line else None for line in lines]
    counts = Counter(label["name"] for label in found if label)
    names = {name for name, count in counts.items() if count > 1 or name in known or _is_name(name)}
    return [
        (label["name"], line[label.end() :]) if label and label["name"] in names else ("", line)
        for label, line in zip(found, lines, strict=True)
    ]


def _is_name(label: str) -> bool:
    words = [word for word in label.split() if word not in _PARTICLES]
    capitals = not any(word.islower() for word in words)
    return (
        not _NO_NAME.match(label)
        and (capitals or len(words) < 3)
        and not re.search("、|[^ぁ-ん][はをが].*[ぁ-ん]$|を", label)
    )


def _survey(lines: Sequence[str]) -> tuple[Counter[str], float]:
    """How often each speaker is named, and what share of the paragraphs name one."""
    speakers: Counter[str] = Counter()
    others, wrapped = 0, False
    for name, text in find_labels(lines):
        if name:
            speakers[name.casefold()] += 1
        elif text.strip() and not wrapped and not _STAMPED.fullmatch(f"\n{text.strip()}"):
            others += not _LABEL.match(text[:200])  # a header counts for neither
        # A label alone, or a long line that stops in mid-sentence, is carried on by the next line.
        wrapped = not text.rstrip().endswith(_SENTENCE_ENDS) and (bool(name) or len(text) > 40)
    return speakers, speakers.total() / max(1, speakers.total() + others)


def is_labelled(lines: Sequence[str]) -> bool:
    speakers, share = _survey(lines)
    return len(speakers) > 1 and share >= (0.4 if sum(count > 1 for count in speakers.values()) > 1 else 0.65)


def is_transcript(text: Records) -> bool:
    return is_labelled(text.head)


def is_only_talk(lines: Sequence[str]) -> bool:
    """Whether a text is too plainly a transcript to be a story that quotes one, or a play."""
    speakers, share = _survey(lines)
    return share >= 0.75 and speakers.total() >= 1.5 * len(speakers) and not any(map(_PLAY.match, lines))


def read_transcript(text: Records) -> Rows:
    head = find_labels(text.head)
    known = {name for name, _ in head}
    blocks = groupby(head, key=lambda line: bool(line[0] or line[1].strip()))
    turns_in_blocks = [sum(bool(name) for name, _ in block) for _, block in blocks]
    # Where each turn stands apart from the next, a blank line cannot be what ends a conversation.
    spaced = turns_in_blocks.count(1) > 2 * sum(count > 1 for count in turns_in_blocks)
    start, lines = 0, list[str]()
    for filled, group in groupby(text.rows, key=lambda line: spaced or bool(line[1].strip())):
        numbers, block = zip(*group, strict=True)
        if not filled:
            continue
        if lines and block[0].rstrip().endswith(_SENTENCE_ENDS) and not find_labels(block[:1], known)[0][0]:
            lines += ["\n", *block]  # another paragraph of the last turn
            continue
        if turns := read_labelled(lines, known):
            yield start, turns
        start, lines = numbers[0], list(block)
    yield start, read_labelled(lines, known)


def read_labelled(lines: Sequence[str], known: Collection[str] = ()) -> list[Said]:
    turns: list[tuple[str, list[str]]] = []
    for name, text in find_labels(lines, known):
        if name:
            turns.append((name.strip("# "), [text]))
        elif turns:
            turns[-1][1].append(text)
    return [Said(name, _STAMPED.sub("", text) if ":" in (text := "".join(parts)) else text) for name, parts in turns]
