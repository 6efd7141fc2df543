"""Files in, sessions out.

    files/ -> documents/ -> books/ or dialogue/ -> narration or speech/ -> selection/ -> output/

`pipeline` runs those steps, and `builder` offers the result to datasets. `cast` tells who speaks in it.
"""

lazy from .builder import load_sessions, load_with_reports
lazy from .cast import Character, find_character
lazy from .pipeline import load_cast

__all__ = ["Character", "find_character", "load_cast", "load_sessions", "load_with_reports"]
