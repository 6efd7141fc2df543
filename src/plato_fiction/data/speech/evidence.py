"""Weigh the clues to who says each utterance. The weights are rough odds, and were not fitted."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from .people import NOBODY, STRANGERS, Mention, same_person
from .turn_taking import Array, Evidence, Moves
from .utterances import ASIDE, DIGRESSION, Language, Utterance

#: Beyond those with a tag, only so many of the people mentioned may be speakers.
_BYSTANDERS = 6
#: Someone counts as present for about so many utterances on either side of a mention.
_MEMORY = 6


class Scene:
    """A run of utterances, and the people who may say them."""

    def __init__(self, utterances: Sequence[Utterance], tags: Counter[Mention], earlier: Sequence[Mention]) -> None:
        """`tags` counts each person's speech tags in the whole book, and `earlier` are those who have just spoken."""
        self.utterances, self._tags, self._earlier = utterances, tags, earlier
        tagged = dict.fromkeys(each.speaker for each in utterances if each.speaker.is_fixed)
        mentioned = Counter([*earlier, *(person for each in utterances for person, _ in each.narrated)])
        mentioned.update([person for each in utterances for person in each.addressed] * 3)
        others = [person for person in mentioned if person.is_fixed and person.label and person not in tagged]
        others.sort(key=lambda person: -mentioned[person] * self._talkativeness(person))
        self.people = [*STRANGERS.values(), *tagged, *others[:_BYSTANDERS]]
        self._place = {person: at for at, person in enumerate(self.people)}

    def weigh(self, language: Language) -> Evidence:
        moves = [Moves(1, 0, 0, 0), *(_moves(last, each, language) for last, each in pairwise(self.utterances))]
        not_oneself = 1 - np.diag([float(bool(person.label)) for person in self.people])  # Strangers are many.
        fit = self._speakers(language)[:, :, None] * self._listeners(language)[:, None, :] * not_oneself
        return Evidence(np.array(moves), self._presence(), fit)

    def _talkativeness(self, person: Mention) -> float:
        return (self._tags[person] + 0.3) / (self._tags[person] + (4 if person.is_name else 12))

    def _speakers(self, language: Language) -> Array:
        """(utterance, person) How well the tag, the narration before it and the names in it suit each speaker."""
        could_be = cache(lambda mention: np.array([_could_be(mention, person) for person in self.people]))
        fit = np.ones((len(self.utterances), len(self.people)))
        for row, each in zip(fit, self.utterances, strict=True):
            who = each.speaker
            if who is not NOBODY:
                row[:] = could_be(who)
            elif each.actor is not NOBODY:
                who = each.actor
                row[:] = could_be(who) + (0.25 if each.opens_paragraph else 0.1)
            if each.after_pause and not who.is_fixed and (focus := _in_focus(each.narrated, who)) in self._place:
                if who is NOBODY:
                    row[self._place[focus]] *= 0.15 if each.after_silence else 1.5
                else:
                    row[self._place[focus]] *= 5 if each.opens_paragraph else 10
            if voice := language.voice(each.pieces[0]):
                row *= [1 if person.gender == voice else 0.15 if person.gender else 0.5 for person in self.people]
            for person in (*each.addressed, *each.spoken_of):
                if person in self._place:
                    row[self._place[person]] *= 0.005 if person in each.addressed else 0.1
        return fit

    def _listeners(self, language: Language) -> Array:
        answers_to = cache(lambda mention: np.array([_answers_to(mention, person) for person in self.people]))
        fit = np.ones((len(self.utterances), len(self.people)))
        for row, each in zip(fit, self.utterances, strict=True):
            for person in each.addressed:
                row *= answers_to(person)
            for person in each.spoken_of:
                if person in self._place:
                    row[self._place[person]] *= language.names_listener
        return fit

    def _presence(self) -> Array:
        """(utterance, person) Who is about: those mentioned nearby, above all in the narration just before."""
        seen, just_seen = np.zeros((2, len(self.utterances), len(self.people)))
        for at, each in enumerate(self.utterances):
            for person in (each.speaker, *each.addressed):
                if person in self._place:
                    seen[at, self._place[person]] += 3
            freshness = 1.0
            for person, is_subject in reversed(each.narrated):
                if person in self._place:
                    weight = (1.5 if is_subject else 0.5) * (0.3 if person.is_narrator else 1)
                    seen[at, self._place[person]] += weight
                    just_seen[at, self._place[person]] += weight * freshness
                    freshness *= 0.6 if is_subject else 1

        times = np.cumsum([1 + min(each.pause, 3000) / ASIDE for each in self.utterances])
        since = np.subtract.outer(times, times) / _MEMORY
        nearness = np.where(since < 0, 0.4, 1) / (1 + since * since)
        talkativeness = np.array([self._talkativeness(person) for person in self.people])
        lingering = np.outer(nearness[:, 0], [person in self._earlier for person in self.people])
        presence = (nearness @ seen + lingering + 0.02) * talkativeness
        presence[:, : len(STRANGERS)] += 0.02 * presence.sum(1, keepdims=True) + 0.01
        return _shares(_shares(presence) + 0.7 * just_seen * np.sqrt(talkativeness))


