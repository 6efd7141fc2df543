"""The text of a reply that may have been stopped at any token."""

import re
import string

from transformers import PreTrainedTokenizerBase

from ..text.sentences import TITLES
from ..text.words import JAPANESE

_BROKEN = "\ufffd"
_ABBREVIATION = "|".join([*TITLES.split(), "St", "vs", "[A-HJ-Z]", r"\w\.\w"])
# `split_sentences` takes its text to be complete, so it finds a sentence in "2." and an end in "Mr.".
_ENDING = re.compile(
    rf"""
    # These only look like ends: an abbreviation, a list's number, what may go on as a decimal, and a heading.
    \b(?:{_ABBREVIATION})\. | (?:^|(?<=[:：.。]))[ *]*\d+[.．] | (?<!\d)\d{{1,3}}[.．]\Z | ^\#.*
    | (?P<end>
        [.!?…]++ ["'”’)*_]*+ (?= [ ]*$ | [ ]+[^a-z ] )
        | (?: [。！？] | (?<=[{JAPANESE}])[.．!?] )++ [」』）"”*]*+ (?! (?<=[」』）！？!?])(?:と|って|、) )
        | [^\W\d] (?=[ ]*\n)  # A line with no stop, as in a list or a poem.
    )""",
    re.VERBOSE | re.MULTILINE,
)


def decode(tokenizer: PreTrainedTokenizerBase, tokens: list[int]) -> str:
    """The whole characters of a reply. A last one that has only some of its bytes is left out."""
    text = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    if text.endswith(_BROKEN):
        # SentencePiece then also loses the characters before it, until its bytes (three at most) are cut off.
        shorter = [tokens[:-cut] for cut in (1, 2, 3)]
        texts = tokenizer.decode(shorter, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        text = max((text.rstrip(_BROKEN) for text in [text, *texts]), key=len)
    return text.rstrip(f"{_BROKEN}{string.whitespace}").strip()


def whole_sentences(text: str) -> str:
    """A text up to the end of its last whole sentence, or "" if it has none.

    >>> whole_sentences("We sailed at dawn. The mate, Mr.")
    'We sailed at dawn.'
    """
    return text[: max((found.end() for found in _ENDING.finditer(text) if found["end"]), default=0)]
