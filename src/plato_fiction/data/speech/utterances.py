"""Gather quotations into utterances, each with the narration's clues to who says it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..books import SCENE_BREAK
from .people import NOBODY, Mention, Person, clearer, same_person
from .quotes import Parts

#: Narration longer than this, in English letters, is more than a tag and a gesture.
ASIDE = 150
#: After narration longer than this, the next line no longer answers the last.
DIGRESSION = 800
#: A long tale names many, and only the first few tell who is listening.
_MOST_ADDRESSED, _MOST_SPOKEN_OF = 3, 9


class Language(Protocol):
    """How one language's narration frames speech. Where it names no one, the answer is `NOBODY`."""

    #: What stands between two sentences.
    space: str
    #: How many English letters one character is worth.
    density: float
    #: The label of a speaker with no name, to be formatted with a number.
    stranger: str
    #: The odds that someone who is named in the middle of a sentence is its listener.
    names_listener: float
    #: Who is behind each label.
    people: dict[str, Person]

    def is_speech(self, before: str, quotation: str, after: str, resumed: bool) -> bool:
        """Whether a quotation is said aloud, not a title or a thought. `resumed` if it follows speech."""

    def speaker(self, before: str, quotation: str, after: str) -> Mention:
        """Who speaks, if the narration on either side says so."""

    def actor(self, narration: str) -> Mention:
        """Who acts in the last sentence."""

    def next_actor(self, narration: str) -> Mention:
        """Who acts in the first words."""

    def narrated(self, narration: str) -> list[tuple[Mention, bool]]:
        """The people in the narration, in order, and whether each is the subject of a sentence."""

    def named(self, speech: str) -> tuple[list[Mention], list[Mention]]:
        """Who is spoken to, and who is spoken of."""

    def voice(self, speech: str) -> str:
        """The gender of whoever would talk like this, if the language marks it."""

    def habits(self, speech: str) -> Sequence[Hashable]:
        """The words or endings by which a speaker may be known."""

    def leads_in(self, narration: str) -> bool:
        """Whether a paragraph ends by announcing speech."""

    def stands_for_reply(self, narration: str) -> bool:
        """Whether a paragraph tells of a nod, a silence or an answer that it does not quote."""

    def keeps_floor(self, narration: str) -> bool:
        """Whether the speaker before this narration may be the one after it."""

    def goes_on(self, tag: str) -> bool:
        """Whether a tag says that its speaker was already speaking."""

    def answers(self, previous: Utterance, utterance: Utterance) -> bool:
        """Whether the words or tags show the second to be a reply."""

    def mend(self, speech: str, narration: str, rest: str) -> str:
        """`speech` as it should end once the narration before its `rest`, which may be empty, is gone."""


@dataclass(slots=True, kw_only=True)
class Utterance:
    """What one person says without a break."""

    pieces: list[str]
    #: Whom its tag names and, failing that, who acts beside it in its paragraph.
    speaker: Mention
    actor: Mention
    #: The narration that follows its first quotation.
    tag: str
    #: The people in the narration that leads up to it, and whether each is the subject of a sentence.
    narrated: Sequence[tuple[Mention, bool]] = ()
    #: The length of the narration since the last speech, in English letters.
    pause: float
    #: Narration comes before it, so a new paragraph no longer implies a new speaker.
    after_pause: bool
    #: That narration holds a scene break, or ends by standing for someone's reply.
    after_break: bool
    after_silence: bool
    opens_paragraph: bool
    #: The last speech is in the same paragraph, and the narration between them may leave its speaker the floor.
    shares_paragraph: bool
    keeps_floor: bool
    #: Whom its words address, and whom else they name.
    addressed: Sequence[Mention] = ()
    spoken_of: Sequence[Mention] = ()

    @property
    def starts_afresh(self) -> bool:
        return self.after_break or self.pause > DIGRESSION


def find_utterances(paragraphs: Iterable[Parts], language: Language) -> list[Utterance]:
    """The utterances of a chapter."""
    found: list[Utterance] = []
    passed: list[str] = []  # The narration since the last speech: the end of its paragraph, then whole paragraphs.
    left_open, reach = False, int(DIGRESSION / language.density)
    for paragraph in paragraphs:
        parts = _speech_only(paragraph, language) if len(paragraph) > 1 else paragraph
        if len(parts) == 1:
            passed += parts
            continue
        for index in range(1, len(parts), 2):
            before, quotation = parts[index - 1], parts[index]
            after = parts[index + 1] if index + 1 < len(parts) else ""
            utterance = _read(passed, before, quotation, after, language, left_open=left_open)
            if found and _continues(found[-1], utterance, before, language):
                last = found[-1]
                last.pieces[-1:] = language.mend(last.pieces[-1], before, quotation), quotation
                if len(last.pieces) < 5:  # Deep in a long tale, a tag belongs to the tale.
                    last.speaker = clearer(last.speaker, utterance.speaker)
            else:
                found.append(last := utterance)
                if last.pause:
                    last.narrated = language.narrated("\n".join([*passed, before])[-reach:])
            addressed, spoken_of = language.named(quotation)
            if addressed:
                last.addressed = [*dict.fromkeys([*last.addressed, *addressed])][:_MOST_ADDRESSED]
            if spoken_of:
                last.spoken_of = [*dict.fromkeys([*last.spoken_of, *spoken_of])][:_MOST_SPOKEN_OF]
            passed, left_open = [], False
        left_open = len(parts) % 2 == 0
        passed = [] if left_open else [after]
    return found


def _read(
    passed: list[str], before: str, quotation: str, after: str, language: Language, *, left_open: bool
) -> Utterance:
    pause = (len(before) + sum(map(len, passed))) * language.density
    if not before and passed and passed[-1] and language.leads_in(passed[-1]):
        *passed, before = passed
    speaker = language.speaker(before, quotation, after) if before or after else NOBODY
    actor = NOBODY
    if speaker is NOBODY and (before or after):
        actor = language.actor(before) if before else language.next_actor(after)
    after_pause = bool(before) or len(passed) > 1
    return Utterance(
        pieces=[quotation],
        speaker=speaker,
        actor=actor,
        tag=after,
        pause=pause,
        after_pause=after_pause,
        after_break=SCENE_BREAK in passed,
        after_silence=after_pause and not before and language.stands_for_reply(passed[-1]),
        opens_paragraph=not before,
        shares_paragraph=not passed,
        keeps_floor=not passed and (language.keeps_floor(before) if before else left_open),
    )


def _continues(last: Utterance, utterance: Utterance, between: str, language: Language) -> bool:
    """A speech goes on past its own tag, and into the next paragraph if its quotation was left open."""
    if not utterance.keeps_floor or utterance.pause > ASIDE:
        return False
    if between and (utterance.actor if utterance.speaker is NOBODY else language.actor(between)) is not NOBODY:
        return False
    one, other = clearer(last.speaker, last.actor), utterance.speaker
    if len(last.pieces) > 3 and other.is_narrator:
        return True
    # Within a paragraph a writer keeps to one name for a speaker, so a second name is a second person.
    return one is other if one.label and other.label else same_person(one, other) is not False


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
