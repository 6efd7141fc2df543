"""Turn fiction into conversations and tune a chat model on them.

Importing this package registers the PlatoK model with transformers and the `plato_fiction` builder with datasets.
"""

import logging
from collections.abc import Callable
from importlib import import_module

from wrapt import register_post_import_hook

from .errors import InputError
from .support.internals import register_builder
lazy from . import evaluation, hub  # noqa: F401
lazy from .data import load_sessions
lazy from .inference import Chatbot
lazy from .model import PlatoKConfig, PlatoKForCausalLM, PlatoKModel, load_model
lazy from .runs.recipe import Recipe
lazy from .synthesis.lessons import synthesize
lazy from .training.batches.collator import PlatoKCollator
lazy from .training.batches.sources import Source
lazy from .training.init import init
lazy from .training.train import train
lazy from .training.trainer import PlatoKTrainer

__version__ = "0.1.0"
__all__ = [
    "Chatbot",
    "InputError",
    "PlatoKCollator",
    "PlatoKConfig",
    "PlatoKForCausalLM",
    "PlatoKModel",
    "PlatoKTrainer",
    "Recipe",
    "Source",
    "init",
    "load_model",
    "load_sessions",
    "synthesize",
    "train",
]


def _register_after(library: str, register: Callable[[], object]) -> None:
    """Waiting for a library keeps it out of `convert` and `--help`. Its import must not fail because we do."""

    def attempt(_: object) -> None:
        try:
            register()
        except Exception as error:
            logging.getLogger(__name__).warning(f"plato-fiction does not work with this {library}: {error!r}")

    register_post_import_hook(attempt, library)


_register_after("transformers", lambda: import_module(".model", __name__))
_register_after("datasets", lambda: register_builder(__name__, f"{__name__}.data.builder"))
