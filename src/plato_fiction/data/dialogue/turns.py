"""One conversation's turns, from the shapes that corpora give them."""

from typing import Any, NamedTuple

from ...errors import InputError
from ...sessions import ASSISTANT, SYSTEM, USER, Utterances
from .columns import Columns, first_value, present

#: The speakers of a corpus that names none.
UNNAMED = ("A", "B")
_CHAT_ROLES = {
    **dict.fromkeys("system developer tool function observation function_call ipython システム".split(), SYSTEM),
    **dict.fromkeys("user human prompter usr ユーザー ユーザ".split(), USER),
    **dict.fromkeys("assistant gpt chatgpt bot chatbot アシスタント".split(), ASSISTANT),
}
#: What some corpora call the assistant, and some books a character.
_ALSO_NAMES = ("ai", "bard", "bing", "model")


class _Turn(NamedTuple):
    label: str
    text: str
    #: Whether the label stands where chat formats put a chat role.
    declared: bool = False
    #: A user's own name.
    name: str = ""


def read_turns(values: list[Any], columns: Columns) -> Utterances:
    turns = [_read_turn(value, columns) for value in values]
    chat_roles = _chat_roles([turn for turn in turns if turn.label])
    utterances: Utterances = []
    previous = ""
    for at, turn in enumerate(turns):
        speaker = chat_roles.get(turn.label, turn.label) or (ASSISTANT if previous == USER else UNNAMED[at % 2])
        previous = previous if speaker == SYSTEM else speaker
        # A user who calls themselves "assistant" stays a user.
        named = speaker == USER and turn.name not in ("", SYSTEM, ASSISTANT)
        utterances.append((turn.name if named else speaker, turn.text))
    return utterances


def _chat_roles(turns: list[_Turn]) -> dict[str, str]:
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


def _read_turn(turn: Any, columns: Columns) -> _Turn:
    match turn:
        case str():
            return _Turn("", turn)
        case [str() | int() as label, str(text)]:
            return _Turn(str(label), text)
        case dict() if present(turn, columns.text):
            label, text = _label(turn, columns), text_of(first_value(turn, columns.text))
            name = turn["name"] if isinstance(turn.get("name"), str) else ""
            return _Turn(label, text, bool(present(turn, ("role", "from"))), name)
        case {"tool_calls": _}:
            return _Turn(ASSISTANT, "")
    found = (
        f" (it has: {', '.join(map(str, turn))[:200]}); name it with --text-column" if isinstance(turn, dict) else ""
    )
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
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    if isinstance(content, dict):
        raise InputError("a turn's text is not a string")
    return "" if content is None else str(content)
