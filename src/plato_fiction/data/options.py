"""The options of a conversion, checked once for every interface."""

import codecs
import os
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, get_args

from ..errors import InputError, check_count
from ..sessions import Style


@dataclass(frozen=True, kw_only=True)
class Options:
    """How files become sessions.

    Attributes:
        style: "narration" (the whole text, one speaker), "speech" (what the characters say) or "dialogue" (a corpus).
        min_words: Narration merges sentences until an utterance has this many words.
        max_turns: Turns in a session. By default 8 for books; the conversations of a corpus stay whole.
        max_words: Longer turns are split. By default 100 for narration (or 3 x `min_words`, if that is more) and 600
            for speech; the turns of a corpus stay whole.
        character: Keep only the sessions in which this person speaks, as the assistant. Any of their names will do.
        topic: Keep only the sessions nearest to this description.
        keep: The share of sessions that `topic` keeps.
        exclude: A file of words or phrases, one a line. Sessions that contain one are dropped.
        encoding: The encoding of text files, where it cannot be detected.
        keep_duplicates: Keep repeated books and sessions.
        keep_slurs: Keep the turns that hold a slur against a group.
        text_column: The column that holds a story or an utterance, if its name is unusual.
        speaker_column: Likewise for the speaker of an utterance.
        turns_column: Likewise for a conversation's list of turns.
        conversation_column: Likewise for the conversation id in a table with a row per utterance.
    """

    style: Style = "narration"
    min_words: int = 12
    max_turns: int | None = None
    max_words: int | None = None
    character: str | None = None
    topic: str | None = None
    keep: float = 0.25
    exclude: str | os.PathLike[str] | None = None
    encoding: str | None = None
    keep_duplicates: bool = False
    keep_slurs: bool = False
    text_column: str | None = None
    speaker_column: str | None = None
    turns_column: str | None = None
    conversation_column: str | None = None

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Without a `style`, books are read as narration, or as speech if there is a `character`."""
        keywords["style"] = keywords.get("style") or ("narration" if keywords.get("character") is None else "speech")
        names = [field.name for field in fields(cls)]
        for name in keywords.keys() - names:
            close = get_close_matches(name, names, n=1)
            advice = f"did you mean {close[0]!r}?" if close else f"the options are {', '.join(names[1:])}"
            raise InputError(f"unknown option {name!r}; {advice}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.style not in get_args(Style):
            raise InputError(f"unknown style {self.style!r}; choose narration, speech or dialogue")
        check_count("min_words", self.min_words)
        for name in ("max_turns", "max_words"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        if self.style == "narration" and self.max_words and self.max_words < self.min_words:
            raise InputError(f"max_words ({self.max_words}) is less than min_words ({self.min_words})")
        if not isinstance(self.keep, int | float) or not 0 < self.keep <= 1:
            raise InputError(f"keep is a share above 0 and up to 1, not {self.keep!r}")
        if self.topic is not None and not (isinstance(self.topic, str) and self.topic.strip()):
            raise InputError(f"topic must be a few words, not {self.topic!r}")
        if self.character is not None and not (isinstance(self.character, str) and self.character.strip()):
            raise InputError(f"character must be a name, not {self.character!r}")
        if self.character and self.style == "narration":
            raise InputError("narration has no characters; choose the style speech or dialogue")
        if self.exclude is not None and not Path(self.exclude).is_file():
            raise InputError(f"{self.exclude}: no such file of words to exclude")
        if self.encoding is not None:
            try:
                "a".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(f"unknown encoding {self.encoding!r}") from None

    @property
    def turn_limit(self) -> int | None:
        return self.max_turns or (None if self.style == "dialogue" else 8)

    @property
    def word_limit(self) -> int:
        return self.max_words or (max(100, 3 * self.min_words) if self.style == "narration" else 600)
