"""Dropping sessions that contain listed words."""

import os
import re
import unicodedata
from pathlib import Path

from ...errors import InputError
from ...sessions import Session
from ...text.words import JAPANESE
from ..files.decoding import decode

# Japanese has no spaces to end a word, so each of its letters is a token, and its words match anywhere.
_TOKEN = re.compile(rf"[{JAPANESE}]|[^\W_{JAPANESE}]+")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


class WordList:
    """Words and phrases, one a line. They match whole words, in any case. A # starts a comment."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            lines = decode(Path(path).read_bytes())[0].splitlines()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        uncommented = (unicodedata.normalize("NFKC", line).partition("#")[0] for line in lines)
        entries = (entry for line in uncommented for entry in re.split("[,;、\t]", line))
        self._phrases: dict[str, set[str]] = {}
        for tokens in filter(None, map(_tokens, entries)):
            self._phrases.setdefault(tokens[0], set()).add(f" {' '.join(tokens)} ")

    def found_in(self, session: Session) -> bool:
        tokens = _tokens("\n".join(turn["text"] for turn in session["turns"]))
        starts = self._phrases.keys() & tokens
        text = f" {' '.join(tokens)} " if starts else ""
        return any(phrase in text for start in starts for phrase in self._phrases[start])
