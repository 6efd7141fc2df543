"""One conversation's turns, from the shapes that corpora give them."""

from typing import Any

from ...errors import InputError
from ...sessions import ASSISTANT, SYSTEM, USER, Utterances
from .columns import Columns, first_value, present

#: The speakers of a corpus that names none.
UNNAMED = ("A", "B")
_ROLES = {
    **dict.fromkeys(["system", "developer", "tool", "function", "observation", "function_call", "ipython"], SYSTEM),
    **dict.fromkeys(["user", "human", "prompter", "usr"], USER),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "bot", "chatbot", "model", "ai", "bard", "bing"], ASSISTANT),
}


def read_turns(turns: list[Any], columns: Columns) -> Utterances:
    utterances = []
    for at, turn in enumerate(turns):
        speaker, text = read_turn(turn, columns)
        utterances.append((speaker or UNNAMED[at % 2], text))
    return utterances


def read_turn(turn: Any, columns: Columns) -> tuple[str | None, str]:
    match turn:
        case str():
            return None, turn
        case [str() | int() as speaker, str(text)]:
            return _ROLES.get(str(speaker).lower(), str(speaker)), text
        case dict() if present(turn, columns.text):
            return _speaker(turn, columns), text_of(first_value(turn, columns.text))
        case {"tool_calls": _}:
            return ASSISTANT, ""
    found = (
        f" (it has: {', '.join(map(str, turn))[:200]}); name it with --text-column" if isinstance(turn, dict) else ""
    )
    raise InputError(f"a turn has no text{found}")


def _speaker(turn: dict[str, Any], columns: Columns) -> str | None:
    speaker = first_value(turn, columns.speaker)
    if isinstance(speaker, dict):
        speaker = first_value(speaker, ("role", "name", "id"))
    if speaker is None:
        return None
    if isinstance(turn.get("role"), int) and turn.get("speaker") is not None:
        speaker = turn["speaker"]  # a numbered role says less than a name
    speaker = str(speaker).strip()
    speaker = _ROLES.get(speaker.lower(), speaker)
    name = turn.get("name")
    # A user who calls themselves "assistant" stays a user.
    return name if speaker == USER and isinstance(name, str) and name not in ("", SYSTEM, ASSISTANT) else speaker


def text_of(content: Any) -> str:
    """A message's text. Of a message in parts, only the text parts count."""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    if isinstance(content, dict):
        raise InputError("a turn's text is not a string")
    return "" if content is None else str(content)
