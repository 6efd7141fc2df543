"""Makes `load_dataset("plato_fiction", ...)` find our builder.

datasets has no public hook. Its private table of packaged builders would resolve the files before we see them, which
drops some without a word (names with brackets; all but `the-test-of-time.txt` in a `data_dir`) and sends a download
counter. So we answer for our own name one step earlier, and leave every other name alone.
"""

from functools import wraps
from typing import Any

from datasets import load

_find_module = load.dataset_module_factory


@wraps(_find_module)
def _find_ours_first(path: str, *args: Any, **kwargs: Any) -> load.DatasetModule:
    if path == "plato_fiction":
        return load.DatasetModule(f"{__package__}.builder", None, {})
    return _find_module(path, *args, **kwargs)


load.dataset_module_factory = _find_ours_first
