"""Reading dialogue corpora."""

from .columns import Columns
from .layouts import read_conversations
from .spacing import untokenize
from .transcripts import read_transcript

__all__ = ["Columns", "read_conversations", "read_transcript", "untokenize"]
