"""What the readers of simulation pipelines share: finding recordings, and turning attempts into columns."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.jsonfile import first_complaint, read_json
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.hdf5 import Node, open_hdf5
from dr_audit.audit.sources.importing.kind import SOURCE_ERRORS, ImportKind, ImportRequest
from dr_audit.audit.sources.source_records import ATTEMPT_COLUMNS, Declaration, SourceRecords, attempt_table
from dr_audit.schemas.records import Category

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

Draws = dict[str, float | str]

_GLANCED_FILES = 20
# Above the rounding of float32 at the scale of a room.
_LEAST_SPREAD = 1e-5


class PipelineKind(ImportKind):
    """A source is one recording, or a folder of them. A recording is known by one of its files."""

    patterns: ClassVar[tuple[str, ...]]
    """Where a folder has those files."""

    @abstractmethod
    def claims(self, path: Path) -> bool:
        """Whether this pipeline wrote the file."""

    @abstractmethod
    def read_recording(self, path: Path, progress: Progress) -> SourceRecords: ...

    def main_file(self, path: Path) -> Path:
        """The file by which the recording that has `path` is known."""
        return path

    def recognizes(self, source: Path) -> bool:
        try:
            return any(map(self.claims, islice(self._files(source), _GLANCED_FILES)))
        except AuditError:
            # Someone must take a file that cannot be opened, so that reading it says why.
            return self.is_general

    def read(self, request: ImportRequest) -> Iterator[SourceRecords]:
        source = request.source
        files = sorted(filter(self.claims, self._files(source))) if source.is_dir() else [source]
        if not files:
            raise AuditError(f"{source} holds nothing that {self.name} wrote")
        seen: dict[str, Path] = {}
        for path in dict.fromkeys(map(self.main_file, files)):
            records = self.read_recording(path, request.progress)
            if (first := seen.setdefault(records.collector, path)) != path:
                raise AuditError(
                    f"{first} and {path} are of one task, and one may be a replay of the other: "
                    "give --from for each that the dataset was made from"
                )
            yield replace(records, location=path.parent.resolve() / path.name)

    def seems_to_describe(self, source: Path, dataset: Dataset) -> bool:
        """Each recording once: not by its file of failures too, nor by the dataset that holds it."""
        if source == dataset.root or not self.recognizes(source):
            return False
        return source.is_dir() or self.main_file(source).stem == source.stem

    def _files(self, source: Path) -> Iterator[Path]:
        found = (p for each in self.patterns for p in source.glob(each)) if source.is_dir() else [source]
        # macOS leaves a hidden `._NAME` beside each file that it copies.
        return (path for path in found if not path.name.startswith("._") and path.is_file())


@dataclass
class Demo:
    """One attempt. The fields before `draws` are those of `ATTEMPT_COLUMNS`."""

    name: str
    outcome: str | None = None
    failure_reason: str | None = None
    seed: int | None = None
    seed_scope: str | None = None
    task: str | None = None
    frame_count: int | None = None
    episode_index: int | None = None
    draws: Draws = field(default_factory=dict)


def demo_records(
    collector: str, demos: Sequence[Demo], categories: Mapping[str, Category] | None = None, **rest: Any
) -> SourceRecords:
    """`categories` is by the first part of a draw's name. `rest` is further fields of `SourceRecords`."""
    names = [name for name in ATTEMPT_COLUMNS.names if name in Demo.__dataclass_fields__]
    attempts = attempt_table(**{name: [getattr(demo, name) for demo in demos] for name in names})
    scenes = sum(bool(demo.draws) for demo in demos)
    draws, declarations = {}, {}
    for name in dict.fromkeys(name for demo in demos for name in demo.draws):
        column: list[Any] = [demo.draws.get(name) for demo in demos]
        drawn = [value for value in column if value is not None]
        # Most numbers of a scene are fixed, such as where the table stands.
        if any(isinstance(value, str) for value in drawn) or not all(
            abs(value - drawn[0]) < _LEAST_SPREAD for value in drawn
        ):
            draws[name] = column
            declarations[name] = Declaration(
                category=(categories or {}).get(name.partition(".")[0], "task"),
                when="reset" if len(drawn) == scenes else "event",  # of a thing that only some scenes have
            )
    return SourceRecords(collector.strip(), attempts, draws, declarations, **rest)


def outcome_of(success: bool | None) -> str | None:
    return None if success is None else "success" if success else "failure"


def reported(items: Sequence[T], path: Path, progress: Progress) -> Iterable[T]:
    for done, item in enumerate(items):
        progress(f"reading {path.name}", done, len(items))
        yield item
    progress(f"reading {path.name}", len(items), len(items))


class Foreign(BaseModel):
    """The part that we read of another program's JSON."""

    model_config = ConfigDict(defer_build=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Makes what goes wrong an error that names the file, since a source has many."""
    try:
        if not path.is_file():
            raise ValueError("it is not a file" if path.exists() else "it is missing")
        yield
    except SOURCE_ERRORS as error:
        why = first_complaint(error) if isinstance(error, ValidationError) else first_line(error)
        raise AuditError(f"cannot read {path}: {why}") from error


@contextmanager
def reading_hdf5(path: Path) -> Iterator[Node]:
    with reading(path), open_hdf5(path) as file:
        yield file


def read_model(model: type[M], path: Path) -> M:
    with reading(path):
        return model.model_validate(read_json(path))


def opening(path: Path) -> bytes:
    """The start of a file: enough to tell who wrote it."""
    with reading(path), path.open("rb") as file:
        return file.read(2**16)
