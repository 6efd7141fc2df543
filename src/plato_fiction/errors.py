"""The error that users can act on, and the checks that several packages share."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line that names the cause and, if known, the fix."""


def check_count(name: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}")


def check_extra(extra: str, *packages: str) -> None:
    """Refuse to go on without the packages that an optional extra installs."""
    if missing := [name for name in packages if not is_installed(name)]:
        raise InputError(f"This needs {', '.join(missing)}: run pip install '.[{extra}]' in the project's folder")


def is_installed(package: str) -> bool:
    # Not `find_spec`: asking that for pip turns off setuptools' distutils, and torch can then compile nothing.
    from importlib.metadata import distributions

    return any(distributions(name=package))
