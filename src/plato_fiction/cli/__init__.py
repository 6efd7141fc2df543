"""The command line. It parses and calls; heavy libraries are imported inside the commands."""

import gc
import sys

from ..errors import InputError
from .app import app
from .output import quieten

# isort: off
from . import data, synthesis, training, inference, evaluation, hub  # noqa: F401  (in the order of --help)


def main() -> None:
    # Importing torch makes a million lasting objects, and searching them for garbage takes a fifth of the time.
    gc.set_threshold(20_000, 10, 100)
    quieten()
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
