"""Files in, sessions out.

    sources -> works -> books/ or dialogue/ -> narration or speech/ -> filters -> topics

`pipeline` runs those steps. `builder` offers the result to datasets, and `export` writes it to a file.
"""

from typing import TYPE_CHECKING

from ..support.lazy import exports

if TYPE_CHECKING:
    from .builder import load_sessions

__all__ = ["load_sessions"]
__getattr__ = exports(__name__, load_sessions="builder")
