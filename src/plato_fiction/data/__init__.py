"""Files in, sessions out.

    files/ -> documents/ -> books/ or dialogue/ -> narration or speech/ -> selection/ -> output/

`pipeline` runs those steps, and `builder` offers the result to datasets. `cast` tells who speaks in it.
"""

from typing import TYPE_CHECKING

from ..support.lazy import exports

if TYPE_CHECKING:
    from .builder import load_sessions, load_with_reports
    from .cast import Character, find_character
    from .pipeline import load_cast

__all__ = ["Character", "find_character", "load_cast", "load_sessions", "load_with_reports"]
__getattr__ = exports(
    __name__,
    Character="cast",
    find_character="cast",
    load_cast="pipeline",
    load_sessions="builder",
    load_with_reports="builder",
)
