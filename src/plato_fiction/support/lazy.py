"""Exports that are imported at first use, because torch and datasets take seconds to load."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, *modules: str, **homes: str) -> Callable[[str], Any]:
    """A `__getattr__` for `package`, which offers these `modules`, and each name in `homes` from its submodule."""

    def find(name: str) -> Any:
        if name in modules:
            return import_module(f".{name}", package)
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f".{homes[name]}", package), name)

    return find
