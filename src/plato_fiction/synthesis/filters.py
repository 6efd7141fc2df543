"""What is kept of a teacher's writing, and the count of why the rest was not."""

import re
from collections import Counter
from collections.abc import Sequence

from ..data.selection.slurs import holds_slur
from ..inference.disclaimers import is_disclaimer
from ..text.overlap import WordRuns
from ..text.words import bare_words, count_words
from .prompts import wording
from .shelf import Shelf
from .teachers import Written

MESSAGE_WORDS, FEWEST_REPLY_WORDS = range(4, 36), 14
#: Fewer than `evaluate` counts as a copy, since a student stretches what it is taught.
COPIED_WORDS = 10
#: A teacher tacks pieces of the lines that show it the voice on to its replies.
QUOTED_WORDS = 5
#: A phrase is this many words in a row. In Japanese, three are often only the end of a sentence.
PHRASE_WORDS = {"en": 3, "ja": 6}
#: None may be in more than this share of the replies, though any may be in a few.
PHRASE_SHARE, PHRASE_USES = 0.04, 3


class Filters:
    """`message`, `reply` and `aside` return the text to keep, or "" after counting the cause in `dropped`."""

    def __init__(self, shelf: Shelf, count: int) -> None:
        self._known: set[str] = set()
        self.dropped: Counter[str] = Counter()
        self._shelf, self._books = shelf, WordRuns(shelf.prose, COPIED_WORDS)
        self._tics, self._out_of_part = (re.compile(wording(shelf.language)[key]) for key in ("tics", "out_of_part"))
        self._most_uses = max(PHRASE_USES, round(PHRASE_SHARE * count))
        self._phrases: Counter[tuple[str, ...]] = Counter()
        self._messages: set[tuple[str, ...]] = set()

    def allow_names(self, persona: str) -> None:
        self._known = self._shelf.names_in(persona)

    def message(self, written: Written, *, on_topic: bool) -> str:
        text = _whole(written)
        words = tuple(bare_words(text))
        faults = self._faults(written, text, "") | {"too short or long": len(words) not in MESSAGE_WORDS}
        if text := self._unless(
            "messages", faults | {"said before": words in self._messages, "off the topic": not on_topic}, text
        ):
            self._messages.add(words)
        return text

    def reply(
        self,
        written: Written,
        context: str,
        *,
        answers: bool,
        on_topic: bool = True,
        strays: bool = False,
        shown: Sequence[str] = (),
    ) -> str:
        text = _whole(written)
        if not self._shelf.character:  # A character's own way of addressing people is part of them.
            text = self._tics.sub("", text)
            text = text[:1].upper() + text[1:]
        words = bare_words(text)
        phrases = list(zip(*(words[at:] for at in range(PHRASE_WORDS[self._shelf.language])), strict=False))
        faults = self._faults(written, text, context) | {
            "too short or long": count_words(text) < FEWEST_REPLY_WORDS,
            "quoting a sample line": WordRuns(shown, QUOTED_WORDS).found_in(text),
            "not answering": not answers,
            "off the topic": not on_topic,
            "dragging in the topic": strays,
            "repetitive": len(phrases) - len(set(phrases)) > 2,
            "with an overused phrase": any(self._phrases[phrase] >= self._most_uses for phrase in phrases),
        }
        if text := self._unless("replies", faults, text):
            self._phrases.update(set(phrases))
        return text

    def aside(self, written: Written, *, answers: bool = True) -> str:
        """A reply that is off the topic. It may be short, and name anyone."""
        text = _whole(written)
        return self._unless("replies", self._faults(written, text, text) | {"not answering": not answers}, text)

    def _faults(self, written: Written, text: str, context: str) -> dict[str, bool]:
        return {
            "empty": not written.text.strip(),
            "broken off": not text,
            "disclaiming": is_disclaimer(written.text),
            "out of the part": bool(self._out_of_part.search(text)),
            "naming a character": bool(self._shelf.names_in(text) - self._shelf.names_in(context) - self._known),
            "copying the books": self._books.found_in(text),
            "with a slur": holds_slur(text),
        }

    def _unless(self, kind: str, faults: dict[str, bool], text: str) -> str:
        if cause := next((cause for cause, found in faults.items() if found), None):
            self.dropped[f"{kind} {cause}"] += 1
        return "" if cause else text


def _whole(written: Written) -> str:
    text = written.whole.strip()
    if text[:1] in '"“「' and text[-1:] in '"”」':  # Larger teachers like to put the whole in quotes.
        text = text[1:-1]
    return text
