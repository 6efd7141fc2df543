"""The ways a book refers to a person, and whether two of them can be the same person."""

import re
from dataclasses import dataclass

_STRANGER = re.compile(r"(?:Speaker |話者)\d+")


@dataclass(frozen=True, slots=True)
class Person:
    """What a book calls one of its speakers."""

    #: The fullest name.
    name: str
    aliases: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Mention:
    """A name ("Mrs. Hall"), a description ("The doctor") or, with no label, a pronoun. One person has one."""

    label: str = ""
    #: "male", "female", or empty if unknown.
    gender: str = ""
    #: Only names tell people apart: "the doctor" and "Kemp" may be one man.
    is_name: bool = False
    #: Whether it means the same person throughout, as "the coroner" does and "her friend" does not.
    is_fixed: bool = False
    #: "I", whom the narration never calls "he" or "she".
    is_narrator: bool = False
    #: "Mrs. Hall" may be "her mother", and "Miss Hall" may not.
    is_elder: bool = False


NOBODY = Mention()
#: The subject that a Japanese tag leaves out.
SOMEONE = Mention()
HE, SHE = Mention(gender="male"), Mention(gender="female")
#: "A man" and "a woman", who come in without a name. These two stand for every stranger.
STRANGERS = {gender: Mention(gender=gender, is_fixed=True) for gender in ("male", "female")}


def is_stranger(speaker: str) -> bool:
    """Whether a speaker is only a number, which means nothing outside its conversation."""
    return bool(_STRANGER.fullmatch(speaker))


def same_person(one: Mention, other: Mention) -> bool | None:
    """Whether two mentions in the narration are of one person, or None if they leave it open.

    >>> hall = Mention("Mr. Hall", "male", is_name=True)
    >>> same_person(hall, hall), same_person(SHE, hall), same_person(HE, hall)
    (True, False, None)
    """
    if one in (NOBODY, SOMEONE) or other in (NOBODY, SOMEONE):
        return None
    if one is other and (one.label or one.is_fixed):
        return True
    if (one.is_name and other.is_name) or one.is_narrator or other.is_narrator:
        return False
    return False if one.gender and other.gender and one.gender != other.gender else None


def clearer(one: Mention, other: Mention) -> Mention:
    """Of two mentions of one person, the one that says more."""
    if one.is_name or other is NOBODY:
        return one
    return other if other.is_name or one is NOBODY or (not one.label and other is not SOMEONE) else one
