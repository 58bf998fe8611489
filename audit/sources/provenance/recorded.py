"""What our recorder writes: a folder of Parquet files for each run."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from dr_audit.audit.foundation.arrays import Integers
from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.work import in_parallel
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.files import FileFault, diagnose
from dr_audit.audit.sources.provenance.draws import LargeRun, Piece, of_attempts
from dr_audit.audit.sources.provenance.source import ProvenanceSource, unreadable
from dr_audit.schemas import Attempt, Draw
from dr_audit.schemas.store import (
    CLIPS_DIR,
    PROVENANCE_DIR,
    DamagedFileError,
    RunRecords,
    UnknownVersionError,
    draw_readers,
    read_run,
    read_run_record,
    record_path,
    run_entries,
    run_folders,
)

# Of stored draws, for all runs together. In memory they take about three times as much.
_HELD_BYTES = 48 * 2**20


class RecordedRuns(ProvenanceSource):
    place = f"{PROVENANCE_DIR.as_posix()}/"

    def read(self, dataset: Dataset) -> Iterator[RunRecords | Finding]:
        root = dataset.root
        try:
            folders = run_folders(root)
        except OSError as error:
            yield unreadable(FileFault(PROVENANCE_DIR.as_posix(), "file-unreadable", error.strerror or ""))
            return

        def read(folder: Path) -> RunRecords | Finding:
            try:
                return _read_folder(folder, _HELD_BYTES / len(folders))
            except UnknownVersionError as error:
                raise AuditError(str(error)) from error
            except DamagedFileError as error:
                return unreadable(diagnose(root, error.path.relative_to(root).as_posix(), error.reason))

        for done, records in enumerate(in_parallel(read, folders), 1):
            dataset.progress("Reading provenance", done, len(folders))
            yield records

    @property
    def files(self) -> list[str]:
        run = f"{self.place}[!.]*"
        return [
            *(f"{run}/{stem}.parquet" for stem in ("run", "parameters", "attempts", "draws")),
            *(f"{run}/{stem}.journal" for stem in ("attempts", "draws")),
            f"{CLIPS_DIR}/*/*/*.mp4",
            f"{CLIPS_DIR}/*/*/trace.parquet",
        ]

    def run_ids(self, dataset: Dataset) -> Iterator[str]:
        for folder in run_folders(dataset.root):
            with suppress(DamagedFileError, UnknownVersionError):
                yield read_run_record(folder).run_id

    def supersedes(self, dataset: Dataset) -> Collection[str]:
        """`relink` stores another source's run here under the same id, or sets it aside."""
        with suppress(OSError):  # `read` reports it
            return run_entries(dataset.root)
        return ()


def _read_folder(folder: Path, held_bytes: float) -> RunRecords:
    is_large = False
    with suppress(OSError):  # an open run has none, and reading reports any other fault
        is_large = record_path(folder, Draw).stat().st_size > held_bytes
    records = read_run(folder, with_draws=not is_large)
    indices = np.sort(records.attempts["attempt_index"].to_numpy(), kind="stable")
    if (np.diff(indices) == 0).any():
        raise DamagedFileError(record_path(folder, Attempt), "two attempts have the same index")
    if not is_large:
        return records

    def survey(read: Callable[[], pa.Table]) -> Piece:
        stored = read()
        known = of_attempts(stored, indices)
        return Piece.of(known, partial(_again, read, None if known is stored else indices))

    return LargeRun(**vars(records), pieces=list(in_parallel(survey, draw_readers(folder))))


def _again(read: Callable[[], pa.Table], indices: Integers | None) -> pa.Table:
    """With `indices`, only the draws of those attempts."""
    try:
        return read() if indices is None else of_attempts(read(), indices)
    except DamagedFileError as error:
        raise UnreadableError(f"cannot read {error.path}: {error.reason}") from error
