"""What a model folder holds, and which of it may leave this machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from safetensors import SafetensorError, safe_open

from ..errors import InputError
from ..runs.folder import RunFolder
from ..runs.layout import ADAPTER_CONFIG, ADAPTER_FILES, CODE, CONFIG, CONFIGS, SHARD, SHARD_INDEX, TOKENIZER, WEIGHTS
from ..support.files import Json, json_document, read_json

#: Settings in which the libraries note where, or with which credentials, something was loaded.
_PRIVATE_ENDINGS = ("_path", "_file", "_dir")
_PRIVATE_KEYS = ("token", "use_auth_token", "hub_token", "is_local", "local_files_only")


@dataclass(frozen=True)
class Checkpoint:
    """A model folder. An adapter's also has a `base`: a folder, or a name on the Hub."""

    folder: Path
    base: Path | str | None = None

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        if not folder.is_dir():
            raise InputError(f"There is no model folder at {folder}.")
        if not (folder / ADAPTER_CONFIG).is_file():
            if not (folder / CONFIG).is_file():
                raise InputError(f"{folder} holds no finished model: {CONFIG} is missing.")
            return cls(folder)
        from ..model.adapters import base_of_adapter  # Only an adapter is worth the wait for torch.

        base = found.name if (found := base_of_adapter(str(folder))) else ""
        return cls(folder, Path(base) if Path(base).is_dir() or not is_hub_name(base) else base)

    @property
    def config(self) -> Json:
        return read_json((self.base if isinstance(self.base, Path) else self.folder) / CONFIG)

    @property
    def kind(self) -> str:
        return "adapter" if self.base else "platok" if self.config.get("model_type") == "platok" else "plain"

    @property
    def run(self) -> RunFolder:
        return RunFolder.of(self.folder)

    def files(self, *, with_code: bool = True) -> dict[str, Path | bytes]:
        """The files to publish, by name, once it is certain that they make a whole model."""
        code = CODE if with_code and self.kind == "platok" else []
        needed = ADAPTER_FILES if self.base else [CONFIG, *self._weights(), *code]
        paths = {name: self.folder / name for name in needed}
        for path in paths.values():
            _check_whole(path)
        homes = [self.folder, *([self.base] if isinstance(self.base, Path) else [])]
        home = next((home for home in homes if (home / "tokenizer_config.json").is_file()), None)
        if home is None:
            raise InputError(f"{self.folder} has no tokenizer. Save it there with tokenizer.save_pretrained.")
        optional = [home / name for name in TOKENIZER] + [self.folder / name for name in CONFIGS if not self.base]
        paths |= {path.name: path for path in optional if path.is_file()}
        return {
            name: json_document(scrubbed(read_json(path))) if name.endswith(CONFIG) else path
            for name, path in paths.items()
        }

    def _weights(self) -> list[str]:
        if (self.folder / WEIGHTS).is_file() or not (self.folder / SHARD_INDEX).is_file():
            return [WEIGHTS]
        shards = sorted(set(read_json(self.folder / SHARD_INDEX).get("weight_map", {}).values()))
        if not shards or not all(SHARD.fullmatch(name) for name in shards):
            raise InputError(f"{self.folder / SHARD_INDEX} does not list the weights under their usual names.")
        return [SHARD_INDEX, *shards]


def is_hub_name(name: str) -> bool:
    """Whether this has the form of owner/name. A relative path can have it too."""
    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return "/" in name


def scrubbed(settings: Json) -> Json:
    """Settings without local paths or credentials, at any depth."""
    return {
        key: scrubbed(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if key not in _PRIVATE_KEYS and not (key.endswith(_PRIVATE_ENDINGS) and isinstance(value, str))
    }


def _check_whole(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path.parent} holds no finished model: {path.name} is missing.")
    if path.suffix == ".safetensors":
        try:
            safe_open(path, "numpy")
        except SafetensorError as error:
            raise InputError(f"{path} is damaged or cut short: {error}") from error
