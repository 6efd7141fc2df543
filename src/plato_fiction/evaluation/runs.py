"""What a folder made by `train` knows about itself. It supplies the defaults of an evaluation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..errors import InputError
from ..runs.folder import RunFolder
from ..runs.recipe import Recipe
from .books import Books


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    recipe: Recipe
    language: str
    #: The model that wrote its lessons. The recipe may name only a file of them.
    teacher: str | None

    @classmethod
    def find(cls, model: str | Path) -> Self | None:
        folder = RunFolder.of(model)
        record = folder.record()
        return cls(folder, folder.recipe(), [*record.languages, "en"][0], record.teacher) if record else None

    @property
    def fiction(self) -> list[str]:
        books = (source for source in self.recipe.all_sources() if source.styles != ["dialogue"])
        return list(dict.fromkeys(path for source in books for path in source.paths))

    def books(self) -> Books | None:
        """The training books, read as they were for training, unless there were none or they have moved."""
        try:
            return Books.load(self.fiction, encoding=self.recipe.encoding, text_column=self.recipe.columns.get("text"))
        except InputError:
            return None
