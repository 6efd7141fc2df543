"""The session: the one type that every stage passes on."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Literal, NotRequired, TypedDict

Style = Literal["narration", "speech", "dialogue"]
#: Who spoke, and what they said.
Utterances = list[tuple[str, str]]

#: The speaker of system prompts and personas. These are context, never targets.
SYSTEM = "system"
#: The other chat roles. Where an assistant speaks, only its turns are targets.
USER, ASSISTANT = "user", "assistant"


class Turn(TypedDict):
    speaker: str
    #: The speaker's number, in order of first appearance.
    role: int
    text: str


class Session(TypedDict):
    id: str
    source: str
    style: Style
    language: str
    turns: list[Turn]
    #: Free-form notes, such as where in the book it is from or who made it. Never trained on.
    metadata: NotRequired[dict[str, str]]


class Message(TypedDict):
    """A chat message as transformers knows it. `role` is a chat role, and `name` tells several users apart."""

    role: str
    content: str
    name: NotRequired[str]


def make_turns(utterances: Iterable[tuple[str, str]]) -> list[Turn]:
    """Turn (speaker, text) pairs into turns whose roles count speakers in order of first appearance.

    >>> [turn["role"] for turn in make_turns([("Ann", "Hi."), ("Bob", "Hello."), ("Ann", "Tea?")])]
    [0, 1, 0]
    """
    roles: dict[str, int] = {}
    return [
        {"speaker": speaker, "role": roles.setdefault(speaker, len(roles)), "text": text}
        for speaker, text in utterances
    ]


def split_prompt(utterances: Utterances) -> tuple[Utterances, Utterances]:
    """The system turns that open a conversation, and the rest."""
    prompt = list(takewhile(lambda utterance: utterance[0] == SYSTEM, utterances))
    return prompt, utterances[len(prompt) :]


def session_id(source: str, part: int, index: int) -> str:
    """Name the `index`th session of a `part`: a chapter of a book, or a conversation of a corpus."""
    return f"{source}#{part}.{index}"


def part_of(identifier: str) -> str:
    """The chapter or conversation that a session came from. An id of any other shape is a part by itself.

    >>> part_of(session_id("emma.txt", 3, 14))
    'emma.txt#3'
    """
    source, mark, place = identifier.rpartition("#")
    return source + mark + place.partition(".")[0] if mark else identifier


def to_messages(turns: Iterable[Turn], assistant: str) -> list[Message]:
    """A conversation as the speaker named `assistant` sees it: everyone else is a user, under their own name."""
    messages: list[Message] = []
    for turn in turns:
        speaker, text = turn["speaker"], turn["text"]
        if speaker == assistant:
            messages.append({"role": ASSISTANT, "content": text})
        elif speaker in (SYSTEM, USER):
            messages.append({"role": speaker, "content": text})
        else:
            messages.append({"role": USER, "name": speaker, "content": text})
    return messages
