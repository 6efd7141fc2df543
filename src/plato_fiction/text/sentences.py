"""Cutting text into sentences, and long utterances into shorter ones."""

import re
from collections.abc import Iterator
from itertools import pairwise
from string import ascii_letters

import sentencex

from .words import word_pattern

# The splitter cuts before these, but they carry a sentence on: `'Go!' she said`, `「行け。」と言った`.
_CARRIES_ON = re.compile(r"[a-z,;:)\]”’」』）、]")
_QUOTATIVE = re.compile(r"と(?!ころ|にかく|もかく|うとう|ても|つぜん)|って|など|なんて")
# ...and it takes this for a decimal point.
_STOP_BEFORE_DIGIT = re.compile(r"(?<=。)(?=[0-9a-z])")
TITLES = "Mr Mrs Ms Mx Messrs Dr Prof Rev Hon Mme Mlle Capt Col Gen Lt Lieut Maj Sgt Adm Gov Mt Fr Wm Geo Chas Thos"
#: Abbreviations that always lead up to another word,
_LEADING = frozenset(f"{TITLES} {TITLES.upper()} e.g i.e viz vs cf".split())
#: and those that may end a sentence: `St. John` and `J. Smith`, but `Baker St. He left`.
_EITHER = re.compile(r"(?:\w\.)*[A-HJ-ZＡ-Ｚ]|MM|St|ST|[ap]\.m")
_OPENS_SENTENCE = re.compile(r"[“‘\"'「]|(?:I|He|She|It|We|You|They|Then?|There|That|This|But|And|So|An?|In)\b[^.]")
#: `No. 5` and `３．５`.
_NUMBERING = re.compile(r"(?i:no|vol|ch|pp?)|[０-９]+")
_LETTERS = ascii_letters + "0123456789.'’０１２３４５６７８９ＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ"
_OPENS_QUOTE = re.compile(r"(?<![\w.,;!?])['‘](?!(?:em|[Tt]is|[Tt]was)\b)(?=[\w\"“])")
_CLOSES_QUOTE = re.compile(r"(?<=\S)['’](?!\w)")
#: From the strongest to none at all.
_PAUSES = [re.compile(marks) for marks in ("[.!?。．！？…]", "[;:—―]|--", "[,、，]", "")]
#: The splitter's time grows with the square of a text's length, so it is given at most this many characters.
_WINDOW = 8000


def split_sentences(paragraph: str, language: str = "en") -> list[str]:
    """The sentences of one paragraph. A quotation stays whole, together with its speech tag.

    >>> split_sentences("'Stop! Wait!' cried Mr. Lee. Nobody did.")
    ["'Stop! Wait!' cried Mr. Lee.", 'Nobody did.']
    """
    pieces = [paragraph[start:end] for start, end in pairwise([0, *_boundaries(paragraph, language), len(paragraph)])]
    if language == "ja" and _STOP_BEFORE_DIGIT.search(paragraph):
        pieces = [part for piece in pieces for part in ([piece] if "「" in piece else _STOP_BEFORE_DIGIT.split(piece))]
    if len(pieces) < 2:
        return [paragraph.strip()] if paragraph.strip() else []
    single_quotes = language != "ja" and ("‘" in paragraph or " '" in paragraph or paragraph[0] == "'")
    sentences: list[list[str]] = []
    last, quoted = "", False
    for piece in pieces:
        if last and (quoted or _continues(last, piece)):
            sentences[-1].append(piece)
        else:
            sentences.append([piece])
        if single_quotes:
            quoted = _ends_quoted(piece, quoted)
        last = piece
    return [text for parts in sentences if (text := "".join(parts).strip())]


def _boundaries(text: str, language: str) -> Iterator[int]:
    """Where the splitter would cut."""
    if not text.isprintable():  # it crashes on a wide or no-break space after an initial
        text = re.sub(r"[^\S\n]", " ", text)
    start = cut = 0
    while start < len(text):
        # The second half of a window is read again, as it may end inside a quotation.
        stop = start + _WINDOW // 2 if start + _WINDOW < len(text) else len(text)
        end = start
        for piece in sentencex.segment("ja" if language == "ja" else "en", text[start : start + _WINDOW])[:-1]:
            end += len(piece)
            cut = end - piece.endswith((" “", " ‘", ' "'))  # it leaves an unclosed quote mark with the sentence before
            yield cut
            if cut >= stop:
                break
        start = cut if start < cut and stop < len(text) else stop


def _continues(last: str, piece: str) -> bool:
    if last[-1] in "」』）":
        return bool(_QUOTATIVE.match(piece) or _CARRIES_ON.match(piece))
    if last[-1] == "。":
        return piece[0] in "」』）"
    return bool(_CARRIES_ON.match(piece) or ends_abbreviated(last, piece))


def _before_stop(text: str) -> str:
    """The last word, if a full stop follows it."""
    tail = text[-12:].rstrip("_ \t\n\xa0\u3000")
    return tail[len(tail[:-1].rstrip(_LETTERS)) : -1].lstrip(".'’") if tail.endswith((".", "．")) else ""


def ends_in_title(text: str) -> bool:
    return _before_stop(text) in _LEADING


def ends_abbreviated(text: str, following: str) -> bool:
    """Whether the full stop at the end of `text` only shortens a word, so that `following` belongs with it.

    >>> ends_abbreviated("Now, Mr.", "Holmes"), ends_abbreviated("It was Plan B.", "She knew.")
    (True, False)
    """
    word = _before_stop(text)
    if _EITHER.fullmatch(word):
        return not _OPENS_SENTENCE.match(following)
    return word in _LEADING or (following[:1].isdigit() and bool(_NUMBERING.fullmatch(word)))


def _ends_quoted(piece: str, quoted: bool) -> bool:
    opened = max((mark.start() for mark in _OPENS_QUOTE.finditer(piece)), default=-1)
    return (quoted or opened >= 0) and not _CLOSES_QUOTE.search(piece, opened + 1)


def split_long(text: str, max_words: int, min_words: int = 1) -> list[str]:
    """Cut a text into pieces of at most `max_words`, at the strongest pauses, losing nothing.

    >>> split_long("It rained all day, so we stayed in and read.", max_words=7)
    ['It rained all day,', 'so we stayed in and read.']
    """
    if len(text) <= max_words:
        return [text]
    words = [word.span() for word in word_pattern(text).finditer(text)]
    fewest = max(1, min(max(min_words, max_words // 4), (max_words + 1) // 2))
    pieces, first, start = [], 0, 0

    def may_cut(at: int, pause: re.Pattern[str]) -> bool:
        end, start = words[at - 1][1], words[at][0]
        return bool(pause.search(text, end, start)) and not ends_abbreviated(
            text[max(0, start - 10) : start], text[start : start + 10]
        )

    while len(words) - first > max_words:
        candidates = range(min(first + max_words, len(words) - fewest), first + fewest - 1, -1)
        first = next((at for pause in _PAUSES for at in candidates if may_cut(at, pause)), candidates[0])
        # An opening quote or bracket goes with the word that follows it.
        gap = text[words[first - 1][1] : words[first][0]]
        end = words[first - 1][1] + (gap.rindex(" ") if " " in gap else len(gap.rstrip("「『（")))
        pieces.append(text[start:end].strip())
        start = end
    return [*pieces, text[start:].strip()]