def _shares(weights: Array) -> Array:
    shares: Array = weights / weights.sum(1, keepdims=True)
    return shares


def _could_be(mention: Mention, person: Mention) -> float:
    """How readily the narration would use this mention for this person."""
    same = same_person(mention, person)
    if mention.is_fixed:
        return 1 if same else 1e-5 if mention.is_name or same is False else 0.003
    if same is False:
        return 1e-3
    if mention.label and not person.label:
        return 4
    unsure = bool(mention.gender) and not person.gender
    return (0.5 if unsure else 1) * (0.05 if mention.is_elder and not person.is_elder else 1)


def _answers_to(address: Mention, person: Mention) -> float:
    """How well a name, or a word such as "sir" or "mother", suits this listener."""
    if address.is_fixed:
        return 80 if address is person else 1
    if person.gender not in ("", address.gender):
        return 0.1
    return 1 if not address.is_elder else 3 if person.is_elder else 0.3


def _in_focus(narrated: Sequence[tuple[Mention, bool]], who: Mention) -> Mention:
    """Whom the narration is about as it ends, of those whom `who` may be."""
    named = NOBODY
    for person, is_subject in reversed(narrated):
        if same_person(who, person) is False:
            continue
        if is_subject and person.is_fixed:
            return person
        if is_subject and who is NOBODY:
            who = person
        elif person.is_fixed and who is not NOBODY and named is NOBODY:
            named = person
    return named


def _moves(last: Utterance, utterance: Utterance, language: Language) -> Moves:
    if utterance.after_break:
        return Moves(0.1, 0.1, 1, 0.9)
    is_named = utterance.speaker.is_fixed
    if utterance.pause > DIGRESSION:
        goes_on, replies, cuts_in, turns = 0.15, 0.15, 0.7, 0.6
    elif utterance.shares_paragraph:
        goes_on, replies, cuts_in, turns = (0.75, 0.17, 0.08, 0.1) if utterance.keeps_floor else (0.03, 0.8, 0.15, 0.1)
    elif utterance.after_pause:
        goes_on, replies, cuts_in, turns = (
            (0.35, 0.45, 0.2, 0.15) if utterance.pause < ASIDE else (0.3, 0.35, 0.35, 0.3)
        )
    elif is_named:  # A writer names the speaker when turn-taking would not tell.
        goes_on, replies, cuts_in, turns = 0.015, 0.6, 0.5, 0.2
    else:
        goes_on, replies, cuts_in, turns = (
            (0.01, 0.9, 0.04, 0.03) if utterance.speaker is NOBODY else (0.04, 0.9, 0.1, 0.03)
        )
        cuts_in *= 2 if last.speaker.is_fixed else 1
    if (
        utterance.after_pause
        and not is_named
        and all(not (who.label or who.is_fixed) or who.is_narrator for who, _ in utterance.narrated)
    ):
        cuts_in, turns = cuts_in / 3, turns / 3  # No one comes in as a mere pronoun.
    if any(person.is_fixed for person in utterance.addressed):  # A name is how one turns to another listener.
        turns = max(turns, 0.3)
    if utterance.after_pause:  # It is a long speech that a writer breaks up.
        said, to_come = (sum(map(len, each.pieces)) * language.density for each in (last, utterance))
        goes_on *= 2 if min(said, to_come) > 2 * ASIDE else 0.6 if said < ASIDE / 2 else 1
    if language.goes_on(utterance.tag):
        goes_on *= 8
    if language.answers(last, utterance):
        goes_on /= 10
    elif last.pieces[-1].endswith(("?", "？")):
        goes_on /= 2
    return Moves(goes_on, replies, cuts_in, turns)
