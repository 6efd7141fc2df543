"""Gather quotations into utterances, each with the narration's clues to who says it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from ..books import SCENE_BREAK
from .people import NOBODY, Mention, Person, clearer, same_person
from .quotes import Parts

#: Narration longer than this, in English letters, is more than a tag and a gesture.
_ASIDE = 150
#: After narration longer than this, the next line no longer answers the last.
_DIGRESSION = 800


class Language(Protocol):
    """How one language's narration frames speech. Where it names no one, the answer is `NOBODY`."""

    #: What stands between two sentences.
    space: str
    #: How many English letters one character is worth.
    density: float
    #: The label of a speaker with no name, to be formatted with a number.
    stranger: str
    #: Who is behind each label.
    people: dict[str, Person]

    def is_speech(self, before: str, quotation: str, after: str, resumed: bool) -> bool:
        """Whether a quotation is said aloud, not a title or a thought. `resumed` if it follows speech."""

    def speaker(self, before: str, quotation: str, after: str) -> Mention:
        """Who speaks, if the narration on either side says so."""

    def actor(self, narration: str) -> Mention:
        """Who acts in the last sentence."""

    def addressee(self, speech: str) -> Mention:
        """Who is spoken to by name."""

    def leads_in(self, narration: str) -> bool:
        """Whether a paragraph ends by announcing speech."""

    def keeps_floor(self, narration: str) -> bool:
        """Whether the speaker before this narration may be the one after it."""

    def goes_on(self, tag: str) -> bool:
        """Whether a tag says that its speaker was already speaking."""

    def answers(self, previous: "Utterance", utterance: "Utterance") -> bool:
        """Whether the words or tags show the second to be a reply."""

    def mend(self, speech: str, narration: str, rest: str) -> str:
        """`speech` as it should end once the narration before its `rest`, which may be empty, is gone."""


@dataclass(slots=True)
class Utterance:
    """What one person says without a break."""

    pieces: list[str]
    speaker: Mention
    #: The narration that follows its first quotation.
    tag: str
    #: Narration comes before it, so a new paragraph no longer implies a new speaker.
    after_pause: bool
    #: That narration is only a gesture by its named speaker, straight after the last speech.
    after_gesture: bool


def find_scenes(paragraphs: Iterable[Parts], language: Language) -> Iterator[list[Utterance]]:
    """The utterances of a chapter, in runs that no scene break or long narration divides."""
    scene: list[Utterance] = []
    passed: list[str] = []  # The narration since the last speech: the end of its paragraph, then whole paragraphs.
    left_open = False
    for paragraph in paragraphs:
        parts = _speech_only(paragraph, language) if len(paragraph) > 1 else paragraph
        if len(parts) == 1:
            passed += parts
            continue
        for index in range(1, len(parts), 2):
            before, quotation = parts[index - 1], parts[index]
            after = parts[index + 1] if index + 1 < len(parts) else ""
            distance = (len(before) + sum(map(len, passed))) * language.density
            if scene and (distance > _DIGRESSION or SCENE_BREAK in passed):
                yield scene
                scene = []
            if not before and passed and passed[-1] and language.leads_in(passed[-1]):
                before = passed.pop()
            speaker = language.speaker(before, quotation, after) if before or after else NOBODY
            paused = bool(before) or len(passed) > 1
            if paused and not speaker.label:
                speaker = _resolve(speaker, language.actor(before or passed[-1]), own_paragraph=bool(before))

            # A speech goes on within its paragraph, and into the next one if its quotation was left open.
            unbroken = not passed and (left_open if not before else distance <= _ASIDE and language.keeps_floor(before))
            if scene and unbroken and _may_be_one(scene[-1].speaker, speaker):
                last = scene[-1]
                last.pieces[-1:] = language.mend(last.pieces[-1], before, quotation), quotation
                last.speaker = clearer(last.speaker, speaker)
            else:
                gesture = len(passed) == 1 and distance <= _ASIDE and bool(speaker.label)
                scene.append(Utterance([quotation], speaker, after, paused, gesture))
            passed, left_open = [], False
        left_open = len(parts) % 2 == 0
        passed = [] if left_open else [after]
    if scene:
        yield scene


def _may_be_one(one: Mention, other: Mention) -> bool:
    """Within a paragraph a writer keeps to one name for a speaker, so a second name is a second person."""
    return one.label == other.label if one.label and other.label else same_person(one, other) is not False


def _resolve(speaker: Mention, actor: Mention, *, own_paragraph: bool) -> Mention:
    """Let whoever has just acted stand for "he" or "she", and for an untagged speech in the same paragraph."""
    if speaker is NOBODY:
        return actor if own_paragraph else NOBODY
    return actor if actor.is_name and same_person(actor, speaker) is None else speaker


def _speech_only(parts: Parts, language: Language) -> Parts:
    """Put quotations that are not speech back into the narration around them."""
    kept: Parts = []
    narration = [parts[0]]
    for index in range(1, len(parts), 2):
        quotation, after = parts[index].strip(), parts[index + 1 : index + 2]
        has_words = quotation.strip(",;:、， ")
        if has_words and language.is_speech(parts[index - 1], quotation, "".join(after), resumed=bool(kept)):
            kept += "".join(narration), quotation
            narration = after
        else:
            narration += quotation, *after
    return [*kept, "".join(narration)] if narration else kept
