"""Model cards, and publishing on the Hugging Face Hub."""

from .card import write_card
from .upload import push, push_model

__all__ = ["push", "push_model", "write_card"]
