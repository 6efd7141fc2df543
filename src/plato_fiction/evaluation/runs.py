"""What a folder made by `train` knows about itself. It supplies the defaults of an evaluation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..errors import InputError
from ..runs.layout import RECORD, run_folder
from ..support.files import read_json
from .books import Books


@dataclass(frozen=True)
class Run:
    folder: Path
    base: str | None
    language: str
    topic: str | None
    fiction: list[str]
    encoding: str | None
    text_column: str | None

    @classmethod
    def find(cls, model: str | Path) -> Self | None:
        folder = run_folder(Path(model))
        if not (record := read_json(folder / RECORD)):
            return None
        try:
            recipe = record.get("recipe") or {}
            return cls(
                folder,
                base=record.get("base"),
                language=(record.get("languages") or ["en"])[0],
                topic=recipe.get("topic"),
                fiction=recipe.get("fiction") or [],
                encoding=recipe.get("encoding"),
                text_column=(recipe.get("columns") or {}).get("text"),
            )
        except (AttributeError, LookupError, TypeError) as error:
            raise InputError(f"{folder / RECORD} is damaged: {error}") from error

    def books(self) -> Books | None:
        """The training books, read as they were for training, unless there were none or they have moved."""
        if not self.fiction:
            return None
        try:
            return Books.load(self.fiction, encoding=self.encoding, text_column=self.text_column)
        except InputError:
            return None
