"""Model cards, publishing on the Hugging Face Hub, and export to other runtimes."""

from .card import write_card
from .exporting.pipeline import Export, export
from .upload import push, push_model

__all__ = ["Export", "export", "push", "push_model", "write_card"]
