"""The output folder: one job at a time, and nothing in it looks finished until it is."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..files import staged
from .recipe import Recipe

CHECKPOINTS, ADAPTER, RECIPE, RECORD = "checkpoints", "adapter", "recipe.yaml", "run.json"
#: Nothing loads without this file, so it is the first to go and the last to arrive.
_FINISHED = "config.json"
_LOCK, _STAGING = ".lock", ".partial"
#: What a result may hold that the next one might not replace.
_RESULT = ["model*.safetensors", "model.safetensors.index.json", "*_platok.py", ADAPTER, "base", "evaluation.json"]
_RESULT += [RECIPE, RECORD, "heldout.jsonl", "loss.svg"]


def check_free(folder: Path, *, overwrite: bool, advice: str = "") -> None:
    """Refuse a folder that holds anything, unless it is a model or a run that may be overwritten."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder.")
    held = {path.name for path in folder.glob("*")} - {_LOCK, _STAGING}
    if (folder / CHECKPOINTS / RECIPE).is_file() and not checkpoints(folder):
        held.remove(CHECKPOINTS)  # A run that failed before its first checkpoint has nothing to lose.
    if held and not (held & {_FINISHED, CHECKPOINTS, RECORD}):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder.")
    if held and not overwrite:
        raise InputError(f"{folder} already holds a result. Choose another folder, or pass {advice}--overwrite.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for this process. If the job fails before it has written anything, no folder is left."""
    is_new = not folder.exists()
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another job is writing to {folder}.") from None
    try:
        yield
    finally:
        (folder / _LOCK).unlink(missing_ok=True)
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield a place to put a result together. If that succeeds, it replaces the one in `folder`; other files stay."""
    area = folder / _STAGING
    remove(area)
    area.mkdir()
    try:
        yield area
        for pattern in [_FINISHED, *_RESULT]:
            for path in list(folder.glob(pattern)):
                remove(path)
        for path in sorted(area.iterdir(), key=lambda path: path.name == _FINISHED):
            path.replace(folder / path.name)
    finally:
        remove(area)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def begin(folder: Path, recipe: Recipe, *, resume: bool) -> None:
    """Clear away the checkpoints that this run cannot continue from, and note the recipe that it follows."""
    for checkpoint in checkpoints(folder):
        if not (resume and _is_whole(checkpoint)):
            remove(checkpoint)
    with staged(folder / CHECKPOINTS / RECIPE) as path:
        recipe.save(path)


def _is_whole(checkpoint: Path) -> bool:
    """Trainer writes its state last, so a save that was cut short has none, or half of one."""
    try:
        json.loads((checkpoint / "trainer_state.json").read_bytes())
    except (OSError, ValueError):
        return False
    return True


def checkpoints(folder: Path) -> list[Path]:
    """The checkpoints of a run, oldest first."""
    return sorted((folder / CHECKPOINTS).glob("checkpoint-[0-9]*"), key=lambda path: (len(path.name), path.name))
