"""Folders of format 1 have no manifest, so our files in them are known by their names and records."""

from collections.abc import Callable
from pathlib import Path

import yaml

from ..errors import InputError
from ..support.files import Json, read_json
from .layout import (
    CONFIG,
    EVALUATION_FILES,
    INDEX,
    RECIPE,
    RECORD,
    RESULTS,
    STARTING_RECIPE,
    is_card,
    is_model_file,
    is_progress_file,
    is_result_file,
)
from .recipe import read_settings
from .seal import is_sealed


def files_of_format_1(folder: Path) -> Callable[[str], bool] | None:
    """A test for the files that we wrote there, or None if there are none."""
    record, config = _of_format_1(read_json, folder / RECORD), _of_format_1(read_json, folder / CONFIG)
    was_trained = "plato-fiction" in record.get("versions", {})
    was_made = config.get("model_type") == "platok"
    was_begun = "responsive_share" in _of_format_1(read_settings, folder / STARTING_RECIPE)
    was_evaluated = _of_format_1(read_json, folder / RESULTS, "format").keys() >= {"baseline", "judge", "models"}

    def is_ours(name: str) -> bool:
        if name in EVALUATION_FILES:
            return was_evaluated
        if is_progress_file(name):
            return was_begun
        if not is_result_file(name) or name.startswith(f"{INDEX}/"):
            return False
        if is_card(name):
            return is_sealed(folder / name)
        if not was_trained:
            return was_made and is_model_file(name)
        if name == RECIPE:
            written = yaml.safe_dump(record["recipe"], sort_keys=False, allow_unicode=True)
            return (folder / name).read_text(encoding="utf-8", errors="replace") == written
        return "/" not in name or record["recipe"]["lora"]

    return is_ours if was_trained or was_made or was_begun or was_evaluated else None


def _of_format_1(read: Callable[[Path], Json], path: Path, key: str = "format_version") -> Json:
    try:
        content = read(path)
    except InputError:
        return {}
    return content if content.get(key) == 1 else {}
