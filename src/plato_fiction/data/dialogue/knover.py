"""Knover's TSV: a row for each reply, with the conversation so far in `src`."""

from ...errors import InputError
from ...sessions import SYSTEM, Utterances
from .turns import UNNAMED

_PERSONAS = ("your persona:", "partner's persona:")


def read_knover(context: object, reply: object) -> Utterances:
    if not isinstance(context, str) or not isinstance(reply, str):
        raise InputError("no src or no tgt")
    texts = [_from_pieces(text.strip()) for text in (*context.split("[SEP]"), reply)]
    turns = [(SYSTEM, "\n".join(text for text in texts if text.lower().startswith(_PERSONAS)))]
    for at, text in enumerate(text for text in texts if not text.lower().startswith(_PERSONAS)):
        # Multi-party files end a turn with its role. That of the reply is 0.
        said, _, role = text.partition("\x01")
        turns.append((role or ("0" if "\x01" in context else UNNAMED[at % 2]), said))
    return turns


def _from_pieces(text: str) -> str:
    return text.replace(" ", "").replace("▁", " ").strip() if text.startswith("▁") else text
