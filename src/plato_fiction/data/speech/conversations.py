"""Gather utterances into turns, and end a conversation wherever going on would be a guess."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...text.words import count_words
from .people import NOBODY, Mention
from .speakers import Guess
from .utterances import Language, Utterance

#: Between these probabilities there is no telling whether the last speaker goes on, or whether the listener replies.
_MAY_GO_ON = (0.17, 0.9)
_MAY_REPLY = (0.3, 0.7)


@dataclass(eq=False, slots=True)
class _Speaker:
    known_as: Mention = NOBODY


@dataclass(slots=True)
class _Turn:
    speaker: _Speaker
    utterances: list[Utterance]


def find_conversations(guesses: Sequence[Guess], language: Language, max_words: int) -> list[list[tuple[str, str]]]:
    """A chapter's conversations of (speaker, text). A line that answers nothing comes as one of a single turn."""
    return [list(_write(turns, language, max_words)) for turns in _conversations(guesses)]


def _conversations(guesses: Sequence[Guess]) -> Iterator[list[_Turn]]:
    turns: list[_Turn] = []
    named: dict[str, _Speaker] = {}
    for guess in guesses:
        utterance, person = guess.utterance, guess.person
        speaker = _speaker(guess, turns, named) if turns and not utterance.starts_afresh else None
        if speaker is None:
            if turns:
                yield turns
            turns, named, speaker = [], {}, _Speaker()
        if person is NOBODY and not speaker.known_as.label and not utterance.speaker.is_fixed:
            person = utterance.speaker  # "Her sister" is better than a number.
        if person.label and named.setdefault(person.label, speaker) is speaker:
            speaker.known_as = person
        if turns and turns[-1].speaker is speaker:
            turns[-1].utterances.append(utterance)
        else:
            turns.append(_Turn(speaker, [utterance]))
    if turns:
        yield turns


def _speaker(guess: Guess, turns: list[_Turn], named: dict[str, _Speaker]) -> _Speaker | None:
    """Who in the conversation says this, or a newcomer, or None if there is no telling."""
    person, last = guess.person, turns[-1].speaker
    if guess.goes_on > _MAY_GO_ON[1]:
        return last if person in (NOBODY, last.known_as) else None
    if guess.goes_on > _MAY_GO_ON[0] or named.get(person.label) is last:
        return None
    if person.label in named:
        return named[person.label]
    if len(turns) == 1 or guess.replies < _MAY_REPLY[0]:
        return _Speaker()
    partner = turns[-2].speaker
    if person is not NOBODY:
        return _Speaker() if partner.known_as.is_fixed else None
    return partner if guess.replies > _MAY_REPLY[1] and not partner.known_as.is_fixed else None


def _write(turns: list[_Turn], language: Language, max_words: int) -> Iterator[tuple[str, str]]:
    strangers: dict[_Speaker, str] = {}
    for turn in turns:
        label = turn.speaker.known_as.label
        if not label:
            label = strangers.setdefault(turn.speaker, language.stranger.format(len(strangers) + 1))
        pieces: list[str] = []
        for utterance in turn.utterances:
            pieces += *utterance.pieces[:-1], language.mend(utterance.pieces[-1], "", "")
        yield from ((label, language.space.join(part)) for part in _within(max_words, pieces, language))


def _within(max_words: int, pieces: list[str], language: Language) -> list[list[str]]:
    """A long speech is best divided where its writer divided it, between paragraphs."""
    if sum(map(len, pieces)) <= max_words:
        return [pieces]
    parts, words = [pieces[:1]], count_words(pieces[0])
    for piece in pieces[1:]:
        size, last = count_words(piece), parts[-1][-1]
        if words + size > max_words and words > max_words // 4 and language.mend(last, "", "") == last:
            parts.append([])
            words = 0
        parts[-1].append(piece)
        words += size
    return parts
