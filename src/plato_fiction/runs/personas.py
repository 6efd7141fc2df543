"""A persona as users give it: a system prompt, or the file of a SillyTavern character card."""

import os
import re
from pathlib import Path

from ..errors import InputError
from ..support.files import read_json
from ..text.words import has_japanese

_PARTS = ("system_prompt", "description", "personality", "scenario")
_PLACEHOLDER = re.compile(r"\{\{(char|user|original)\}\}|<(bot|user)>", re.IGNORECASE)


def name_only(name: str, is_japanese: bool) -> str:
    return f"あなたは{name}です。" if is_japanese else f"You are {name}."


def read_persona(given: str) -> str:
    """The system prompt. The name of a JSON file stands for the card in it, of version 1, 2 or 3."""
    is_file = os.path.isfile(path := Path(os.path.expanduser(given)))  # noqa: PTH111, PTH113  (these take any text)
    if not given.lower().endswith(".json") or (" " in given and "/" not in given and not is_file):
        return given
    if not is_file:
        raise InputError(f"There is no character card at {given}.")
    card = read_json(path)
    fields = card["data"] if isinstance(card.get("data"), dict) else card
    if not isinstance(name := fields.get("name"), str) or not (name := name.strip()):
        raise InputError(f"{given} is not a character card: it has no name.")
    texts = [text.strip() for part in _PARTS if isinstance(text := fields.get(part), str)]
    is_japanese = has_japanese(" ".join([name, *texts]))
    values = {"char": name, "bot": name, "user": "相手" if is_japanese else "the user", "original": ""}
    texts = [_PLACEHOLDER.sub(lambda found: values[(found[1] or found[2]).lower()], text).strip() for text in texts]
    return "\n".join(filter(None, [name_only(name, is_japanese), *texts]))
