"""What is to become of one file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Edit:
    path: str
    reason: str
    write: Callable[[Path], object] | None = None
    """Writes the new content to the given place. Without it, the file is only set aside."""
