"""Sessions in, a tuned model out.

    recipe -> corpus -> samples -> mixing -> packing -> trainer -> export

`run` checks a request, and `tuning` takes those steps in order. `starting` makes a model to start from.
"""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .recipe import Recipe
    from .run import train
    from .starting import init
    from .trainer import PlatoKTrainer

__all__ = ["PlatoKTrainer", "Recipe", "init", "train"]
__getattr__ = exports(__name__, PlatoKTrainer="trainer", Recipe="recipe", init="starting", train="run")
