"""Finding the modules of one kind: ours, which lie in one package, and those of other installed packages."""

import importlib
import pkgutil
from importlib.metadata import entry_points
from typing import Any

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import first_line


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
