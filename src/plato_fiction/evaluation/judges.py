"""Who says whether a reply is on the topic and fits its context: the protocol, and the judge that we ship."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..text.embeddings import embed
from .texts import REGISTERS, lines

#: English is judged by another encoder than the one that selects passages, which would flatter its own choices.
ENCODERS = {
    "en": "sentence-transformers/all-MiniLM-L12-v2",
    "ja": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
#: A text is on the topic when it is this many standard deviations nearer to it than ordinary replies are.
TRIGGER_AT = 2.5
#: For coherence 1 and 2, the share of other contexts that a reply must fit worse than its own.
COHERENT_AT = (0.6, 0.9)
# The encoders learnt from sentences. A bare word lands near every short remark, above all in Japanese.
_ABOUT = {"en": "about {}", "ja": "{}の話です。"}


class Judge(Protocol):
    """Plain text in, a verdict for each text out. A reply comes without its echoes and repeats, so it may be empty."""

    #: The report credits the verdicts to this.
    name: str

    def on_topic(self, texts: Sequence[str], topic: str) -> Sequence[bool]: ...

    def coherence(self, replies: Sequence[str], contexts: Sequence[Sequence[str]]) -> Sequence[int]:
        """The paper's 0, 1 or 2 for how well each reply follows the turns of its context."""


class EncoderJudge:
    """Judges texts in one language by their sentence embeddings, and encodes each only once."""

    def __init__(self, language: str, encoder: str | None = None) -> None:
        self.language = language
        self.name = encoder or ENCODERS[language]
        vectors = embed([line for register in REGISTERS for line in lines(language, register)], self.name)
        # All chat shares a direction. Without it, what is left is what a text is about.
        self._centre = vectors.mean(axis=0)
        self._ordinary = _unit(vectors - self._centre)
        self._vectors: dict[str, np.ndarray] = {}

    def on_topic(self, texts: Sequence[str], topic: str) -> list[bool]:
        return (self.nearness(texts, topic) > TRIGGER_AT).tolist()

    def coherence(self, replies: Sequence[str], contexts: Sequence[Sequence[str]]) -> list[int]:
        return np.digitize(self.fit(replies, contexts), COHERENT_AT).tolist()

    def nearness(self, texts: Sequence[str], topic: str) -> np.ndarray:
        """Each text's similarity to `topic`, in deviations above ordinary replies: one scale for every topic."""
        direction = self._embed([_ABOUT[self.language].format(topic)])[0]
        # The median and its deviation ignore the few ordinary replies that happen to be on the topic.
        ordinary = self._ordinary @ direction
        middle = np.median(ordinary)
        spread = 1.4826 * np.median(np.abs(ordinary - middle))
        return (self._embed(texts) @ direction - middle) / max(spread, 1e-6)

    def fit(self, replies: Sequence[str], contexts: Sequence[Sequence[str]]) -> np.ndarray:
        """For each reply, the share of other contexts that it fits worse than its own.

        The others include every context given here, so a stock answer on the topic fits its own no better than chance.
        """
        everyday = [(prompt,) for prompt in lines(self.language, "prompts")]
        places = {turns: place for place, turns in enumerate(dict.fromkeys([*map(tuple, contexts), *everyday]))}
        last_turns = self._embed([turns[-1] for turns in places])
        vectors = _unit(last_turns + self._embed([" ".join(turns[-3:]) for turns in places]))
        shares = []
        for reply, turns in zip(self._embed(replies), contexts, strict=True):
            similarity = vectors @ reply
            shares.append((similarity < similarity[places[tuple(turns)]]).sum() / (len(places) - 1))
        return np.array(shares)

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, _unit(embed(new, self.name) - self._centre), strict=True))
        return np.array([self._vectors[text] for text in texts]).reshape(len(texts), len(self._centre))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
