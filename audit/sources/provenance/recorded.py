"""What our recorder writes: a folder of Parquet files for each run."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.files import FileFault, diagnose
from dr_audit.audit.sources.provenance.source import ProvenanceSource, unreadable
from dr_audit.schemas import Attempt
from dr_audit.schemas.store import (
    CLIPS_DIR,
    PROVENANCE_DIR,
    DamagedFileError,
    RunRecords,
    UnknownVersionError,
    read_run,
    read_run_record,
    record_path,
    run_entries,
    run_folders,
)


class RecordedRuns(ProvenanceSource):
    place = f"{PROVENANCE_DIR.as_posix()}/"

    def read(self, dataset: Dataset) -> Iterator[RunRecords | Finding]:
        root = dataset.root
        try:
            folders = run_folders(root)
        except OSError as error:
            yield unreadable(FileFault(PROVENANCE_DIR.as_posix(), "file-unreadable", error.strerror or ""))
            return
        for folder in folders:
            try:
                yield _read_folder(folder)
            except UnknownVersionError as error:
                raise AuditError(str(error)) from error
            except DamagedFileError as error:
                yield unreadable(diagnose(root, error.path.relative_to(root).as_posix(), error.reason))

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


def _read_folder(folder: Path) -> RunRecords:
    records = read_run(folder)
    if (np.diff(np.sort(records.attempts["attempt_index"].to_numpy(), kind="stable")) == 0).any():
        raise DamagedFileError(record_path(folder, Attempt), "two attempts have the same index")
    return records
