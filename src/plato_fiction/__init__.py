"""Turn fiction into conversations and tune a chat model on them.

Importing this package registers the PlatoK model with transformers and the `plato_fiction` builder with datasets.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from wrapt import register_post_import_hook

from .errors import InputError
from .lazy import exports

if TYPE_CHECKING:
    from . import evaluation, hub  # noqa: F401
    from .data import load_sessions
    from .inference import Chatbot
    from .model import PlatoKConfig, PlatoKForCausalLM, PlatoKModel, load_model
    from .training import PlatoKTrainer, Recipe, init, train

__version__ = "0.1.0"
__all__ = [
    "Chatbot",
    "InputError",
    "PlatoKConfig",
    "PlatoKForCausalLM",
    "PlatoKModel",
    "PlatoKTrainer",
    "Recipe",
    "init",
    "load_model",
    "load_sessions",
    "train",
]
__getattr__ = exports(
    __name__,
    "evaluation",
    "hub",
    load_sessions="data",
    **dict.fromkeys(["PlatoKConfig", "PlatoKForCausalLM", "PlatoKModel", "load_model"], "model"),
    **dict.fromkeys(["PlatoKTrainer", "Recipe", "init", "train"], "training"),
    Chatbot="inference",
)

# Each module registers itself when imported. Waiting for its library keeps torch out of `convert` and `--help`.
register_post_import_hook(lambda _: import_module(".model", __name__), "transformers")
register_post_import_hook(lambda _: import_module(".data.registration", __name__), "datasets")
