"""The output folder: one job at a time, and nothing in it looks finished until it is."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..hub.checkpoint import is_model_file
from ..runs.layout import ADAPTER, BASE, CHECKPOINTS, CONFIG, CURVE, EVALUATION, HELD_OUT, RECIPE, RECORD
from ..runs.recipe import Recipe
from ..support.files import read_json, staged

_LOCK, _STAGING = ".lock", ".partial"
#: What a result may hold besides the model's own files.
_RECORDS = (ADAPTER, BASE, RECIPE, RECORD, CURVE, HELD_OUT, EVALUATION)
#: safetensors, tokenizers and torch.save each report a full disk in their own words, and none as an OSError.
_NO_ROOM = re.compile("No space left|quota exceeded|File too large|iostream error|unexpected pos|failed writing file")


@contextmanager
def claimed(folder: Path, *, overwrite: bool) -> Iterator[None]:
    """Hold a free folder for this process. If the job fails before it has written anything, no folder is left."""
    is_new = not folder.exists()
    if not is_new and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder.")
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another job is writing to {folder}.") from None
    try:
        check_free(folder, overwrite=overwrite)
        yield
    finally:
        (folder / _LOCK).unlink(missing_ok=True)
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def check_free(folder: Path, *, overwrite: bool) -> None:
    """Refuse a folder that holds anything, unless it is a model or a run that may be overwritten."""
    held = {path.name for path in folder.iterdir()} - {_LOCK, _STAGING}
    if held and not (held & {CONFIG, CHECKPOINTS, RECORD}):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder.")
    if begun(folder).is_file() and not any(map(_is_whole, checkpoints(folder))):
        held.remove(CHECKPOINTS)  # A run that failed before its first checkpoint has nothing to lose.
    if held and not overwrite:
        if CONFIG in held or not begun(folder).is_file():
            raise InputError(f"{folder} already holds a result. Choose another folder, or pass --overwrite.")
        raise InputError(f"{folder} holds an unfinished run. Train with --resume or --overwrite.")


@contextmanager
def naming_a_full_disk(folder: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not _NO_ROOM.search(str(error)):
            raise
        raise OSError(f"No space is left on the disk for {folder}. Free some, and {advice}.") from error


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield a place to put a result together. If that succeeds, it replaces the one in `folder`; other files stay."""
    area = folder / _STAGING
    remove(area)
    area.mkdir()
    try:
        yield area
    except BaseException:
        remove(area)
        raise
    # The configuration is the first to go and the last to arrive, so a mixture of two results never loads.
    for path in sorted(folder.iterdir(), key=lambda path: path.name != CONFIG):
        if path.name in _RECORDS or is_model_file(path.name):
            remove(path)
    for path in sorted(area.iterdir(), key=lambda path: path.name == CONFIG):
        path.replace(folder / path.name)
    area.rmdir()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def begun(folder: Path) -> Path:
    """The recipe that the folder's latest run began with."""
    return folder / CHECKPOINTS / RECIPE


def begin(folder: Path, recipe: Recipe, *, resume: bool) -> None:
    """Clear away the checkpoints that this run cannot continue from, and note the recipe that it follows."""
    for checkpoint in checkpoints(folder):
        if not (resume and _is_whole(checkpoint)):
            remove(checkpoint)
    with staged(begun(folder)) as path:
        recipe.save(path)


def _is_whole(checkpoint: Path) -> bool:
    """Trainer writes its state last, so a save that was cut short has none, or half of one."""
    try:
        return bool(read_json(checkpoint / "trainer_state.json"))
    except InputError:
        return False


def checkpoints(folder: Path) -> list[Path]:
    """The checkpoints of a run, oldest first."""
    return sorted((folder / CHECKPOINTS).glob("checkpoint-[0-9]*"), key=lambda path: (len(path.name), path.name))
