"""Files in, sessions out.

    sources -> works -> books/ or dialogue/ -> narration or speech/ -> filters -> topics

`pipeline` runs those steps. `builder` offers the result to datasets, and `export` writes it to a file.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .builder import load_sessions

__all__ = ["load_sessions"]


def __getattr__(name: str) -> Any:
    # Importing datasets takes longer than converting a shelf of books, so it waits until it is needed.
    if name != "load_sessions":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .builder import load_sessions

    return load_sessions
