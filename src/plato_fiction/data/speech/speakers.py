"""Guess who says each utterance of a book, and how sure that is."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from .evidence import Scene
from .manner import Manner
from .people import NOBODY, Mention
from .turn_taking import Evidence, infer
from .utterances import Language, Utterance

#: A speaker is named from this probability up.
_SURE = 0.65
#: Utterances are weighed at most so many at a time, which keeps time and memory linear.
_SCENE = 200
#: Likewise with at most so many tagged speakers.
_CROWD = 24


class Guess(NamedTuple):
    utterance: Utterance
    likeliest: Mention
    chance: float
    #: The probability that the last speaker goes on, and that the last listener replies.
    goes_on: float
    replies: float

    @property
    def person(self) -> Mention:
        return self.likeliest if self.chance >= _SURE and self.likeliest.label else NOBODY


def guess_speakers(chapters: Sequence[Sequence[Utterance]], language: Language) -> list[list[Guess]]:
    """The book is read twice: for its clues, and again once it has shown how each person talks."""
    utterances = [each for chapter in chapters for each in chapter]
    if not utterances:
        return [[] for _ in chapters]
    tags = Counter(each.speaker for each in utterances)
    weighed: list[tuple[Scene, Evidence]] = []
    first: list[Mention] = []
    for chapter in chapters:
        for run in _runs(chapter):
            scene = Scene(run, tags, earlier=first[-6:])
            weighed.append((scene, evidence := scene.weigh(language)))
            first += [guess.person for guess in _guess(scene, evidence)]

    manner = Manner((language.habits(" ".join(each.pieces)) for each in utterances), first)
    guesses: list[Guess] = []
    for scene, evidence in weighed:
        odds = manner.odds(len(guesses), len(guesses) + len(scene.utterances), scene.people)
        guesses += _guess(scene, evidence._replace(fit=evidence.fit * odds[:, :, None]))
    in_order = iter(guesses)
    return [list(islice(in_order, len(chapter))) for chapter in chapters]


def _runs(chapter: Sequence[Utterance]) -> list[list[Utterance]]:
    """Cut a long chapter, at a pause if one comes in time."""
    runs: list[list[Utterance]] = []
    speakers: set[Mention] = set()
    for each in chapter:
        if not runs or len(runs[-1]) >= (_SCENE * 0.6 if each.starts_afresh else _SCENE) or len(speakers) > _CROWD:
            runs.append([])
            speakers = set()
        runs[-1].append(each)
        speakers.add(each.speaker)
    return runs


def _guess(scene: Scene, evidence: Evidence) -> list[Guess]:
    speakers, goes_on, replies = infer(evidence)
    likeliest = [scene.people[at] for at in speakers.argmax(1).tolist()]
    columns = speakers.max(1).tolist(), goes_on.tolist(), replies.tolist()
    return list(map(Guess, scene.utterances, likeliest, *columns, strict=True))
