"""Both provenance sources, loaded into the same records. Nothing downstream knows which one it had."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit import limits
from dr_audit.audit.dataset.files import FileFault, diagnose
from dr_audit.audit.errors import AuditError, UnreadableError
from dr_audit.audit.findings import Finding
from dr_audit.audit.provenance.sidecar import read_sidecar
from dr_audit.audit.provenance.sidecar_format import SIDECAR_PATH
from dr_audit.schemas import Attempt, Draw, Parameter, Run
from dr_audit.schemas.arrow import arrow_schema, from_table, with_columns
from dr_audit.schemas.store import (
    PROVENANCE_DIR,
    DamagedFileError,
    RunRecords,
    UnknownVersionError,
    read_run,
    record_path,
    run_entries,
    run_folders,
)


@dataclass(frozen=True)
class Provenance:
    records: list[RunRecords]
    """Oldest run first; in each, attempts are in order and every draw has its attempt."""
    findings: list[Finding]

    @property
    def runs(self) -> list[Run]:
        return [records.run for records in self.records]

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for records in self.records for parameter in records.parameters]

    @property
    def is_recording(self) -> bool:
        return any(run.status == "recording" for run in self.runs)

    @cached_property
    def lineages(self) -> dict[str, str]:
        """For each run, the first of the runs that it continues: together they are one collection."""
        first: dict[str, str] = {}
        for run in self.runs:
            first[run.run_id] = first.get(run.resumes or "", run.run_id)
        return first

    @cached_property
    def attempts(self) -> pa.Table:
        """All attempts, with an `attempt` column that tells them apart across runs.

        It is `attempt_index` where that rises through all runs, as it does in one run and its
        resumptions, and otherwise the row number.
        """
        table = pa.concat_tables([arrow_schema(Attempt).empty_table(), *(r.attempts for r in self.records)])
        indices = table["attempt_index"].to_numpy()
        numbers = indices if (np.diff(indices) > 0).all() else np.arange(len(table))
        return table.append_column("attempt", pa.array(numbers, pa.int64()))

    @cached_property
    def draws(self) -> pa.Table:
        """All draws, with the `attempt` column."""
        tables = [arrow_schema(Draw).empty_table().append_column("attempt", pa.array([], pa.int64()))]
        numbers = self.attempts["attempt"].to_numpy()
        for records in self.records:
            rows = np.searchsorted(
                records.attempts["attempt_index"].to_numpy(), records.draws["attempt_index"].to_numpy()
            )
            tables.append(records.draws.append_column("attempt", pa.array(numbers[rows], pa.int64())))
            numbers = numbers[len(records.attempts) :]
        return pa.concat_tables(tables)

    def record(self, attempt: int) -> Attempt:
        """One attempt as it was stored. Raises KeyError, or UnreadableError if it does not validate."""
        row = pc.index(self.attempts["attempt"], attempt).as_py()
        if row < 0:
            raise KeyError(attempt)
        try:
            return from_table(Attempt, self.attempts.slice(row, 1).drop_columns("attempt"))[0]
        except (ValueError, KeyError) as error:
            raise UnreadableError(f"the record of attempt {attempt} is not valid") from error


def load_provenance(root: Path) -> Provenance:
    """Raises AuditError for an unknown format version. Anything else that is wrong is a finding."""
    runs: dict[str, RunRecords] = {}
    findings: list[Finding] = []
    for folder in run_folders(root):
        try:
            records = _read_folder(folder)
            runs[records.run.run_id] = records
        except UnknownVersionError as error:
            raise AuditError(str(error)) from error
        except DamagedFileError as error:
            findings.append(
                _unreadable(diagnose(root, error.path.relative_to(root).as_posix(), error.reason))
            )
    if os.path.lexists(root / SIDECAR_PATH):
        try:
            records, complaints = read_sidecar(root)
            # `relink` stores a sidecar's run as Parquet under the same id, or sets it aside.
            if records.run.run_id not in run_entries(root):
                runs[records.run.run_id] = _ordered(records)
                findings += complaints
        except (UnreadableError, UnicodeError) as error:
            findings.append(_unreadable(diagnose(root, SIDECAR_PATH, error)))
    if not runs and not findings:
        findings.append(
            Finding(
                rule="provenance-missing",
                message=f"there is no provenance: neither {PROVENANCE_DIR.as_posix()}/ nor {SIDECAR_PATH}",
                remedy="If an edit dropped it, run `dr-audit relink DATASET --from ORIGINAL`. "
                "If there never was any, check with `--ignore provenance-missing`.",
            )
        )
    return Provenance(sorted(runs.values(), key=lambda records: _age(records.run)), findings)


def _read_folder(folder: Path) -> RunRecords:
    records = _ordered(read_run(folder))
    if len(records.parameters) > limits.PARAMETERS:
        reason = f"it has more than the limit of {limits.PARAMETERS:,} parameters"
        raise DamagedFileError(record_path(folder, Parameter), reason)
    if (np.diff(records.attempts["attempt_index"].to_numpy()) == 0).any():
        raise DamagedFileError(record_path(folder, Attempt), "two attempts have the same index")
    return records


def _ordered(records: RunRecords) -> RunRecords:
    attempts, draws = records.attempts, records.draws
    if (np.diff(attempts["attempt_index"].to_numpy()) < 0).any():
        attempts = attempts.sort_by("attempt_index")
    for name in ("seed_scope", "episode_status"):  # a null stands for the default, which SQL cannot know
        attempts = with_columns(
            attempts, **{name: attempts[name].fill_null(Attempt.model_fields[name].default)}
        )
    # A kill can fall between writing an attempt's draws and writing the attempt.
    known = pc.is_in(draws["attempt_index"], attempts["attempt_index"].combine_chunks())
    return RunRecords(
        records.run, records.parameters, attempts, draws if pc.all(known).as_py() else draws.filter(known)
    )


def _age(run: Run) -> tuple[float, str]:
    return run.started_at.timestamp() if run.started_at else 0.0, run.run_id


def _unreadable(fault: FileFault) -> Finding:
    return Finding(
        rule="provenance-unreadable",
        message=str(fault),
        files=[fault.path],
        remedy=fault.remedy,
    )
