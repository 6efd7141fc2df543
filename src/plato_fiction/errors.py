"""The error that users can act on, and the checks that several packages share."""

from importlib.util import find_spec


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line that names the cause and, if known, the fix."""


def check_count(name: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}")


def check_extra(extra: str, *modules: str) -> None:
    """Refuse to go on without the modules that an optional extra installs."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise InputError(f"This needs {', '.join(missing)}: run pip install '.[{extra}]' in the project's folder")
