"""Libraries that only an extra installs."""

import importlib
from typing import Any

from dr_audit.audit.foundation.errors import AuditError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise AuditError(
            f'{purpose} needs {module}: in the source folder, pip install ".[{extra}]"'
        ) from error
