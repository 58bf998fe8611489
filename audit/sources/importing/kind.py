"""What a kind of source must provide, and finding the kind of a file."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import ClassVar

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.plugins import load_classes
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.source_records import SourceRecords

SOURCE_ERRORS = (*READ_ERRORS, UnreadableError, KeyError)


@dataclass(frozen=True)
class ImportRequest:
    """What a kind is asked to read."""

    source: Path
    """The file or folder that the user named. It exists."""
    dataset: Dataset | None = None
    """What is being imported into. None for a new folder."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """`--map`: a column for each of some roles."""
    progress: Progress = unreported
    """Long reading reports here. It may raise, to cancel the import."""


class ImportKind(ABC):
    """One way in which a pipeline writes down its attempts. A subclass needs `name` and the two methods.

    Every kind's module is imported to look for sources, so import heavy libraries inside methods.
    """

    name: ClassVar[str]
    """What `--as` calls it."""
    is_general: ClassVar[bool] = False
    """It reads whatever has a certain shape, and so is asked only after every other kind."""
    describes_episodes: ClassVar[bool] = False
    """Its source is the dataset itself. It states each episode's index, and adds to what others imported."""
    takes_roles: ClassVar[bool] = False
    """It has columns whose roles `--map` can name."""
    infers: ClassVar[bool] = False
    """What it gives is worked out, and was never written down."""

    @abstractmethod
    def recognizes(self, source: Path) -> bool:
        """Whether a file or folder is of this kind, judged at a glance: `show` asks it about many files."""

    @abstractmethod
    def read(self, request: ImportRequest) -> Iterable[SourceRecords]:
        """The collections in the source. `OSError`, `ValueError` and `KeyError` become an error naming it."""

    def seems_to_describe(self, source: Path, dataset: Dataset) -> bool:
        """Whether to suggest importing a file or folder that lies in or beside a dataset."""
        return self.recognizes(source)


@cache
def import_kinds() -> dict[str, ImportKind]:
    classes = load_classes(f"{__package__}.kinds", "dr_audit.import_kinds", ImportKind)
    return {each.name: each() for each in sorted(classes, key=lambda each: each.is_general)}


def kind_of(source: Path) -> ImportKind | None:
    for kind in import_kinds().values():
        with suppress(*SOURCE_ERRORS):
            if kind.recognizes(source):
                return kind
    return None
