"""What makes a step quick. The rest of training works without it."""

from .compiling import worth_compiling
from .path import FastPath

__all__ = ["FastPath", "worth_compiling"]
