"""Output folders, and which of their files are ours: those that the manifest lists and nobody has changed.

Only such a file is ever replaced or deleted. Every write goes through the manifest first, so a kill loses no track.
"""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from ..errors import InputError
from ..support.files import digest, json_document, read_model, staged
from .layout import is_progress_file
from .migration import files_of_format_1

#: Holds the manifest, the lock and files on their way in.
OWN = ".plato-fiction"
#: safetensors, tokenizers and torch.save each report a full disk in their own words, and none as an OSError.
_NO_ROOM = re.compile("No space left|quota exceeded|File too large|iostream error|unexpected pos|failed writing file")


def _never(name: str) -> bool:
    return False


class Manifest(BaseModel):
    format_version: int = Field(default=1, le=1)
    #: The hash of each file that we wrote, by its relative name. While one is being replaced, it has two.
    files: dict[str, list[str]] = {}
    #: A subfolder that Trainer is writing for us.
    writing: str | None = None


class OwnedFolder:
    RETRY = "run it again"

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._manifest_path = self.path / OWN / "manifest.json"

    @cached_property
    def manifest(self) -> Manifest:
        stored = read_model(self._manifest_path, Manifest)
        if stored is None:
            unlisted = self.files(is_ours) if (is_ours := files_of_format_1(self.path)) else []
        else:
            unlisted = self.files(is_progress_file, stored.writing) if stored.writing else []
        return Manifest(
            files=(stored.files if stored else {}) | {name: [digest(self.path / name)] for name in unlisted}
        )

    def reload(self) -> None:
        vars(self).pop("manifest", None)

    def files(self, wanted: Callable[[str], object], within: str = "") -> list[str]:
        """The wanted names among the files that are here, whoever's they are. None of ours lies deeper."""
        paths = (path for depth in ("*", "*/*", "*/*/*", "*/*/*/*") for path in (self.path / within).glob(depth))
        names = (path.relative_to(self.path).as_posix() for path in paths if path.is_file())
        return sorted(name for name in names if wanted(name))

    def owns(self, name: str) -> bool:
        path, hashes = self.path / name, self.manifest.files.get(name)
        return bool(hashes and path.is_file() and not path.is_symlink() and digest(path) in hashes)

    def is_users(self, name: str) -> bool:
        """Whether something of the user's stands at this name, or where a folder above it would go."""
        path = self.path / name
        if any((above := self.path / up).exists() and not above.is_dir() for up in PurePosixPath(name).parents):
            return True
        return (path.is_symlink() or path.exists()) and not self.owns(name)

    def check_not_users(self, names: Iterable[str]) -> None:
        if theirs := [name for name in names if self.is_users(name)]:
            listed = ", ".join(theirs[:3]) + (f" and {len(theirs) - 3} more" if theirs[3:] else "")
            raise InputError(
                f"{self.path} holds files that you added or changed, and that would be lost: {listed}. "
                "Move them away, or choose another folder."
            )

    @contextmanager
    def claimed(self, *, wait: float = 0) -> Iterator[None]:
        """Hold the folder for this process. If it ends having written nothing, it leaves nothing."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder.")
        is_new, lock = not self.path.exists(), FileLock(self.path / OWN / "lock", timeout=wait)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another job is writing to {self.path}.") from None
        try:
            self.reload()  # Another job may have changed it meanwhile.
            yield
        except Exception as error:
            if isinstance(error, InputError) or not _NO_ROOM.search(str(error)):
                raise
            raise OSError(f"No space is left on the disk for {self.path}. Free some, and {self.RETRY}.") from error
        finally:
            is_unused = not self._manifest_path.exists()
            lock.release()
            if is_unused:
                with suppress(OSError):
                    Path(lock.lock_file).unlink(missing_ok=True)
                    for folder in [self.path / OWN, self.path][: 1 + is_new]:
                        folder.rmdir()

    @contextmanager
    def replacing(
        self, outdated: Callable[[str], object] = _never, *, last: str = "", optional: Callable[[str], bool] = _never
    ) -> Iterator[Path]:
        """Yield a place to put files together. If that succeeds, they replace our `outdated` ones.

        Args:
            last: This file is the first to go and the last to arrive, so that a mixture never passes for a result.
            optional: Such a file is left out if the user has their own. Any other of theirs in the way is an error.
        """
        area = self.path / OWN / "staging"
        shutil.rmtree(area, ignore_errors=True)
        area.mkdir()
        try:
            yield area
            names = [path.relative_to(area).as_posix() for path in area.rglob("*") if path.is_file()]
            names = [name for name in names if not (optional(name) and self.is_users(name))]
            self.check_not_users(names)
            new, listed = {name: digest(area / name) for name in names}, self.manifest.files
            self._save(files=listed | {name: [*listed.get(name, []), hashed] for name, hashed in new.items()})
            self._delete(sorted(self.files(outdated), key=lambda name: name != last))
            for name in sorted(names, key=lambda name: name == last):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copymode(self._manifest_path, area / name)  # safetensors writes for its owner alone.
                shutil.move(area / name, self.path / name)
            self._save(files=self._still_here() | {name: [hashed] for name, hashed in new.items()})
        finally:
            shutil.rmtree(area, ignore_errors=True)

    def remove(self, unwanted: Callable[[str], object]) -> None:
        """Delete those of our files that are unwanted."""
        self._delete(self.files(unwanted))
        self._save(files=self._still_here())

    def take(self, subfolder: str, target: Path) -> None:
        """Move our files out of a subfolder, into a result that is being put together."""
        for name in self.files(self.owns, subfolder):
            destination = target / PurePosixPath(name).relative_to(subfolder)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.path / name, destination)
            self._prune(name)

    def _delete(self, names: Iterable[str]) -> None:
        for name in filter(self.owns, names):
            (self.path / name).unlink()
            self._prune(name)

    def _prune(self, name: str) -> None:
        with suppress(OSError):  # A folder with something left in it stays.
            for above in PurePosixPath(name).parents[:-1]:
                (self.path / above).rmdir()

    def _still_here(self) -> dict[str, list[str]]:
        return {name: hashes for name, hashes in self.manifest.files.items() if (self.path / name).exists()}

    def _save(self, **changes: object) -> None:
        self.manifest = self.manifest.model_copy(update=changes)
        with staged(self._manifest_path) as path:
            path.write_bytes(json_document(self.manifest.model_dump()))
