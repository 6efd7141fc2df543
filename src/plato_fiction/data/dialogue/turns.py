"""One conversation's turns, from the shapes that corpora give them."""

import re
from typing import Any, NamedTuple

from ...errors import InputError
from ...sessions import ASSISTANT, SYSTEM, USER, Utterances
from .columns import Columns, first_value, listed, present, type_of

#: The speakers of a corpus that names none.
UNNAMED = ("A", "B")
_CHAT_ROLES = {
    **dict.fromkeys("system developer tool function observation function_call ipython システム".split(), SYSTEM),
    **dict.fromkeys("user human prompter usr ユーザー ユーザ".split(), USER),
    **dict.fromkeys("assistant gpt chatgpt bot chatbot アシスタント".split(), ASSISTANT),
}
#: What some corpora call the assistant, and some books a character.
_ALSO_NAMES = ("ai", "bard", "bing", "model")
_ATTACHMENT = re.compile("photo|image|video|audio|sticker|gif|file|media|attachment", re.IGNORECASE)
_SENTENCE = re.compile(r"(?:\S+ ){7}|.*\w[?？。\n]")


class Said(NamedTuple):
    """A turn as its file gives it."""

    label: str
    text: str
    #: Whether the label stands where chat formats put a chat role.
    declared: bool = False
    #: A user's own name.
    name: str = ""


def read_turns(values: list[Any], columns: Columns) -> Utterances:
    turns = [_read_turn(value, columns) for value in values]
    named_turns = [turn for turn in turns if turn.label]
    if not named_turns:
        _check_unnamed(values, columns)
    chat_roles = _spellings(named_turns) | _chat_roles(named_turns)
    utterances: Utterances = []
    previous = ""
    for at, turn in enumerate(turns):
        speaker = chat_roles.get(turn.label, turn.label) or (ASSISTANT if previous == USER else UNNAMED[at % 2])
        previous = previous if speaker == SYSTEM else speaker
        # A user who calls themselves "assistant" stays a user.
        named = speaker == USER and turn.name not in ("", SYSTEM, ASSISTANT)
        utterances.append((turn.name if named else speaker, turn.text))
    return utterances


def is_chat_role(label: str) -> bool:
    return label.lower() in _CHAT_ROLES


def _check_unnamed(turns: list[Any], columns: Columns) -> None:
    """Turns with no speakers are dealt to two in turn. That would be a guess if another column might name them."""
    if turns and isinstance(turns[0], dict) and all(isinstance(turn, dict) for turn in turns):
        for column in columns.unknown(turns[0]):
            values = {str(turn.get(column)) for turn in turns}
            if len(values) > 1 and not any(_SENTENCE.match(value[:200]) or value[:1] == "[" for value in values):
                raise InputError(f"no speaker in its columns ({listed(turns[0])}); name one with --speaker-column")


def _spellings(turns: list[Said]) -> dict[str, str]:
    """TILDA and Tilda are one person, called by the first spelling in mixed case."""
    labels = sorted(dict.fromkeys(turn.label for turn in turns), key=lambda label: label.isupper() or label.islower())
    first = {label.casefold(): label for label in reversed(labels)}
    return {label: first[label.casefold()] for label in labels if not is_chat_role(label)}


def _chat_roles(turns: list[Said]) -> dict[str, str]:
    """The labels that the conversation or its layout shows to be chat roles. The others are people's names."""
    labels = {turn.label for turn in turns}
    found = {label: _CHAT_ROLES[label.lower()] for label in labels if label.lower() in _CHAT_ROLES}
    match list(labels - found.keys()):
        case [only] if only.lower() in _ALSO_NAMES and ASSISTANT not in found.values():
            found[only] = ASSISTANT
    is_prompt = [found.get(turn.label) for turn in turns] in ([USER], [SYSTEM, USER])
    if is_prompt or {USER, ASSISTANT} <= set(found.values()):
        return found
    declared = {turn.label for turn in turns if turn.declared and turn.label.islower()}
    return {label: _CHAT_ROLES[label] for label in declared & _CHAT_ROLES.keys()}


def _read_turn(turn: Any, columns: Columns) -> Said:
    match turn:
        case Said():
            return turn
        case str():
            return Said("", turn)
        case [str() | int() as label, str(text)]:
            if _SENTENCE.match(str(label)[:200]):
                raise InputError("a turn is a pair of two sentences, not of a speaker and a text")
            return Said(str(label), text)
        case dict() if present(turn, columns.text):
            label, text = _label(turn, columns), text_of(first_value(turn, columns.text))
            name = turn["name"] if isinstance(turn.get("name"), str) else ""
            return Said(label, text, bool(present(turn, ("role", "from"))), name)
        case {"tool_calls": _}:
            return Said(ASSISTANT, "")
        case dict() if _ATTACHMENT.search(listed(turn)):
            return Said(_label(turn, columns), "")
    found = f" (it has: {listed(turn)}); name it with --text-column" if isinstance(turn, dict) else ""
    raise InputError(f"a turn has no text{found}")


def _label(turn: dict[str, Any], columns: Columns) -> str:
    label = first_value(turn, columns.speaker)
    if isinstance(label, dict):
        label = first_value(label, ("role", "name", "id"))
    if isinstance(turn.get("role"), int) and turn.get("speaker") is not None:
        label = turn["speaker"]  # a numbered role says less than a name
    return "" if label is None else str(label).strip()


def text_of(content: Any) -> str:
    """A message's text. Of a message in parts, only the text parts count."""
    if isinstance(content, list):
        return "\n".join(text for text in map(_text_of_part, content) if isinstance(text, str))
    if isinstance(content, dict):
        raise InputError("a turn's text is not a string")
    return "" if content is None else str(content)


def _text_of_part(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return first_value(part, ("text", "value", "content") if type_of(part) == "text" else ("text",))
