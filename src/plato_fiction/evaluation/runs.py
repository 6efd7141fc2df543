"""What a folder made by `train` knows about itself. It supplies the defaults of an evaluation."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from ..sessions import Session
from .books import Books


@dataclass(frozen=True)
class Run:
    folder: Path
    base: str | None = None
    topic: str | None = None
    fiction: list[str] = field(default_factory=list)

    @classmethod
    def find(cls, model: str | Path) -> "Run | None":
        path = Path(model, "run.json")
        if not path.is_file():
            return None
        try:
            run = json.loads(path.read_text(encoding="utf-8"))
            recipe = run.get("recipe") or {}
            return cls(path.parent, run.get("base"), recipe.get("topic"), recipe.get("fiction") or [])
        except (ValueError, AttributeError) as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def books(self) -> Books | None:
        """The training books, unless there were none or they have moved."""
        try:
            return Books.load(self.fiction) if self.fiction else None
        except InputError:
            return None

    def held_out(self) -> list[Session]:
        path = self.folder / "heldout.jsonl"
        if not path.is_file():
            return []
        with path.open(encoding="utf-8") as rows:
            return [json.loads(row) for row in rows if row.strip()]
