"""Finding the modules of one kind: ours, which lie in one package, and those of other installed packages."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, TypeVar

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import first_line

T = TypeVar("T")


def load_modules(package: str, group: str) -> list[Any]:
    """Every module under `package`, then whatever the entry points of `group` name."""
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    loaded: list[Any] = [importlib.import_module(module.name) for module in found]
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        try:
            loaded.append(entry.load())
        except Exception as error:  # going on without it could pass what it would have failed
            owner = entry.dist.name if entry.dist else entry.name
            raise AuditError(
                f"the package {owner} cannot load {entry.value}: {type(error).__name__}: {first_line(error)}"
            ) from error
    return loaded


def load_classes(package: str, group: str, base: Callable[..., T]) -> list[type[T]]:
    """The subclasses of `base` that those modules define, or that the entry points name themselves."""
    found: list[Any] = []
    for loaded in load_modules(package, group):
        name = getattr(loaded, "__name__", repr(loaded))
        members = [loaded] if inspect.isclass(loaded) else vars(loaded).values()
        own = [c for c in members if inspect.isclass(c) and (c is loaded or c.__module__.startswith(name))]
        usable = [c for c in own if base in c.__mro__[1:] and not inspect.isabstract(c)]
        if not usable and not name.startswith(package):
            raise AuditError(f"{name} is listed under {group}, but defines no complete {base.__name__}")
        found += usable
    return list(dict.fromkeys(found))
