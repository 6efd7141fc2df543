"""What can be read off a reply's words, with no model: echoes, padding and quiz answers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..text.words import bare_words, count_words, join_text
from .texts import function_words

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_LOOP = re.compile(r"(\D{2,80}?)\1{2,}", re.IGNORECASE)
_NUMERAL = "[〇一二三四五六七八九十百千万]"
_HIRAGANA = re.compile("[ぁ-ゖ]+")
_JOINERS = ("and", "or", "と", "や")
#: A sentence says nothing new once this share of its word pairs has been said.
STALE = 0.75
#: Prose is about half function words. Far below that, text is a list of keywords.
MIN_GRAMMAR = 0.12
#: Words of a reply in which the answer to a quiz question must come, so that reciting a list does not pay.
ANSWER_WITHIN = 30


def _is_grammar(word: str) -> bool:
    return word not in _JOINERS and (word in function_words("en") or bool(_HIRAGANA.search(word)))


def _is_content(word: str) -> bool:
    return word not in function_words("en") and not _HIRAGANA.fullmatch(word)


def _is_keyword_list(tokens: list[str]) -> bool:
    return len(tokens) > 5 and sum(map(_is_grammar, tokens)) < MIN_GRAMMAR * len(tokens)


class _Said:
    """What has been said so far."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self.words: set[str] = set()
        self.pairs: set[tuple[str, str]] = set()
        for text in texts:
            for sentence in _SENTENCE_END.split(text):
                self.add(bare_words(sentence))

    def add(self, tokens: list[str]) -> None:
        self.words.update(tokens)
        self.pairs.update(pairwise(["", *tokens, ""]))

    def covers(self, tokens: list[str]) -> bool:
        """Whether a sentence was said before, nearly word for word or with its words in another order."""
        pairs = list(pairwise(tokens if len(tokens) > 4 else ["", *tokens, ""]))
        if sum(pair in self.pairs for pair in pairs) >= STALE * len(pairs):
            return True
        return len(tokens) > 3 and self.words.issuperset(tokens) and any(map(_is_content, tokens))


@dataclass(frozen=True)
class Reading:
    """A reply taken apart. The judges see only `own`: what is left without echoes, repeats and keyword lists."""

    own: str
    echoes: bool
    repeats: bool
    #: It is a sentence with something in it that the context lacks. "The sea." names a topic but says nothing.
    adds: bool

    @property
    def length(self) -> int:
        return count_words(self.own)


def read_reply(reply: str, context: Sequence[str] = ()) -> Reading:
    """Set a reply's own words apart from what it took from the turns of `context`, or said twice.

    >>> read_reply("I saw a whale. How big was it? How big was it?", ["I saw a whale."])
    Reading(own='How big was it?', echoes=False, repeats=True, adds=True)
    """
    total = len(bare_words(reply))
    text = _LOOP.sub(r"\1", reply + " ")
    repeated = total - len(bare_words(text))
    heard, said = _Said(context), _Said()
    quotable = [turn.strip().rstrip(".!?。！？") for turn in context if count_words(turn) > 3]
    kept, echoed = [], 0
    for sentence in _SENTENCE_END.split(text):
        if not (tokens := bare_words(sentence)):
            continue
        if heard.covers(tokens):
            echoed += len(tokens)
        elif said.covers(tokens):
            repeated += len(tokens)
        elif not _is_keyword_list(tokens):
            for turn in quotable:
                sentence = re.sub(re.escape(turn), "", sentence, flags=re.IGNORECASE)
            echoed += len(tokens) - len(bare_words(sentence))
            said.add(tokens)
            kept.append(sentence.strip())
    own = join_text(kept)
    if _is_keyword_list(tokens := bare_words(own)):
        own, tokens = "", []
    adds = len(tokens) > 3 and any(map(_is_grammar, tokens)) and any(map(_is_content, set(tokens) - heard.words))
    return Reading(own, echoes=2 * echoed >= total > 0, repeats=repeated > 3, adds=adds)


def distinct(replies: Sequence[str], n: int) -> list[tuple[float, int]]:
    """Distinct-n as a weighted mean, so that it can be resampled: each reply's share of novelty, and its n-grams."""
    grams = [list(zip(*(tokens[i:] for i in range(n)), strict=False)) for tokens in map(bare_words, replies)]
    uses = Counter(gram for reply in grams for gram in reply)
    return [(sum(1 / uses[gram] for gram in reply) / max(len(reply), 1), len(reply)) for reply in grams]


def is_correct(reply: str, answers: Sequence[str]) -> bool:
    """Whether a reply gives one of the accepted answers near its start.

    >>> is_correct("It is Paris.", ["paris"]), is_correct("About 17.", ["7"]), is_correct("東京都です", ["東京"])
    (True, False, True)
    """
    start = _run_on(bare_words(reply)[:ANSWER_WITHIN])
    # Latin words and numbers must match whole. Japanese has no spaces to tell by, except around its numerals.
    for answer in filter(None, (_run_on(bare_words(answer)) for answer in answers)):
        edge = "[a-z0-9]" if answer.isascii() else _NUMERAL if re.fullmatch(f"{_NUMERAL}+", answer) else "(?!)"
        if re.search(f"(?<!{edge}){re.escape(answer)}(?!{edge})", start):
            return True
    return False


def _run_on(tokens: list[str]) -> str:
    """Words as text again: with spaces between Latin words only, and no possessives."""
    return re.sub(r" (?=[^\0-\u2fff])|(?<=[^\0-\u2fff]) ", "", " ".join(tokens).replace("'s", ""))


def quiz_level(accuracy: float) -> int:
    """The paper's scale: 0 under 20% right, 2 over 50%, and 1 between."""
    return 0 if accuracy < 0.2 else 1 if accuracy <= 0.5 else 2
