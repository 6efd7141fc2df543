"""The names of the people and places in some books."""

import re
from collections import Counter
from collections.abc import Iterable

_CAPITALISED = re.compile(r"(?:(?<=[a-z,;] )|(?<=r\. )|(?<=rs\. ))[A-Z][a-z]{2,}")
_LOWER = re.compile(r"\b[a-z]{3,}")
_TITLED = re.compile("[一-鿿々ァ-ヶー]{1,6}(?=さん|様|さま|君|ちゃん|氏|先生)")


def find_names(sentences: Iterable[str]) -> Counter[str]:
    """Words that have a capital inside a sentence more often than not or, in Japanese, stand before an honorific."""
    names: Counter[str] = Counter()
    lower: Counter[str] = Counter()
    for text in sentences:
        names.update(
            _CAPITALISED.findall(text) if text.isascii() else _CAPITALISED.findall(text) + _TITLED.findall(text)
        )
        lower.update(_LOWER.findall(text))
    return Counter({name: count for name, count in names.items() if count > lower[name.lower()]})
