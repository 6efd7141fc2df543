"""run.json: what happened in a run. It is safe to share, so it names files and never says where they are."""

from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, Field

FORMAT_VERSION = 2


class SourceShare(BaseModel):
    """What one source gave to a run. `repeats` is how often each of its supervised tokens was seen, on average."""

    source: str
    samples: int
    tokens: int
    share: float
    repeats: float

    def __str__(self) -> str:
        return f"{self.source}: {self.share:.0%} of supervised tokens ({self.tokens:,}), seen {self.repeats:.2f} times"


class Record(BaseModel):
    format_version: int = Field(default=1, le=FORMAT_VERSION)
    base: str | None = None
    #: The model that wrote conversations from the books.
    teacher: str | None = None
    recipe: dict[str, Any] = {}
    mix: list[SourceShare] = []
    steps: int | None = None
    languages: list[str] = []
    #: Each source's held-out loss, "before" and "after".
    losses: dict[str, dict[str, float]] = {}
    #: What a resumed run must have in common with this one.
    inputs: dict[str, str] = {}
    versions: dict[str, str] = {}


def without_places(value: Any) -> Any:
    """Plain data in which each absolute path or URL has become the name at its end.

    >>> without_places({"fiction": ["/home/ann/emma.txt", "https://example.com/a.zip?key=1"], "base": "me/sea"})
    {'fiction': ['emma.txt', 'a.zip'], 'base': 'me/sea'}
    """
    if isinstance(value, dict):
        return {key: without_places(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_places(item) for item in value]
    if isinstance(value, str) and (PurePath(value).is_absolute() or "://" in value):
        return PurePath(value.partition("?")[0]).name
    return value
