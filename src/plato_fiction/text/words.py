"""Words and languages, in English and Japanese."""

import re
import unicodedata
from collections.abc import Iterable

KANJI = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f々〆〇"
_HIRAGANA = "ぁ-ゟ"
_KATAKANA = "ァ-ヺー-ヿｦ-ﾟ"
#: The letters of Japanese, for use inside a character class.
JAPANESE = KANJI + _HIRAGANA + _KATAKANA

_JAPANESE = re.compile(f"[{JAPANESE}]")
_KANA = re.compile("[ぁ-ゟァ-ヺｦ-ﾟ]")
_UNSPACED = re.compile(f"[{JAPANESE}\u3000-\u30ff\uff01-\uff60]")
_SPACED_WORD = re.compile(r"\w(?:\S*\w)?")
_MIXED_WORD = re.compile(
    f"[{KANJI}]{{1,2}}[いうえきくけげしすちっつびみむめりるれん]?"
    f"|[{_KATAKANA}]+"
    f"|[がてでにのはへもをと](?![うっらん])|[{_HIRAGANA}]{{1,2}}[ぁぃぅぇぉゃゅょっーいうるん]?"
    rf"|[^\W{JAPANESE}]+(?:['’.-][^\W{JAPANESE}]+)*"
)
_PUNCTUATION = re.compile(r"[^\w'\s]|_|(?<!\w)'|'(?!\w)")
_SPACES = bytes.maketrans(b"\x1c\x1d\x1e\x1f", b"    ")
_NOT_WORD = bytes(code for code in range(128) if not re.match(r"[\w\s]", chr(code)))
_COMMON_ENGLISH = frozenset(["the", "and", "of", "to", "you", "that", "it", "is", "with", "he", "she"])
_SAMPLE = 3000


def has_japanese(text: str) -> bool:
    return not text.isascii() and bool(_JAPANESE.search(text))


def word_pattern(text: str) -> re.Pattern[str]:
    """The pattern that matches each word of `text`."""
    return _MIXED_WORD if has_japanese(text) else _SPACED_WORD


def split_words(text: str) -> list[str]:
    """The words of a text, without the punctuation around them. Japanese words are estimated from runs of script.

    >>> split_words("“Don't go,” she said.")
    ["Don't", 'go', 'she', 'said']
    >>> split_words("私はコーヒーを飲む。")
    ['私', 'は', 'コーヒー', 'を', '飲む']
    """
    return word_pattern(text).findall(text)


def bare_words(text: str) -> list[str]:
    """The words of `text` without case, width or punctuation."""
    return split_words(_PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold().replace("’", "'")))


def count_words(text: str) -> int:
    """`len(split_words(text))`, several times faster for English."""
    plain = text if text.isascii() else text.replace("“", "").replace("”", "").replace("’", "").replace("—", "")
    if plain.isascii():
        return len(plain.encode().translate(_SPACES, _NOT_WORD).split())
    return len(split_words(text))


def detect_language(text: str) -> str:
    """Either "en" or "ja", or "und" (undetermined) for a text long enough to show that it is neither."""
    if text.isascii():
        return "en"
    if len(text) > 3 * _SAMPLE:
        text = " ".join(text[len(text) * quarter // 4 :][:_SAMPLE] for quarter in (1, 2, 3))
    japanese = len(_JAPANESE.findall(text))
    if japanese * 6 > len(text):
        return "ja" if japanese < 200 or len(_KANA.findall(text)) * 20 > japanese else "und"
    words = text.lower().split()
    return "en" if len(words) < 200 or sum(word in _COMMON_ENGLISH for word in words) * 25 > len(words) else "und"


def join_text(pieces: Iterable[str]) -> str:
    """Join lines or sentences with spaces, except in Japanese, which has none."""
    parts: list[str] = []
    for piece in filter(None, pieces):
        if parts and not (_UNSPACED.match(parts[-1][-1]) or _UNSPACED.match(piece)):
            parts.append(" ")
        parts.append(piece)
    return "".join(parts)
