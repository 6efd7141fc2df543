"""Knover's TSV: a row for each reply, with the conversation so far in `src`."""

from ...sessions import SYSTEM
from ..files.tables import BadRow, Rows
from .columns import first_value
from .turns import UNNAMED

_PERSONAS = ("your persona:", "partner's persona:")


def read_knover(rows: Rows) -> Rows:
    """Yield each conversation once, as [speaker, text] pairs, however many growing prefixes of it there are."""
    start, texts = 0, list[str]()
    for number, row in rows:
        context, reply = first_value(row, ("src",)), first_value(row, ("tgt",))
        if not isinstance(context, str) or not isinstance(reply, str):
            yield number, row if isinstance(row, BadRow) else BadRow("no src or no tgt")
            continue
        grown = [_from_pieces(text.strip()) for text in (*context.split("[SEP]"), reply)]
        if grown[: len(texts)] != texts:
            yield start, _with_speakers(texts)
            texts = []
        start, texts = start if texts else number, grown
    if texts:
        yield start, _with_speakers(texts)


def _from_pieces(text: str) -> str:
    return text.replace(" ", "").replace("▁", " ").strip() if text.startswith("▁") else text


def _with_speakers(texts: list[str]) -> list[list[str]]:
    personas = [text for text in texts if text.lower().startswith(_PERSONAS)]
    turns = [[SYSTEM, "\n".join(personas)]]
    for at, text in enumerate(text for text in texts if not text.lower().startswith(_PERSONAS)):
        said, marked, role = text.partition("\x01")  # multi-party files end a turn with its role
        turns.append([role if marked else UNNAMED[at % 2], said])
    if any("\x01" in text for text in texts) and "\x01" not in texts[-1]:
        turns[-1][0] = "0"
    return turns
