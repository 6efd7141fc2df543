"""Checks on where a server or page is to listen, made before anyone waits for a model."""

import errno
import ipaddress
import os
import socket

from ..errors import InputError

KEY_VARIABLE = "PLATO_FICTION_API_KEY"


def check_address(host: str, port: int | None) -> None:
    """Refuse an address that cannot be listened on. No port stands for any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), port or 0), family=family).close()
    except (OSError, TypeError) as error:  # A name that cannot be encoded is a TypeError.
        causes = {errno.EADDRINUSE: "is in use", errno.EACCES: "is not open to this user"}
        if cause := causes.get(getattr(error, "errno", 0)):
            raise InputError(f"Port {port} {cause}. Choose another with --port.") from None
        raise InputError(f"--host {host!r} is not an address of this machine.") from None


def required_key(host: str) -> str | None:
    """The API key in the environment. Only a server that other machines cannot reach may go without."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not _is_loopback(host):
        raise InputError(f"--host {host!r} may be open to other machines. Set {KEY_VARIABLE} to a key for them to use.")
    return key or None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
