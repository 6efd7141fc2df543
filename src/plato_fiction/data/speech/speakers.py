"""Deal a scene's utterances to speakers, and end the conversation wherever that would be a guess.

Each utterance faces two questions: is this still the last speaker, and if not, who is it?
"""

from collections.abc import Iterator
from dataclasses import dataclass

from .people import NOBODY, Mention, clearer, same_person
from .utterances import Language, Utterance

#: How many utterances on either side show who is present.
_NEARBY = 4


@dataclass(eq=False, slots=True)
class _Speaker:
    #: The clearest mention of this person so far.
    known_as: Mention


@dataclass(slots=True)
class _Turn:
    speaker: _Speaker
    utterances: list[Utterance]


def attribute(scene: list[Utterance], language: Language) -> Iterator[list[tuple[str, str]]]:
    """The scene as conversations of (speaker, text). A line that answers nothing comes as one of a single turn."""
    turns: list[_Turn] = []
    named: dict[str, _Speaker] = {}
    for index, utterance in enumerate(scene):
        changes = _speaker_changes(turns[-1], named, utterance, language) if turns else None
        if changes is None:
            speaker = None
        elif changes:
            speaker = _next_speaker(turns, named, scene, index, language)
        else:
            speaker = turns[-1].speaker
        if speaker is None:
            if turns:
                yield _write(turns, language)
            turns, named, speaker = [], {}, _Speaker(NOBODY)
        speaker.known_as = clearer(speaker.known_as, utterance.speaker)
        if utterance.speaker.label:
            named[utterance.speaker.label] = speaker
        if changes is False:
            turns[-1].utterances.append(utterance)
        else:
            turns.append(_Turn(speaker, [utterance]))
    yield _write(turns, language)


def _speaker_changes(turn: _Turn, named: dict[str, _Speaker], utterance: Utterance, language: Language) -> bool | None:
    """Whether someone other than the last speaker says this, or None if there is no telling."""
    last, previous, mention = turn.speaker.known_as, turn.utterances[-1], utterance.speaker
    if mention is not NOBODY:
        tags_agree = same_person(mention, previous.speaker)
        if tags_agree and not utterance.after_pause and not language.goes_on(utterance.tag):
            return None  # A new paragraph says "someone else" and the tags deny it. Often one of them is misread.
        if tags_agree is not None:
            return not tags_agree
        is_last = named[mention.label] is turn.speaker if mention.label in named else same_person(mention, last)
        if is_last is not False and language.goes_on(utterance.tag):
            return False if utterance.after_pause else None
        if is_last:  # Turn-taking gave the last line to this speaker too, so it has gone wrong somewhere.
            return None
        if is_last is False:
            return True
        if mention is previous.speaker:  # "he said" twice running is as often one man as two.
            return None
    if not utterance.after_pause or utterance.after_gesture:  # A new paragraph is a new speaker.
        return True
    question, speech = previous.pieces[-1], utterance.pieces[0]
    is_reply = (
        language.answers(previous, utterance)
        or same_person(language.addressee(speech), last)
        or same_person(language.addressee(question), mention)
    )
    return True if is_reply else None


def _next_speaker(
    turns: list[_Turn], named: dict[str, _Speaker], scene: list[Utterance], index: int, language: Language
) -> _Speaker | None:
    """Who takes over: by default the speaker before last. None if there is no telling."""
    utterance = scene[index]
    mention = utterance.speaker
    if mention.label in named:
        speaker = named[mention.label]
        return None if speaker is turns[-1].speaker else speaker
    if len(turns) == 1:
        return _Speaker(NOBODY)
    partner = turns[-2].speaker

    if mention is NOBODY:
        if len(turns) > 2 and turns[-3].speaker is not turns[-1].speaker:  # A third person has just joined in.
            return None
        if partner.known_as.is_name and (  # Either this line is said to the partner, or the last was said to another.
            same_person(language.addressee(utterance.pieces[0]), partner.known_as)
            or same_person(language.addressee(scene[index - 1].pieces[-1]), partner.known_as) is False
        ):
            return None
        return partner
    if same_person(mention, partner.known_as) is False:  # A new name is a newcomer; "she" could be anyone.
        return _Speaker(NOBODY) if mention.label else None
    if not mention.label:
        return partner
    if partner.known_as.label:  # "Her sister" may be the partner under another name, or someone new.
        return None
    # The nameless partner takes this name, unless others are about who might have been speaking.
    nearby = scene[max(0, index - _NEARBY) : index + _NEARBY]
    return partner if len({other.speaker.label for other in nearby if other.speaker.is_name}) <= 2 else None


def _write(turns: list[_Turn], language: Language) -> list[tuple[str, str]]:
    strangers: dict[_Speaker, str] = {}
    written = []
    for turn in turns:
        label = turn.speaker.known_as.label
        if not label:
            label = strangers.setdefault(turn.speaker, language.stranger.format(len(strangers) + 1))
        pieces: list[str] = []
        for utterance in turn.utterances:
            pieces += *utterance.pieces[:-1], language.mend(utterance.pieces[-1], "", "")
        written.append((label, language.space.join(pieces)))
    return written
