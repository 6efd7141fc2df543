"""What the commands let libraries print."""

import logging
import sys
from typing import Any

from wrapt import register_post_import_hook


def quieten() -> None:
    """Say each of our warnings once, and keep only the progress bars of work that takes time."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    handler.addFilter(is_new)
    logging.getLogger("plato_fiction").addHandler(handler)
    # peft imports it if it is there, and it then misses a kernel that we never use.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    register_post_import_hook(_hide_weight_bars, "transformers")
    if not sys.stderr.isatty():
        hide_dataset_bars()


def hide_dataset_bars() -> None:
    register_post_import_hook(lambda datasets: datasets.disable_progress_bars(), "datasets")


def _hide_weight_bars(transformers: Any) -> None:
    from huggingface_hub.utils import are_progress_bars_disabled, enable_progress_bars

    if not are_progress_bars_disabled():
        transformers.logging.disable_progress_bar()
        enable_progress_bars()  # That also hid the bars of downloads.
