"""Matching a question to texts: by their terms, which is quick, and by a model that reads both, which is sharp."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import Stemmer

from .embeddings import load_reranker
from .words import JAPANESE, has_japanese

RERANKERS = {"en": "cross-encoder/ms-marco-MiniLM-L6-v2", "ja": "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"}

#: A tokenizer may not be used by two threads at once.
_RERANKING = threading.Lock()
_TERM = re.compile(rf"[ァ-ヺー]{{2,}}|(?P<kanji>(?:(?![ぁ-ヿ])[{JAPANESE}])+)|[^\W_{JAPANESE}]{{2,}}|\d")
_LATIN_TERM = re.compile(r"[^\W_]{2,}|\d")
_STOP_WORDS = frozenset(
    """about after all also am an and any are as at be because been before being but by can could did didn do does doesn
    don for from had has have he her hers him his how if in into is isn it its ll me might mr mrs much must my no not of
    on or our re shall she should so some than that the their them then there these they this those to too up upon us ve
    very was wasn we were what when where which while who whom whose why with would you your 何 誰 私 彼""".split()
)
_IRREGULAR = {
    form: forms.split()[0]
    for forms in """bear bore born, begin began begun, bite bit bitten, break broke broken, bring brought, build built,
    burn burnt, buy bought, catch caught, choose chose chosen, come came, die died dead death, dig dug, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feel felt, fight fought, find found,
    flee fled, fly flew flown, get got, give gave given, go went gone goes, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, keep kept, know knew known, lead led, leave left, lend lent, lose lost, make made,
    man men, meet met, pay paid, ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, shoot shot,
    sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
    steal stole stolen, strike struck, take took taken, teach taught, tear tore torn, tell told, think thought,
    throw threw thrown, wear wore worn, win won, woman women, write wrote written, child children""".split(",")
    for form in forms.split()[1:]
}


def terms(text: str) -> list[str]:
    """What a text is searched by: the stems of its content words and, in Japanese, its kanji singly and in pairs.

    >>> terms("Who stole the pearls?"), terms("灯台のランプ")
    (['steal', 'pearl'], ['灯', '台', '灯台', 'ランプ'])
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    if not has_japanese(text):
        return [_stem(word) for word in _LATIN_TERM.findall(text) if word not in _STOP_WORDS]
    found: list[str] = []
    for match in _TERM.finditer(text):
        run = match[0]
        found += [*run, *map(str.__add__, run, run[1:], strict=False)] if match["kanji"] else [run]
    return [_stem(word) for word in found if word not in _STOP_WORDS]


@lru_cache(maxsize=2**17)
def _stem(word: str) -> str:
    # A stemmer may not be shared between threads, and takes a microsecond to make.
    return Stemmer.Stemmer("english", 0).stemWord(_IRREGULAR.get(word, word))


def relevance(question: str, texts: Sequence[str], language: str) -> np.ndarray:
    """For each text, the log-odds that it answers the question."""
    pairs = [(question, text) for text in texts]
    with _RERANKING:  # Small batches of like length waste the least on padding.
        return load_reranker(RERANKERS[language]).predict(pairs, batch_size=4, show_progress_bar=False)
