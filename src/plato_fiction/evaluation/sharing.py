"""An evaluation is made to be passed on, so its files name no folder of this machine and quote no book."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from ..support.files import Json
from .books import Books

_HOME = re.compile(r"^(?:.*[/\\])?(?:home|Users)[/\\][^/\\]+|^~[^/\\]*")


def public_names(names: Sequence[str]) -> dict[str, str]:
    """A different name for each model. A Hub name or a path below the working folder stays; another keeps its end.

    >>> list(public_names(["org/model", "/home/ann/out", "/data/sea/adapter", "../love/adapter"]).values())
    ['org/model', 'out', 'sea/adapter', 'love/adapter']
    """
    public = {name: name for name in names if not _is_private(name)}
    ends = [_end(name, 1) for name in names]
    for name, end in zip(names, ends, strict=True):
        if name not in public:
            label = end if ends.count(end) == 1 else _end(name, 2)
            choices = [label, *(f"{label} ({number})" for number in range(2, len(names) + 1))]
            public[name] = next(choice for choice in choices if choice not in public.values())
    return {name: public[name] for name in names}


def _is_private(name: str) -> bool:
    path = PureWindowsPath(name)  # It knows both separators, and results travel between systems.
    return bool(path.anchor) or ".." in path.parts or name.startswith("~")


def _end(name: str, depth: int) -> str:
    path = PureWindowsPath(_HOME.sub("", name))
    return "/".join([part for part in path.parts if part not in (path.anchor, "..")][-depth:]) or "model"


def public_name(name: str) -> str:
    return public_names([name])[name]


def public_note(note: str, labels: dict[str, str]) -> str:
    """Version 0.1.0 stored one note with paths in it: a model's, then any that an error named."""
    found = re.match(r"The untuned base of (.*?) is left out\.", note)
    return f"The untuned base of {labels.get(found[1], 'a model')} is left out." if found else note


def withhold_copies(rows: Sequence[Json], shelves: Sequence[Books] = ()) -> list[Json]:
    """The rows, without the text of any reply that is marked as a copy or copies from one of `shelves`."""
    return [
        row | {"reply": "", "withheld": True}
        if row["scores"].get("copy_rate") or any(books.copies(row["reply"]) for books in shelves)
        else row
        for row in rows
    ]
