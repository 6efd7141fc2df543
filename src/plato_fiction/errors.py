"""The error that users can act on."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line that names the cause and, if known, the fix."""
