"""The folder of `train` and `init`: its result, its run in progress, and when either may be replaced."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..errors import InputError
from ..support.files import Json, json_document, read_json, read_model
from .layout import (
    ADAPTER,
    BASE,
    CHECKPOINTS,
    CONFIG,
    EVALUATION,
    MODELFILE,
    README,
    RECIPE,
    RECORD,
    STARTING_INPUTS,
    STARTING_RECIPE,
    TRAINER_STATE,
    checkpoint_name,
    is_card,
    is_progress_file,
    is_result_file,
    step_of,
)
from .ownership import OWN, OwnedFolder
from .recipe import Recipe, read_settings
from .record import Record
from .seal import is_sealed

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    recipe: Recipe
    #: Empty in format 1.
    inputs: dict[str, str]
    step: int
    has_trained: bool

    def check_can_continue(self, recipe: Recipe, inputs: dict[str, str]) -> None:
        for name, began in self.inputs.items() if self.has_trained else ():
            if inputs.get(name) != began:
                raise InputError(f"The {name} changed since this run began, so it cannot be resumed. Start a new run.")
        if 0 < recipe.training.get("max_steps", 0) < self.step:
            raise InputError(f"This run has taken {self.step} steps already, which is more than max_steps.")


class RunFolder(OwnedFolder):
    RETRY = "run it again, or continue with --resume"

    @classmethod
    def of(cls, model: str | Path) -> Self:
        """Where a model's records are. The adapter that `train` writes shares those of the merged model around it."""
        model = Path(model)
        is_inside = model.resolve().name == ADAPTER and not any((model / name).exists() for name in (CONFIG, RECORD))
        return cls(model.resolve().parent if is_inside else model)

    # The result

    @property
    def has_result(self) -> bool:
        return (self.path / CONFIG).is_file()

    def record(self) -> Record | None:
        return read_model(self.path / RECORD, Record)

    def recipe(self) -> Recipe:
        """The result's recipe, for where its base and books are. Its training arguments are in the record."""
        record = self.record() or Record()
        has_file = record.format_version > 1 and (self.path / RECIPE).is_file()
        settings = read_settings(self.path / RECIPE) if has_file else record.recipe | {"base": record.base}
        return Recipe.load(
            **{key: settings[key] for key in settings.keys() & Recipe.model_fields.keys() - {"training"}}
        )

    def evaluation(self) -> Json:
        return read_json(self.path / EVALUATION)

    def offer_evaluation(self, evaluation: Json) -> None:
        """Keep these figures for the card, unless that has fuller ones, or these are on some other topic."""
        with self.claimed():
            if self.is_users(EVALUATION):
                return
            if kept := self.evaluation():
                topics = (kept.get("topic"), self.recipe().topic)
                if evaluation["replies"] < kept.get("replies", 0) or evaluation["topic"] not in topics:
                    return
            with self.replacing() as area:
                (area / EVALUATION).write_bytes(json_document(evaluation))

    def check_free(self, *, overwrite: bool) -> None:
        """Refuse a folder that is not ours, one whose files a run would replace, and an unasked overwrite."""
        if not self.path.is_dir():
            return
        if not self.manifest.files and any(path.name != OWN for path in self.path.iterdir()):
            raise InputError(f"{self.path} holds other files. Choose a new or empty folder.")
        self.check_not_users(self.files(lambda name: is_result_file(name) and not is_card(name)))
        self.check_not_users([STARTING_RECIPE, f"{ADAPTER}/{CONFIG}", f"{BASE}/{CONFIG}"])  # Are those folders?
        if not overwrite and self.has_result:
            raise InputError(f"{self.path} already holds a result. Choose another folder, or pass --overwrite.")
        if not overwrite and self.steps_saved():  # A run that failed before its first checkpoint has nothing to lose.
            raise InputError(f"{self.path} holds an unfinished run. Train with --resume or --overwrite.")

    @contextmanager
    def replacing_result(self) -> Iterator[Path]:
        with self.replacing(
            lambda name: is_result_file(name) or name == MODELFILE,
            last=CONFIG,
            optional=lambda name: is_card(name) or name == MODELFILE,
        ) as area:
            yield area
        if self.is_users(README):
            logger.warning(f"{self.path / README} has your edits, so it stays. Check that it describes the new model.")

    def owns(self, name: str) -> bool:
        # `write_card` renews a card wherever it is, without the manifest.
        return super().owns(name) or (is_card(name) and name in self.manifest.files and is_sealed(self.path / name))

    # The run in progress

    def progress(self) -> Progress | None:
        """How far the latest run has come, even if its checkpoints have been deleted."""
        step, record = max(self.steps_saved(), default=0), self.record() if self.owns(RECORD) else None
        if self.owns(STARTING_RECIPE):
            recipe, inputs = Recipe.load(self.path / STARTING_RECIPE), read_json(self.path / STARTING_INPUTS)
        elif record and self.owns(RECIPE):
            recipe, inputs = Recipe.load(self.path / RECIPE), record.inputs
        else:
            return None
        return Progress(recipe, inputs, step, has_trained=bool(step) or self.holds_result_of(recipe, inputs))

    def holds_result_of(self, recipe: Recipe, inputs: dict[str, str]) -> bool:
        if not (self.has_result and self.owns(RECIPE) and (record := self.record())):
            return False
        return record.inputs == inputs and Recipe.load(self.path / RECIPE).trains_like(recipe)

    def steps_saved(self) -> list[int]:
        """The steps of our whole checkpoints. Trainer writes its state last, so a torn one has none, or half of one."""
        steps = []
        for name in self.files(lambda name: step_of(name) and name.endswith(f"/{TRAINER_STATE}"), CHECKPOINTS):
            with suppress(InputError):
                if self.owns(name) and read_json(self.path / name):
                    steps.append(step_of(name) or 0)
        return sorted(steps)

    def saved_config(self, step: int) -> Json:
        """The configuration of the model that a checkpoint holds, or that its adapter was trained on."""
        return read_json(self.path / checkpoint_name(step) / CONFIG) or read_json(
            self.path / CHECKPOINTS / BASE / CONFIG
        )

    def begin(self, recipe: Recipe, inputs: dict[str, str], *, resume: bool) -> None:
        """Note what a run begins with, and clear away the checkpoints that it cannot continue from."""
        kept = self.steps_saved() if resume else []
        every, last = recipe.training["save_steps"] or math.inf, recipe.training.get("max_steps")

        def will_be_written(name: str) -> bool:
            step = step_of(name)
            return step is None or (step > max(kept, default=0) and (step == last or step % every == 0))

        self.check_not_users(filter(will_be_written, self.files(is_progress_file, CHECKPOINTS)))
        self.remove(lambda name: step_of(name) not in (None, *kept))
        with self.replacing(lambda name: name.startswith(f"{CHECKPOINTS}/{BASE}/")) as area:
            (area / CHECKPOINTS).mkdir()
            recipe.save(area / STARTING_RECIPE)
            (area / STARTING_INPUTS).write_bytes(json_document(inputs))

    def expect(self, subfolder: str) -> None:
        """Trainer is about to write there. Should it be killed, what it leaves is known to be ours."""
        self.check_not_users([f"{subfolder}/{CONFIG}", *self.files(is_progress_file, subfolder)])
        self._save(writing=subfolder)

    def received(self, *, keep: int | None = None, best: int | None = None) -> None:
        """Trainer has finished writing. Of our checkpoints, the last `keep` and the `best` stay."""
        self.reload()
        old = set(self.steps_saved()[: -keep if keep else 0]) - {best}
        self.remove(lambda name: step_of(name) in old)
