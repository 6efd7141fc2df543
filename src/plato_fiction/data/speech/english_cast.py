"""The speakers of an English book, learned from how its speech tags name them."""

import re
from collections import Counter

from .people import HE, SHE, Mention

_MEN = (
    "mr sir lord master monsieur m herr signor don uncle father brother king prince duke count captain colonel major "
    "general admiral man boy gentleman fellow lad husband son nephew papa lordship"
)
_WOMEN = (
    "mrs miss ms lady madame madam mme mademoiselle mlle frau signora aunt mother sister queen princess duchess "
    "countess woman girl wife daughter niece mamma ladyship maid widow landlady hostess"
)
_GENDERS = dict.fromkeys(_MEN.split(), "male") | dict.fromkeys(_WOMEN.split(), "female")
_PRONOUNS = {"I": Mention("Narrator", "narrator", is_name=True), "he": HE, "He": HE, "she": SHE, "She": SHE}

_CLAUSE_START = re.compile(r"(?:\n ?|[,;.](?<!Mrs.)(?<!Mme.) |(?:ed|said|[Bb]ut|and) )\Z")
_OWN_PRONOUN = re.compile(
    r"(?:[,;.]? [a-z]++){0,12}?[,;.]? (?:([Hh]e|[Hh]is|himself)|[Ss]he|[Hh]er(?= (?!to |a|with|in |the|for))|herself)\b"
)
#: Only this many of the most talkative are looked up in the narration, so a huge cast costs no more than a large one.
_PRINCIPALS = 40


def learn_cast(tagged: Counter[str], narration: str) -> dict[str, Mention]:
    """Map each way of naming a speaker to a person: "Holmes", "Sherlock Holmes" and "Mr. Holmes" are one."""
    cast = dict(_PRONOUNS)
    by_key: dict[str, Mention] = {}
    for rank, (who, _) in enumerate(tagged.most_common()):
        if who in cast:
            continue
        label = who[0].upper() + who[1:]
        words = who.replace(".", "").split()
        if words[-1].islower():
            cast[who] = cast[label] = Mention(label, _GENDERS.get(words[-1], ""))
            continue
        words = [word for word in words if not word.islower() and word != "The"]
        gender = _GENDERS.get(words[0].lower()) or (_gender(who, narration) if rank < _PRINCIPALS else "")
        keys = _keys(words)
        person = next((by_key[key] for key in keys if key in by_key), None)
        if person is None or {gender, person.gender} == {"male", "female"}:
            person = Mention(label, gender, is_name=True)
        cast[who] = cast[label] = person
        for key in keys:
            by_key.setdefault(key, person)
    _join_maiden_names(cast, narration)
    return by_key | cast


def _keys(words: list[str]) -> list[str]:
    """The shortest forms of a name that still mean this person."""
    title = words[0].lower()
    if len(words) == 1 or _GENDERS.get(title) == "female":  # A bare surname is a man's, so a woman keeps her title.
        return [" ".join(words), *(words[1:2] if title == "miss" and len(words) > 2 else [])]
    if title == "sir":
        return [words[1]]
    return [words[-1]] if title in _GENDERS or title == "dr" else [words[0], words[-1]]


def _gender(name: str, narration: str) -> str:
    """Guess from the pronouns that follow a name at the head of a clause: "Kemp put down his pen"."""
    male: list[bool] = []
    start = -1
    for _ in range(100):
        start = narration.find(name, start + 1)
        if start < 0 or len(male) == 12:
            break
        if _CLAUSE_START.search(narration, start - 5, start) and (
            own := _OWN_PRONOUN.match(narration, start + len(name))
        ):
            male.append(bool(own[1]))
    share = (sum(male) + 1) / (len(male) + 2)
    return "male" if share > 0.68 else "female" if share < 0.32 else ""


def _join_maiden_names(cast: dict[str, Mention], narration: str) -> None:
    """Make "Miss Tilney" and "Eleanor" one, if she is the only speaker whom the book calls "... Tilney"."""
    principals = list(cast.items())[:_PRINCIPALS]
    women = [person for who, person in principals if who == person.label and " " not in who and person.gender != "male"]
    for who, _ in principals:
        if who.startswith("Miss "):
            surname = who.removeprefix("Miss ")
            matches = [her for her in women if f"{her.label} {surname}" in narration]
            matches += [her for her in women if her.label == surname and her.gender]  # Miss Daisy
            if len(matches) == 1:
                cast[who] = matches[0]
