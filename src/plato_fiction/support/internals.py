"""Every use of another library's private names. tests/support/test_internals.py has a canary for each.

Each function imports what it needs, so that this module loads no heavy library.
"""

from functools import wraps
from typing import Any

# datasets


def register_builder(name: str, module: str) -> None:
    """Make `load_dataset(name)` find the builder in `module`, and leave every other name alone.

    datasets has no public hook. Its table of packaged builders would resolve the files first, which drops some without
    a word (names with brackets; all but `the-test-of-time.txt` in a `data_dir`) and sends a download counter.
    """
    from datasets import load

    find, ours = load.dataset_module_factory, load.DatasetModule

    @wraps(find)
    def find_ours_first(path: str, *args: Any, **kwargs: Any) -> Any:
        return ours(module, None, {}) if path == name else find(path, *args, **kwargs)

    load.dataset_module_factory = find_ours_first
