"""Undoing the spaces that a tokenizer left, which a model would otherwise learn to write."""

import re

_TOKENIZED = re.compile(r"\w (?:[,.?!](?: |$)|’ \w|'(?:s|m|re|ve|ll|d)\b|n't\b)", re.MULTILINE)
_NATURAL = re.compile(r"[a-z]{2}[,.?!](?: |$)", re.MULTILINE)
_REPAIRS = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r" ?’ (?=(?i:s|t|m|d|re|ve|ll|clock|am)\b)| ' (?=(?:s|t|m|d|re|ve|ll)\b)", "'"),
        (r" ’ (?<=\bO ’ )| ’(?<=[sn] ’)(?= )", "'"),
        (r" (?=(?:'(?:s|m|d|re|ve|ll)|n't)\b)", ""),
        (r"\b(gon|wan) (?=na\b)|\b(got) (?=ta\b)", r"\1\2"),
        (r"`` ?| ?''", '"'),
        (r'(?<!\S)" ([^"\n]{1,300}) "(?!\w)', r'"\1"'),
        (r" (?=[,.?!;:%]+(?:[\s\"”)]|$)|[)”])", ""),
        (r"([(“]) |([$£¥￥]) (?=\d)", r"\1\2"),
        (r"([.?!])(?<=[a-z]{2}.)(?=[A-Z](?:[a-z' ]))", r"\1 "),
    ]
]


def untokenize(texts: list[str]) -> list[str]:
    """Repair the turns of one conversation, if it was tokenized.

    >>> untokenize(["I ’ m late , are n't I ?", "Yes.Hurry up ."])
    ["I'm late, aren't I?", 'Yes. Hurry up.']
    """
    whole = "\n".join(texts)
    spaced = len(_TOKENIZED.findall(whole))
    if spaced < 2 or "```" in whole or spaced <= 2 * len(_NATURAL.findall(whole)):
        return texts
    whole = "\n\0\n".join(texts)
    for pattern, replacement in _REPAIRS:
        whole = pattern.sub(replacement, whole)
    return whole.split("\n\0\n")
