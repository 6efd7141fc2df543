"""What a teacher is shown of the books: passages on the topic, and how their people speak."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import xxhash

from ..data.selection.topic import nearest
from ..errors import InputError
from ..sessions import Session, make_turns
from ..text.sentences import split_long
from ..text.words import count_words, split_words, word_pattern

#: A passage is long enough to hold a thought, and short enough to be quick for a teacher to read.
PASSAGE_WORDS = range(16, 46)
OPENINGS, OPENING_WORDS = 60, 3
_CAPITALISED = re.compile(r"(?<=[a-z,;] )[A-Z][a-z]+")
_HONORIFIC = re.compile("[一-鿿々ァ-ヶー]{2,6}(?=さん|様|さま|君|ちゃん|氏)")
_QUOTE = re.compile("[\"“”「」‘]|(?<![\\w,.;!?])'")


@dataclass(frozen=True)
class Passage:
    text: str
    #: The id and the source of the session that it is from.
    place: str
    source: str
    spoken: bool


class Shelf:
    """Takes the sessions of some books, in both styles."""

    def __init__(self, sessions: Iterable[Session]) -> None:
        self.sessions = list(sessions)
        self.language = Counter(session["language"] for session in self.sessions).most_common(1)[0][0]
        self.speech = list(self._texts("speech"))
        self.prose = list(self._texts("narration")) or self.speech

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(json.dumps(self.sessions).encode() + Path(__file__).read_bytes())

    def _texts(self, style: str) -> Iterator[str]:
        return (turn["text"] for each in self.sessions if each["style"] == style for turn in each["turns"])

    @cached_property
    def _names(self) -> set[str]:
        """Words that the books hardly ever write in lower case or, in Japanese, write before an honorific."""
        text = "\n".join(self.prose)
        if self.language == "ja":
            return {name for name, count in Counter(_HONORIFIC.findall(text)).items() if count > 2}
        lower = Counter(re.findall(r"\b[a-z]+", text))
        found = Counter(_CAPITALISED.findall(text))
        return {name for name, count in found.items() if count > lower[name.lower()]} - {"God", "Heaven", "Providence"}

    def names_in(self, text: str) -> set[str]:
        if self.language == "ja":
            return {name for name in self._names if name in text}
        return self._names.intersection(re.findall("[A-Z][a-z]+", text))

    def passages(self, topic: str | None, count: int) -> list[Passage]:
        """Up to `count` passages, nearest the topic. Those that name nobody make sense outside their story."""
        found = list({passage.text: passage for passage in self._all_passages()}.values())
        general = [passage for passage in found if not self.names_in(passage.text)]
        pool = general if len(general) >= count else found
        if not pool:
            raise InputError("These books have no passage long enough to write a conversation from.")
        if len(pool) <= count or not topic:
            return pool[:: max(1, len(pool) // count)][:count]
        rows: Sequence = [{"turns": make_turns([("", passage.text)])} for passage in pool]
        return list(compress(pool, nearest(lambda: rows, len(pool), topic, keep=count / len(pool))))

    def _all_passages(self) -> Iterator[Passage]:
        for session in self.sessions:
            spoken = session["style"] == "speech"
            for turn in session["turns"]:
                for text in split_long(turn["text"], PASSAGE_WORDS[-1]):
                    is_whole = text[-1] in ".!?。！？" and not text[0].islower() and not _QUOTE.search(text)
                    if is_whole and count_words(text) in PASSAGE_WORDS:
                        yield Passage(text, session["id"], session["source"], spoken)

    def openings(self) -> list[str]:
        """The commonest ways in which a longer speech begins."""
        counts: Counter[str] = Counter()
        for text in self.speech:
            if len(words := list(word_pattern(text).finditer(text[:200]))) >= PASSAGE_WORDS[0]:
                counts[text[: words[OPENING_WORDS - 1].end()]] += 1
        common = (text for text, count in counts.most_common() if count > 1 and not self.names_in(text))
        return [text for text in common if not _is_about_someone(text)][:OPENINGS]


def _is_about_someone(opening: str) -> bool:
    """Such an opening belongs to its scene, and would have a reply talk of someone whom the user never brought up."""
    return not {"he", "she", "him", "her", "his", "they", "彼", "彼女"}.isdisjoint(split_words(opening.lower()))
