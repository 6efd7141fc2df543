"""The base that an adapter loads on. On another it would load just as well, and be wrong, so it is known by content.

An adapter's `revision` holds a commit if its base is on the Hub, and a digest if it is a folder.
"""

import copy
import json
from pathlib import Path
from typing import NamedTuple

import torch
import xxhash
from huggingface_hub import try_to_load_from_cache
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import CHAT_TEMPLATE_FILE, CONFIG_NAME, find_adapter_config_file

from ..errors import InputError
from ..support.files import digest, read_json
from ..support.offline import cached_if_offline
from .configuration_platok import FORMAT_VERSION

#: The name of the folder in which a base is stored with its adapter.
BASE = "base"
_DIGEST = "content-"


class Stored(NamedTuple):
    name: str
    #: On the Hub, the commit.
    revision: str | None = None


def revision_of(name: str) -> str | None:
    """What tells a model that has been loaded from any other under the same name."""
    if not (folder := Path(name)).is_dir():
        cached = try_to_load_from_cache(name, CONFIG_NAME)
        return Path(cached).parent.name if isinstance(cached, str) else None
    weights = sorted(path for pattern in ("*model*.safetensors", "pytorch_model*.bin") for path in folder.glob(pattern))
    config = read_json(folder / CONFIG_NAME)
    parts = [str(config.get("context")), *(digest(path) for path in weights if _is_base(path))]
    if config.get("format_version", 0) >= 3:  # Adapters on an earlier base recorded its digest without the persona.
        parts += [json.dumps(config.get("turn_format"), sort_keys=True), *map(digest, folder.glob(CHAT_TEMPLATE_FILE))]
    return _DIGEST + xxhash.xxh3_64_hexdigest(" ".join(parts).encode())


def _is_base(weights: Path) -> bool:
    return not weights.name.startswith("adapter")


def store_base(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, parent: Path) -> str:
    """Save a model in `parent` for an adapter to load on, and return its revision."""
    folder = parent / BASE
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    # Loaded in bfloat16, the base would round away part of the adapter's small changes.
    config = copy.deepcopy(model.config)
    config.dtype = config.text_config.dtype = torch.float32
    config.format_version = FORMAT_VERSION
    config.save_pretrained(folder)
    for stale in folder.glob(f"{_DIGEST}*/why.txt"):
        stale.unlink()
        stale.parent.rmdir()
    revision = str(revision_of(str(folder)))
    (folder / revision).mkdir()
    (folder / revision / "why.txt").write_text("An adapter's path to this base runs through here.\n", encoding="utf-8")
    return revision


def path_to_base(parent: Path, revision: str) -> str:
    """peft follows a path and checks nothing. This one leads nowhere once another base has taken the place."""
    return str(parent.resolve() / BASE / revision / ".." / ".." / BASE)


def base_of_adapter(name: str, revision: str | None = None) -> Stored | None:
    """The model that an adapter loads on, or None if `name` is not an adapter."""
    try:
        settings = find_adapter_config_file(cached_if_offline(name, revision), revision=revision)
    except OSError, ValueError:  # load_config names the cause.
        return None
    if settings is None:
        return None
    recorded, wanted = (read_json(Path(settings)).get(key) or "" for key in ("base_model_name_or_path", "revision"))
    if not recorded:
        raise InputError(f"The adapter in {name} does not name its base. Save the base before adding an adapter.")
    here = Path(name).resolve()
    # A folder that has been moved still holds its base, but the recorded path is stale.
    nearby = [folder / BASE for folder in (here, *here.parents[:2]) if (folder / BASE / CONFIG_NAME).is_file()]
    if wanted.startswith(_DIGEST):
        for folder in dict.fromkeys([*nearby, Path(recorded).resolve()]):
            if folder.is_dir() and revision_of(str(folder)) == wanted:
                return Stored(str(folder))
        raise InputError(f"{name} cannot load without its base, and {Path(recorded).resolve()} no longer holds it.")
    if nearby and Path(recorded).is_absolute() and Path(recorded).name == BASE:  # Format 1 recorded no digest.
        is_own = (nearby[0].parent / "run.json").is_file()
        return Stored(str(nearby[0]) if is_own or not Path(recorded).is_dir() else recorded)
    return Stored(recorded, wanted or None)
