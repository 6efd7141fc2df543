"""The command line. It parses and calls; heavy libraries are imported inside the commands."""

import sys

from ..errors import InputError
from . import data, training, inference, evaluation, hub  # noqa: F401, I001  (this is the order of --help)
from .app import app


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
