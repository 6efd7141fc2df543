"""Who speaks in a set of books, and making one of them the assistant."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import groupby

from ..errors import InputError
from ..sessions import ASSISTANT, SYSTEM, USER, Session, make_turns
from ..text.words import bare_words, count_words
from .speech import Person, is_stranger

#: The length, in words, of the line that best shows how someone talks.
_SAMPLE_WORDS = 16
_NEAREST = 5
#: How many earlier bearers of a name are compared with a new one, so that a thousand Toms cost no more than a few.
_NAMESAKES = 20
_HONORIFIC = re.compile("(?<=.)(?:さん|さま|ちゃん|くん|君|様|氏)$")


@dataclass(eq=False)
class Character:
    """Someone who speaks, in one book or several."""

    #: The fullest name that the books use.
    name: str
    #: The other ways in which they are named.
    aliases: list[str] = field(default_factory=list)
    turns: int = 0
    words: int = 0
    #: One of their lines.
    sample: str = ""
    #: For each `source` in which they speak, the `speaker` of their turns there.
    speakers: dict[str, list[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [self.name, *self.aliases]

    def absorb(self, other: Character) -> None:
        names = dict.fromkeys(self.names + other.names)
        self.name = max(self.name, other.name, key=lambda name: (len(_words(name)), len(name)))
        self.aliases = [name for name in names if name != self.name]
        self.sample = self.sample if self.words >= other.words else other.sample
        self.turns, self.words = self.turns + other.turns, self.words + other.words
        for source, speakers in other.speakers.items():
            self.speakers.setdefault(source, []).extend(speakers)


def count_cast(sessions: Iterable[Session], people: Mapping[str, Mapping[str, Person]]) -> list[Character]:
    """Everyone who speaks under a name or a description, the most talkative first.

    `people` has what each source says of its speakers. It is read only after the sessions.
    """
    books: defaultdict[str, dict[str, Character]] = defaultdict(dict)
    misfit: dict[Character, int] = {}
    for session in sessions:
        book = books[session["source"]]
        for speaker, turns in groupby(_named_turns(session), key=lambda turn: turn[0]):
            if speaker in (SYSTEM, USER, ASSISTANT) or is_stranger(speaker):
                continue
            if speaker not in book:
                book[speaker] = Character(speaker, speakers={session["source"]: [speaker]})
            character = book[speaker]
            character.turns += 1
            for _, text in turns:
                character.words += (words := count_words(text))
                if character not in misfit or abs(words - _SAMPLE_WORDS) < misfit[character]:
                    character.sample, misfit[character] = text, abs(words - _SAMPLE_WORDS)
    for source, book in books.items():
        for speaker, character in book.items():
            if person := people.get(source, {}).get(speaker):
                character.name, character.aliases = person.name, list(person.aliases)
    return sorted(_merge_series(book.values() for book in books.values()), key=lambda character: -character.words)


def _merge_series(books: Iterable[Iterable[Character]]) -> list[Character]:
    """Join those who come back in a later book. A lone "Tom" is an earlier "Tom Sawyer" only if others return too."""
    cast: list[Character] = []
    bearers: defaultdict[str, list[Character]] = defaultdict(list)
    by_name: dict[str, Character] = {}
    for book in books:
        earlier = {
            character: {
                other: None for name in character.names for other in bearers[_key(name)][-_NAMESAKES:]
                if _may_be_one(character, other)
            }
            for character in book
        }  # fmt: skip
        is_sequel = sum(bool(others) and _is_name(character.name) for character, others in earlier.items()) > 1
        for character, others in earlier.items():
            likely = [other for other in others if is_sequel or _share_full_name(character, other)]
            known = by_name.get(_key(character.name)) or (likely[0] if len(likely) == 1 else None)
            if known:
                known.absorb(character)
            else:
                cast.append(known := character)
            by_name[_key(known.name)] = known
            for name in character.names:
                if known not in bearers[_key(name)][-_NAMESAKES:]:
                    bearers[_key(name)].append(known)
    return cast


def _may_be_one(one: Character, other: Character) -> bool:
    """Whether the fullest name of one is among the other's names, or within the fullest of them."""
    return _is_name(one.name) and _is_name(other.name) and (_goes_by(one, other.name) or _goes_by(other, one.name))


def _goes_by(character: Character, name: str) -> bool:
    return _key(name) in map(_key, character.names) or set(_words(name)) <= set(_words(character.name))


def _share_full_name(one: Character, other: Character) -> bool:
    return any(" " in key for key in {*map(_key, one.names)} & {*map(_key, other.names)})


def _is_name(label: str) -> bool:
    return not label.rpartition(" ")[2].islower() and label not in ("Narrator", "語り手")


def _words(name: str) -> list[str]:
    return _key(name).split()


def _key(name: str) -> str:
    """A name without its case, width, punctuation or Japanese honorific."""
    parts = (_HONORIFIC.sub("", "".join(bare_words(part))) for part in re.split(r"[\s.・＝]+", name))
    return " ".join(filter(None, parts)) or name


def find_character(cast: list[Character], name: str) -> Character:
    """The one who goes by `name`, which may be any alias or part of one, in any letter case.

    Raises:
        InputError: Nobody has that name, or several people do. The message lists the nearest.
    """
    key, words = _key(name), set(_words(name))
    found = (
        [each for each in cast if _key(each.name) == key]
        or [each for each in cast if key in map(_key, each.aliases)]
        or [each for each in cast if any(words <= set(_words(alias)) for alias in each.names)]
    )
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{name!r} could be {_listed(found)}; give the full name")
    if not cast:
        raise InputError(f"nobody called {name!r} speaks; no speaker is named at all")
    known = {part: each for each in reversed(cast) for alias in each.names for part in (_key(alias), *_words(alias))}
    nearest = [*dict.fromkeys(known[near] for near in get_close_matches(key, known, n=_NEAREST))]
    advice = f"the nearest: {_listed(nearest)}" if nearest else f"those who speak most: {_listed(cast)}"
    raise InputError(f"nobody called {name!r} speaks; {advice}. `plato-fiction cast` lists everyone")


def _listed(characters: list[Character]) -> str:
    return ", ".join(f"{each.name} ({each.turns:,} turn{'s' * (each.turns > 1)})" for each in characters[:_NEAREST])


def as_assistant(session: Session, character: Character) -> Session | None:
    """The session with the character as its assistant, or None if they do not speak in it."""
    theirs = character.speakers.get(session["source"], ())
    turns = _named_turns(session)
    if not any(speaker in theirs for speaker, _ in turns):
        return None
    # A corpus's own assistant becomes one more voice in the context.
    names = {ASSISTANT: ASSISTANT.title(), **dict.fromkeys(theirs, ASSISTANT)}
    return {
        **session,
        "turns": make_turns((names.get(speaker, speaker), text) for speaker, text in turns),
        "metadata": {**session.get("metadata", {}), "character": character.name},
    }


def _named_turns(session: Session) -> list[tuple[str, str]]:
    """(speaker, text), in which the assistant of a session made for a character has that name again."""
    name = session.get("metadata", {}).get("character") or ASSISTANT
    return [(name if turn["speaker"] == ASSISTANT else turn["speaker"], turn["text"]) for turn in session["turns"]]
