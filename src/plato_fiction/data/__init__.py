"""Files in, sessions out.

    files/ -> documents/ -> books/ or dialogue/ -> narration or speech/ -> selection/ -> output/

`pipeline` runs those steps, and `builder` offers the result to datasets.
"""

from typing import TYPE_CHECKING

from ..support.lazy import exports

if TYPE_CHECKING:
    from .builder import load_sessions, load_with_reports

__all__ = ["load_sessions", "load_with_reports"]
__getattr__ = exports(__name__, load_sessions="builder", load_with_reports="builder")
