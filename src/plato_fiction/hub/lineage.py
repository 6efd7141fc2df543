"""Which pretrained model a checkpoint came from, and under which licence."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import yaml
from huggingface_hub import HfApi, metadata_load, try_to_load_from_cache

from ..runs.layout import CONFIG, README
from .checkpoint import Checkpoint, is_hub_name

_LICENCE_FIELDS = ("license", "license_name", "license_link")


@dataclass(frozen=True)
class Base:
    """A base model. `name` is its name on the Hub or else that of its folder, never a path."""

    name: str | None = None
    on_hub: bool = False
    licence: dict[str, str] = field(default_factory=dict)
    #: The model that wrote the training data, whose terms may apply too.
    teacher: Base | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        """Find it without the network."""
        given = checkpoint.run.recipe().base or (checkpoint.base if isinstance(checkpoint.base, str) else "")
        converted_from = checkpoint.config.get("base_model") or ""
        if given and (given == checkpoint.base or _cached(given, CONFIG)) and not Path(given).is_dir():
            name, on_hub = given, is_hub_name(given)
        elif is_hub_name(converted_from):
            name, on_hub = converted_from, True
        else:
            name, on_hub = Path(converted_from or given).name, False
        cards = [Path(given, README) if given else None, _cached(name, README) if on_hub else None]
        if name and name in _text(own := checkpoint.folder / README):  # It may have been written on another machine.
            cards.append(own)
        return cls(name or None, on_hub, next(filter(None, map(_licence, cards)), {}), cls._teacher_of(checkpoint))

    @classmethod
    def _teacher_of(cls, checkpoint: Checkpoint) -> Self | None:
        if not (name := (record := checkpoint.run.record()) and record.teacher):
            return None
        given = checkpoint.run.recipe().teacher or name
        return cls(name, is_hub_name(name), _licence(_cached(name, README) or Path(given, README)))

    def looked_up(self, api: HfApi) -> Self:
        """The same, with its licence from the Hub if that is still unknown and can be had."""
        licence = self.licence
        if self.name and self.on_hub and not licence:
            with suppress(OSError):
                licence = _licence(Path(api.hf_hub_download(self.name, README)))
        return replace(self, licence=licence, teacher=self.teacher and self.teacher.looked_up(api))


def _cached(name: str, file: str) -> Path | None:
    found = try_to_load_from_cache(name, file) if is_hub_name(name) else None
    return Path(found) if isinstance(found, str) else None


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _licence(card: Path | None) -> dict[str, str]:
    try:
        metadata = (card and metadata_load(card)) or {}
    except OSError, ValueError, yaml.YAMLError:
        return {}
    found = {key: value[0] if isinstance(value, list) and value else value for key, value in metadata.items()}
    return (
        {key: found[key] for key in _LICENCE_FIELDS if isinstance(found.get(key), str)} if found.get("license") else {}
    )
