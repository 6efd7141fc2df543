"""The command line. It parses and calls; heavy libraries are imported inside the commands."""

import sys

from ..errors import InputError
from .app import app
from .output import quieten

# isort: off
from . import data, training, inference, evaluation, hub  # noqa: F401  (in the order of --help)


def main() -> None:
    quieten()
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
