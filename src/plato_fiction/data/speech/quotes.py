"""Cut paragraphs at their quote marks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..books import SCENE_BREAK

#: A paragraph as narration, quotation, narration, ... It ends on a quotation only if that is left open.
Parts = list[str]


@dataclass(frozen=True)
class _Style:
    openers: str
    #: Captures a quotation and its closing mark, which is empty where the paragraph ends first.
    quotation: re.Pattern[str]

    def split(self, paragraph: str) -> Parts:
        if self.openers[0] not in paragraph and self.openers[-1] not in paragraph:
            return [paragraph]
        parts = self.quotation.split(paragraph)
        left_open = len(parts) > 1 and not parts[-2]
        del parts[2::3]
        return parts[:-1] if left_open else parts


def _paired(openers: str, closers: str) -> _Style:
    # A mark that hangs on a word or a stop opens nothing, so one lost mark does not turn a paragraph inside out.
    return _Style(openers, re.compile(rf"[{openers}](?<![^\W_].)(?<![.,!?].(?!\w))([^{closers}]*+)(.?)", re.DOTALL))


_DROPPED_START = r"(?i:t(?:is|was|were|will|would|ain|other|ween|wixt)|em|un|cause|bout|til|ud|n)\b|\d\d"
_DROPPED_END = r"(?<=s.)|(?<=in.)|(?<=\b[oiat].)|(?<=\b(?:an|th|wi|ha|yo|fu|ca).)"
#: The text up to and including a mark that follows a stop, provided that nothing opens on the way.
_TO_CLOSER = r"(?:[^‘'’]++|(?<=[^\W_])['’])*+(?<=[.,!?])['’]"
_SINGLE = _Style(
    "‘'",
    re.compile(
        rf"""[‘'] (?<![^\s(\[—–_:-].) (?!(?<=\w\ .)(?:{_DROPPED_START}))
        (
            # A few words quoted in mid-sentence, or a short title, end at the first mark that ends a word,
            (?: (?<=[a-z]\ .) (?:[^'’]++ | ['’](?=\w))*+ | [\w\ ]{{4,30}}+ (?=['’](?!-?\w)(?!{_DROPPED_END})) )
            # unless a likelier end follows: 'Will you mak' the tea?'
            (?! . {_TO_CLOSER} )
            # Other quotations run past one within them, if their own end follows it,
            | (?:[^‘'’]++ | (?<=[\ —-])[‘'](?=[A-Z]) {_TO_CLOSER} (?={_TO_CLOSER}) | ‘
            # and past apostrophes: a mark in a word (don't, sou'-west), at its start ('em),
                | ['’](?=_?[^\W_]|(?<=\w.)-\w)
            # at its end with more to come (the boys' hats), or where it looks cut short (goin', o').
                | (?<=[^\W_])['’](?:(?=\ [^(])|(?!$)(?:{_DROPPED_END})))*+
        ) (.?)""",
        re.VERBOSE,
    ),
)
_VERBS = (
    "call add shout whisper murmur mutter exclaim continu repeat [ei]nquir demand remark observ sigh laugh insist agre "
    "explain snapp growl wonder grumbl mumbl protest suggest retort declar groan gasp plead warn roar yell interrupt"
)
_SAYS = (
    r"(?:sa(?:id|ys)|ask(?:s|ed(?:\ h(?:im|er))?)|answer(?:ed|s)|(?:repl|cr)(?:ied|ies)|began|went\ on|told\ h(?:im|er)"
    rf"|(?:{'|'.join(_VERBS.split())})ed)"
)
_NAME = r"(?:(?:Mrs?|Dr)\.\ )?[A-Z][\w'’-]*(?:\ [A-Z][\w'’-]*){0,2}"
_SUBJECT = rf"(?:he|she|they|we|(?:the|his|her|my|an?)(?:\ [\w-]+){{1,3}}?|{_NAME})"
_DASH = re.compile(r"(?:[—―]{1,2}|–|--|-(?=\ ?[A-Z].*[.!?…]$))\ ?(?=[^-—―\s])")
_DASH_TAG = re.compile(
    rf"""# A tag between dashes: —Yes —said Ann—. Come in.
    (?:(?<=[.,!?…])\ ?|\ )[—–―]\ ?(?P<dashed>(?:(?<!\ )[a-z]|(?:{_SUBJECT}\ )?{_SAYS}\b)[^—–―]*+)
        (?:[—–―](?P<stop>[.,;:]?)|$)
    # Or an unmarked one. It runs to the end of its sentence, or to a comma after which the speech goes on.
    | (?<=[,!?…])\ (?P<bare>(?:{_SAYS}\ {_SUBJECT}|{_SUBJECT}\ (?:\w+ly\ )?{_SAYS})
        (?:\ (?:\w+ly|again|back|out|aloud|then)\b
            |\ (?:to|in|with|at|from|as|after|over|\w+ing)\ [^.,!?]{{1,120}}+){{0,2}}+
        (?:,\ (?:\w+ing|with|as|without)\ [^.,!?]{{1,200}}+){{0,3}}+ (?:[.,:;]|$))""",
    re.VERBOSE,
)


class _Dashes:
    """A dash opens a speech, and nothing closes it, so narration within the paragraph is known only as a tag."""

    openers = "—―–-"

    def split(self, paragraph: str) -> Parts:
        if not (dash := _DASH.match(paragraph)):
            return [paragraph]
        parts, start = [""], dash.end()
        for tag in _DASH_TAG.finditer(paragraph, start):
            narration = tag["bare"] or tag["dashed"].rstrip() + (tag["stop"] or "")
            parts += paragraph[start : tag.start()].strip(), f" {narration} "
            start = tag.end()
        return [*parts, rest, ""] if (rest := paragraph[start:].strip()) else parts


_STYLES: tuple[_Style | _Dashes, ...] = (
    *(_paired('“"', '”"'), _SINGLE, _paired("„", "“”"), _paired("«", "»"), _paired("»", "«"), _paired("”", "”")),
    _Dashes(),
)


def split_quotes(chapters: Sequence[Sequence[str]]) -> Iterator[list[Parts]]:
    """Cut each chapter at the marks that open most of its paragraphs. Other marks are quotations within speech."""
    starts = [Counter(paragraph[:1] for paragraph in chapter) for chapter in chapters]
    votes = [[sum(count[mark] for mark in style.openers) for style in _STYLES] for count in starts]
    book = [sum(column) for column in zip(*votes, strict=True)]
    # The book's habit is worth a few paragraphs, which decides a chapter with little speech.
    habit = [5 * count / (sum(book) or 1) for count in book]
    for chapter, vote in zip(chapters, votes, strict=True):
        style = _STYLES[max(range(len(_STYLES)), key=lambda index: vote[index] + habit[index])]
        yield [style.split(paragraph) for paragraph in chapter]


_BRACKET = re.compile("[「『“」』”]")
_CLOSER = {"「": "」", "『": "』", "“": "”"}
_DETACHED_TAG = re.compile(
    "と(?!ころ|うとう|にかく|もかく|ても|なり|きどき|たん|つぜん|りあえず|うと|っさ)|[^。]{0,20}?[そこ]う(?:[言云い](?:っ[たて]|いなが)|答え|[聞訊]い|尋ね)(?![^。]*、$)"
)
#: How many paragraphs a Japanese speech may run to before its bracket counts as never closed.
_LONGEST_SPEECH = 20


def split_brackets(chapter: Sequence[str]) -> list[Parts]:
    """Cut a Japanese chapter at its outermost brackets, of whichever kind.

    A long speech does not repeat its bracket at each paragraph, so its paragraphs are joined here. So is a tag
    that stands on the line after its speech.
    """
    result: list[Parts] = []
    index = 0
    while index < len(chapter):
        parts, left_open = _outermost(chapter[index])
        index += 1
        if left_open and (end := _closing_paragraph(chapter, index, left_open)) is not None:
            parts, _ = _outermost("".join(chapter[index - 1 : end + 1]))
            index = end + 1
        elif left_open and index < len(chapter) and not chapter[index].startswith(left_open):
            parts[-2:] = ["".join(parts[-2:])]  # There is no telling where this one ends, as with a long letter.
        if result and not result[-1][-1] and len(result[-1]) > 1 and _DETACHED_TAG.match(parts[0]):
            result[-1][-1:] = parts
        else:
            result.append(parts)
    return result


def _outermost(paragraph: str) -> tuple[Parts, str]:
    """The paragraph's parts, and the bracket that it leaves open, if any."""
    parts: Parts = []
    opener, closer, depth, start = "", "", 0, 0
    for match in _BRACKET.finditer(paragraph):
        mark = match[0]
        if depth:
            depth += (mark == opener) - (mark == closer)
            if depth:
                continue
        elif mark in _CLOSER:
            opener, closer, depth = mark, _CLOSER[mark], 1
        else:
            continue
        parts.append(paragraph[start : match.start()])
        start = match.end()
    parts.append(paragraph[start:])
    return parts, opener if depth else ""


def _closing_paragraph(chapter: Sequence[str], start: int, opener: str) -> int | None:
    for index in range(start, min(start + _LONGEST_SPEECH, len(chapter))):
        paragraph = chapter[index]
        if paragraph.startswith((opener, SCENE_BREAK)):
            break
        if paragraph.count(_CLOSER[opener]) > paragraph.count(opener):
            return index
    return None
