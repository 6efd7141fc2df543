"""The default contexts: what people might say about a topic. They owe nothing to the books, so they can be shared."""

import re
from itertools import cycle

from ..text.words import count_words, join_text
from .texts import lines

#: A longer phrase is probably a sentence, and would read badly inside another in any case.
PHRASE_WORDS = 5

_COMMA = re.compile(r"[,;]\s+(?:and |or )?|[、，；]")
# と and や are also parts of words, unless they stand between two in another script.
_AND = re.compile(r" (?:and|or) |(?<=[^ぁ-ゖ])[とや](?=[^ぁ-ゖ])")
_SENTENCE = re.compile(
    r"[.!?。！？]$|\b(?:I|[Ww]e|[Yy]ou|[Ii]ts?|[Tt]hey|them|their|is|are|was|were|has|have)\b"
    r"|[^ぁ-ゖ][はがを]|(?:です|ます|[るただ])$"
)
_ARTICLE = re.compile("^(?:The|An?) (?=[a-z])")
_SUCH_THINGS = {"en": "this sort of thing", "ja": "そういう世界"}
_FULL_STOP = {"en": ".", "ja": "。"}


def write_openers(topic: str | None, language: str) -> list[str]:
    """A hundred messages that take the parts of `topic` in turn or, without one, some general subjects."""
    templates = lines(language, "openers")
    topic = " ".join((topic or "").split())
    subjects = _parts(topic) or lines(language, "subjects")
    if _SENTENCE.search(topic) or any(count_words(subject) >= PHRASE_WORDS for subject in subjects):
        # A sentence cannot follow "about", so it is said first and the message refers back to it.
        sentence = topic[0].upper() + topic[1:] + _FULL_STOP[language] * topic[-1].isalnum()
        return [join_text([sentence, template.format(_SUCH_THINGS[language])]) for template in templates]
    return [template.format(subject) for template, subject in zip(templates, cycle(subjects))]


def _parts(topic: str) -> list[str]:
    """The items of a list. Without a comma it is no list: "rock and roll" is one thing.

    >>> _parts("The sea, ships and sailing")
    ['the sea', 'ships', 'sailing']
    """
    *first, last = _COMMA.split(topic)
    items = [*first, *_AND.split(last)] if first else [last]
    return [_ARTICLE.sub(lambda article: article[0].lower(), item.strip()) for item in items if item.strip()]
