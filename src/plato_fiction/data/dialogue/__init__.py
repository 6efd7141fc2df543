"""Reading dialogue. `layouts` lists the layouts, and `rows` reads the usual tables."""

from .columns import Columns
from .layouts import Layout, find_layout, read_conversations
from .records import Records
from .spacing import untokenize

__all__ = ["Columns", "Layout", "Records", "find_layout", "read_conversations", "untokenize"]
