"""Files that a user names for us to write. One that is already there is replaced only by its own kind."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.text import first_line
from dr_audit.schemas.files import atomic_write


@dataclass(frozen=True)
class OutputKind:
    name: str
    """To follow "is not", such as "a split file"."""
    recognises: Callable[[Path], bool]
    """Whether a file is of this kind. One that it cannot read is not."""
    suffixes: tuple[str, ...] = ()
    """Empty for any."""

    def require_writable(self, path: Path) -> None:
        """Raises AuditError if writing there would lose something. Call it before slow work."""
        if self.suffixes and path.suffix.lower() not in self.suffixes:
            raise AuditError(f"cannot write {path}: its name must end in {' or '.join(self.suffixes)}")
        if not os.path.lexists(path):
            return
        with suppress(OSError, ValueError, UnreadableError):
            # An empty file, as `mktemp` makes it, has nothing to lose.
            if path.is_file() and (not path.stat().st_size or self.recognises(path)):
                return
        raise AuditError(f"{path} exists and is not {self.name}: move it, or choose another name")

    @contextmanager
    def write(self, path: Path) -> Iterator[BinaryIO]:
        """Whole or not at all, with any folders that it needs. Raises AuditError."""
        self.require_writable(path)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                yield file
        except FileExistsError as error:
            raise AuditError(f"cannot write {path}: {error.filename} is not a folder") from error
        except OSError as error:
            raise AuditError(f"cannot write {path}: {error.strerror or first_line(error)}") from error
