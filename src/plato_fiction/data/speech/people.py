"""The ways a book refers to a person, and whether two of them can be the same person."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

_STRANGER = re.compile(r"(?:Speaker |話者)\d+")


@dataclass(frozen=True, slots=True)
class Person:
    """What a book calls one of its speakers."""

    #: The fullest name.
    name: str
    aliases: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Mention:
    """A name ("Mrs. Hall"), a description ("The doctor") or, with no label, a pronoun."""

    label: str = ""
    #: "male", "female", "narrator", or empty if unknown.
    gender: str = ""
    #: Only names tell people apart: "the doctor" and "Kemp" may be one man.
    is_name: bool = False


NOBODY = Mention()
HE, SHE = Mention(gender="male"), Mention(gender="female")


def is_stranger(speaker: str) -> bool:
    """Whether a speaker is only a number, which means nothing outside its conversation."""
    return bool(_STRANGER.fullmatch(speaker))


def people_of(cast: Mapping[str, Mention]) -> dict[str, Person]:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for who, mention in cast.items():
        if mention.is_name and mention.gender != "narrator" and not who[0].islower():
            names[mention.label].append(who)
    fullest = {label: max(each, key=len) for label, each in names.items()}
    return {label: Person(name, tuple(who for who in names[label] if who != name)) for label, name in fullest.items()}


def same_person(one: Mention, other: Mention) -> bool | None:
    """Whether two mentions are of one person, or None if they leave it open.

    >>> hall = Mention("Mr. Hall", "male", is_name=True)
    >>> same_person(hall, hall), same_person(SHE, hall), same_person(HE, hall)
    (True, False, None)
    """
    if one is NOBODY or other is NOBODY:
        return None
    if one.label and one.label == other.label:
        return True
    if one.is_name and other.is_name:
        return False
    if one.gender != other.gender and ((one.gender and other.gender) or "narrator" in (one.gender, other.gender)):
        return False
    return None


def clearer(one: Mention, other: Mention) -> Mention:
    """Of two mentions of one person, the one that says more."""
    if one.is_name or other is NOBODY:
        return one
    return other if other.is_name or not one.label else one
