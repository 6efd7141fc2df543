"""Reading dialogue corpora."""

from .columns import Columns
from .spacing import untokenize
from .tables import read_conversations
from .transcripts import read_transcript

__all__ = ["Columns", "read_conversations", "read_transcript", "untokenize"]
