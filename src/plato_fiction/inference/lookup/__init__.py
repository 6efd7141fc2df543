"""Finding the passages of some books that bear on a message."""

from .library import Library
from .passages import Passage, with_passages

__all__ = ["Library", "Passage", "with_passages"]
