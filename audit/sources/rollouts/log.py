"""What a format of rollout log must provide, and finding the format of a file or folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from pydantic import ValidationError

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.jsonfile import first_complaint
from dr_audit.audit.foundation.plugins import load_classes
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.dataset import Dataset, Info
from dr_audit.audit.sources.source_records import SourceRecords
from dr_audit.audit.sources.storage.provenance_alone import ProvenanceAlone
from dr_audit.schemas.store import RunRecords


@dataclass(frozen=True)
class LogRequest:
    path: Path
    seed: int | None = None
    """The seed of each task's first rollout, for a log that does not say."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """For a table: the column that has each role."""


@dataclass(frozen=True)
class Log:
    """The rollouts of one trained policy, as attempts. A harness error is a crashed attempt."""

    path: Path
    runs: Sequence[RunRecords | SourceRecords]
    cases: pa.Array | None = None
    """For each attempt: what the benchmark calls its case, within its task."""
    videos: Mapping[int, Path] = field(default_factory=dict)
    """By the attempt's row, and relative to the log's folder."""
    policy: str | None = None
    """Its name, where one file holds several policies."""
    gaps: Sequence[str] = ()
    """Signs that rollouts are missing."""
    notes: Sequence[str] = ()
    """Sentences for the user, about how it was read."""

    def __len__(self) -> int:
        return sum(len(records.attempts) for records in self.runs)


class LogFormat(ABC):
    """One way in which a harness writes its results."""

    name: ClassVar[str]
    is_general: ClassVar[bool] = False
    """It takes a file only if no other format does."""

    @abstractmethod
    def recognizes(self, path: Path) -> bool:
        """Whether a file or folder is in this format, judged at a glance."""

    @abstractmethod
    def read(self, request: LogRequest) -> Iterable[Log]:
        """A log for each policy and training seed. What is wrong with it raises `UnreadableError`."""


def read_logs(request: LogRequest) -> list[Log]:
    """Raises AuditError, which names the file."""
    path = request.path
    if not path.exists():
        raise AuditError(f"{path} does not exist")
    formats = sorted(
        load_classes(str(__package__), "dr_audit.rollouts", LogFormat), key=lambda f: f.is_general
    )
    try:
        found = next((each() for each in formats if each().recognizes(path)), None)
        if found is None:
            raise UnreadableError(f"it is none of {', '.join(each.name for each in formats)}")
        logs = list(found.read(request))
    except (UnreadableError, OSError, ValueError) as error:
        why = first_complaint(error) if isinstance(error, ValidationError) else first_line(error)
        raise AuditError(f"cannot read the rollouts in {path}: {why}") from error
    if not logs or not all(map(len, logs)):
        raise AuditError(f"{path} holds no rollouts")
    return logs


class _NoEpisodes(ProvenanceAlone):
    name = "rollouts"

    def __init__(self, root: Path, fps: float) -> None:
        super().__init__(root)
        self._fps = fps

    def read_info(self) -> Info:
        return Info(fps=self._fps, features={}, total_episodes=0)


def without_episodes(path: Path, fps: float = 30) -> Dataset:
    """A log in a dataset's place, so that it can have a catalog."""
    return Dataset(path, _NoEpisodes(path, fps))
