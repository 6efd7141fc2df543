"""Sessions in, a tuned model out.

    recipe -> corpus -> samples -> mixing -> packing -> trainer -> export

`run` takes those steps in order. `starting` makes a model to start from.
"""

from .recipe import Recipe
from .run import train
from .starting import init
from .trainer import PlatoKTrainer

__all__ = ["PlatoKTrainer", "Recipe", "init", "train"]
