"""Leaving out the turns that hold a slur against a group.

The list, `slurs.b64`, is model-written. It is in base64 so that nobody meets it by chance, in a search or a diff.
Decoded, a line has some spellings, a tab and, if they also have an innocent sense, the pattern that makes them a slur.
In a pattern `{word}` stands for the spellings, and `{insult}` for the words that call someone a name.
"""

import base64
import re
import unicodedata
from functools import cache
from itertools import chain, groupby
from pathlib import Path

from ...sessions import SYSTEM, Session, make_turns, split_prompt

_INSULT = (
    r"\b(?:you|ya|fuckin\w?|stupid|dirty|filthy|damn|damned|goddamn|hates?|such a|call\w* \w+ a|are you a"
    r"|(?:I|you|he|she)(?: am| are| is| was| were|['’](?:m|re|s)) a)['’]? (?:little |old )?"
)
_LOWER_WORDS = bytes(code if chr(code).isalpha() and code < 128 else 32 for code in range(256)).lower()
#: In UTF-8, a Japanese letter starts with a higher byte than these.
_WESTERN = bytes(range(0xE3))
_OTHER_WIDTH = re.compile("[Ａ-ｚｦ-ﾟ]+")


@cache
def _read_list() -> tuple[dict[bytes, re.Pattern[str]], re.Pattern[str]]:
    """The pattern that decides each spelling, and one that finds the Japanese spellings."""
    patterns: dict[bytes, re.Pattern[str]] = {}
    for line in base64.b64decode(Path(__file__).with_suffix(".b64").read_bytes()).decode().splitlines():
        spellings, _, sense = line.partition("\t")
        word = f"(?:{spellings.replace(' ', '|')})"
        word = rf"\b{word}\b" if word.isascii() else word
        pattern = (sense or word).replace("{word}", word).replace("{insult}", _INSULT)
        patterns |= dict.fromkeys(spellings.encode().split(), re.compile(pattern, re.IGNORECASE))
    return patterns, re.compile(b"|".join(spelling for spelling in patterns if not spelling.isascii()).decode())


def holds_slur(text: str) -> bool:
    patterns, japanese = _read_list()
    data, found = text.encode(), set()
    if data.translate(None, _WESTERN):
        text = _OTHER_WIDTH.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), text)
        data, found = text.encode("ascii", "replace"), set(map(str.encode, japanese.findall(text)))
    # Looking the words up first is many times faster than running the patterns.
    found |= patterns.keys() & data.translate(_LOWER_WORDS).split()
    return any(patterns[spelling].search(text) for spelling in found)


def without_slurs(session: Session) -> tuple[list[Session], int]:
    """The stretches of a session between turns with slurs, each under its system prompt, and how many those were."""
    utterances = [(turn["speaker"], turn["text"]) for turn in session["turns"]]
    if not holds_slur("\n".join(chain.from_iterable(utterances))):
        return [session], 0
    marked = {utterance for utterance in utterances if holds_slur("\n".join(utterance))}
    prompt, said = split_prompt(utterances)
    prompt = [utterance for utterance in prompt if utterance not in marked]
    runs = [list(run) for has_slur, run in groupby(said, marked.__contains__) if not has_slur]
    # A lone line of narration is still the book's prose. One of talk answers nothing.
    fewest = 1 if session["style"] == "narration" else 2
    runs = [run for run in runs if sum(speaker != SYSTEM for speaker, _ in run) >= fewest]
    return [{**session, "turns": make_turns(prompt + run)} for run in runs], sum(map(marked.__contains__, utterances))
