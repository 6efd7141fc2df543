"""What a teacher is shown of the books: passages on the topic, and how their people speak."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import xxhash

from ..data.selection.topic import nearest
from ..errors import InputError
from ..sessions import ASSISTANT, Session, Turn, make_turns
from ..text.embeddings import embed
from ..text.search import terms
from ..text.sentences import split_long
from ..text.words import count_words
from .prompts import wording

#: A passage is long enough to hold a thought, and short enough to be quick for a teacher to read.
PASSAGE_WORDS = range(16, 46)
SUBJECTS = 80
#: Books are casual if this share of their longer speeches is.
CASUAL = 0.6
# A longer run of kanji is often two words.
_CONTENT_WORD = {
    "en": re.compile(r"\b[a-z]{4,}"),
    "ja": re.compile("(?<![一-鿿々])[一-鿿々]{2}(?![一-鿿々])|[ァ-ヶー]{3,}"),
}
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
    """Takes the sessions of some books, in both styles. Speech that is read for a character gives only their words."""

    def __init__(self, sessions: Iterable[Session]) -> None:
        self.sessions = list(sessions)
        self.language = Counter(session["language"] for session in self.sessions).most_common(1)[0][0]
        self.character: str | None = next(filter(None, map(_character, self.sessions)), None)
        self.speech = list(self._texts("speech"))
        self.prose = list(self._texts("narration")) or self.speech

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(json.dumps(self.sessions).encode() + Path(__file__).read_bytes())

    def _texts(self, style: str) -> Iterator[str]:
        return (turn["text"] for each in self.sessions if each["style"] == style for turn in _turns(each))

    @cached_property
    def register(self) -> str:
        is_casual = re.compile(wording(self.language)["casual"]).search
        longer = [text for text in self.speech[:: len(self.speech) // 2000 + 1] if count_words(text) in PASSAGE_WORDS]
        return "casual" if sum(bool(is_casual(text)) for text in longer) > CASUAL * len(longer) else "formal"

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
        pool = general if len(general) >= count // 4 else found
        if not pool:
            lack = f"{self.character} has no speech" if self.character else "These books have no passage"
            raise InputError(f"{lack} long enough to write a conversation from.")
        if len(pool) <= count or not topic:
            return pool[:: max(1, len(pool) // count)][:count]
        rows: Sequence = [{"turns": make_turns([("", passage.text)])} for passage in pool]
        return list(compress(pool, nearest(lambda: rows, len(pool), topic, keep=count / len(pool))))

    def _all_passages(self) -> Iterator[Passage]:
        for session in self.sessions:
            spoken = session["style"] == "speech"
            for turn in _turns(session) if spoken or not self.character else ():
                for text in split_long(turn["text"], PASSAGE_WORDS[-1]):
                    is_whole = text[-1] in ".!?。！？" and not text[0].islower() and not _QUOTE.search(text)
                    if is_whole and count_words(text) in PASSAGE_WORDS:
                        yield Passage(text, session["id"], session["source"], spoken)

    def subjects(self, passages: Sequence[Passage], topic: str | None) -> list[str]:
        """Words for a message to be about: those that mark the passages out from the books, and are near the topic."""
        find = _CONTENT_WORD[self.language].findall
        everywhere = Counter(find("\n".join(self.prose)))
        counts = Counter(word for passage in passages for word in dict.fromkeys(find(passage.text)))
        words = [word for word, _ in counts.most_common(10 * SUBJECTS) if word not in self._names]
        if not words:
            return [topic or ""]
        marked = np.log([counts[word] / (everywhere[word] + 10) for word in words])
        if topic:
            apt = embed(words) @ embed([topic])[0]
        else:  # Nearness to no topic in particular would choose "something" and "most". Long words are seldom vague.
            apt = np.array([min(len(word), 9) * bool(terms(word)) for word in words])
        scores = sum(each / (each.std() + 1e-9) for each in (marked, apt))
        return [words[at] for at in np.argsort(-scores, kind="stable")[:SUBJECTS]]


def _character(session: Session) -> str | None:
    return (session.get("metadata") or {}).get("character")


def _turns(session: Session) -> list[Turn]:
    return [turn for turn in session["turns"] if turn["speaker"] == ASSISTANT or not _character(session)]
