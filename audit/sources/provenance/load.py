"""Every source of provenance, loaded into the same records. Nothing downstream knows which one it had."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dr_audit.audit.foundation.arrays import Integers
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.files import FileFault, diagnose
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.provenance.draws import Draws, LargeRun, of_attempts
from dr_audit.audit.sources.provenance.source import provenance_sources, unreadable
from dr_audit.audit.sources.provenance.wide import WideArray, wide_arrays
from dr_audit.schemas import Attempt, Parameter, Run
from dr_audit.schemas.arrow import arrow_schema, from_table, with_columns
from dr_audit.schemas.parquet import in_few_chunks
from dr_audit.schemas.store import (
    RunRecords,
)

_SOURCE_ERRORS = (*READ_ERRORS, UnreadableError, KeyError)


@dataclass(frozen=True)
class Provenance:
    _loaded: list[RunRecords]
    """Oldest run first; in each, attempts are in order and every draw has its attempt."""
    findings: list[Finding]

    @cached_property
    def records(self) -> list[RunRecords]:
        """With all their draws in memory, as it takes to write them again."""
        return [each.whole() if isinstance(each, LargeRun) else each for each in self._loaded]

    @cached_property
    def runs(self) -> list[Run]:
        return [records.run for records in self._loaded]

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [parameter for records in self._loaded for parameter in records.parameters]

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
        table = pa.concat_tables([r.attempts for r in self._loaded] or [arrow_schema(Attempt).empty_table()])
        table = in_few_chunks(table)
        indices = table["attempt_index"].to_numpy()
        numbers = indices if (np.diff(indices) > 0).all() else np.arange(len(table))
        table = with_columns(table, attempt_index=pa.array(indices))  # so that the two can share memory
        return table.append_column("attempt", pa.array(numbers, pa.int64()))

    @cached_property
    def draws(self) -> Draws:
        return Draws(self._loaded, self.numbers)

    @cached_property
    def arrays(self) -> list[WideArray]:
        return wide_arrays(self.parameters, self.draws.names)

    @cached_property
    def single_names(self) -> list[str]:
        """The parameters outside wide arrays, declared ones first. Only so many are analysed."""
        elements = {name for array in self.arrays for name in array.elements}
        names = dict.fromkeys([*(parameter.name for parameter in self.parameters), *sorted(self.draws.names)])
        return [name for name in names if name not in elements]

    @cached_property
    def numbers(self) -> Integers:
        """The `attempt` column, which rises."""
        numbers: Integers = self.attempts["attempt"].to_numpy()
        return numbers

    def row_of(self, attempt: int) -> int | None:
        row = bisect_left(self.numbers, attempt)
        return row if row < len(self.numbers) and self.numbers[row] == attempt else None

    def record(self, attempt: int) -> Attempt:
        """One attempt as it was stored. Raises KeyError, or UnreadableError if it does not validate."""
        if (row := self.row_of(attempt)) is None:
            raise KeyError(attempt)
        try:
            return from_table(Attempt, self.attempts.slice(row, 1).drop_columns("attempt"))[0]
        except (ValueError, KeyError) as error:
            raise UnreadableError(f"the record of attempt {attempt} is not valid") from error


def load_provenance(dataset: Dataset) -> Provenance:
    """Raises AuditError for an unknown format version. Anything else that is wrong is a finding."""
    runs: dict[str, RunRecords] = {}
    findings: list[Finding] = []
    present = [source for source in provenance_sources() if source.is_present(dataset)]
    for source in present:
        try:
            found = [each if isinstance(each, Finding) else _ordered(each) for each in source.read(dataset)]
        except _SOURCE_ERRORS as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            in_rows = FileFault(dataset.root.name, "file-unreadable", first_line(reason))
            findings.append(
                unreadable(diagnose(dataset.root, source.place, reason) if source.place else in_rows)
            )
            continue
        own = {each.run.run_id: each for each in found if isinstance(each, RunRecords)}
        current = set(own).difference(
            *(other.supersedes(dataset) for other in present if other is not source)
        )
        runs |= {run_id: own[run_id] for run_id in current}
        if current or not own:
            findings += [each for each in found if isinstance(each, Finding)]
    if not runs and not findings:
        looked = " nor ".join(source.place for source in provenance_sources() if source.place)
        findings.append(
            Finding(
                rule="provenance-missing",
                severity="info",
                message=f"there is no provenance: neither {looked}",
                remedy="If an edit dropped it, run `dr-audit relink DATASET --from ORIGINAL`. "
                "If there never was any, give `check` the option `--ignore provenance-missing`.",
            )
        )
    return Provenance(sorted(runs.values(), key=lambda records: _age(records.run)), findings)


def stored_run_ids(dataset: Dataset) -> set[str]:
    """Of the runs that can be read now."""
    found: set[str] = set()
    for source in provenance_sources():
        with suppress(*_SOURCE_ERRORS):
            found.update(source.run_ids(dataset) if source.is_present(dataset) else ())
    return found


def _ordered(records: RunRecords) -> RunRecords:
    attempts = records.attempts
    if (np.diff(attempts["attempt_index"].to_numpy()) < 0).any():
        attempts = attempts.sort_by("attempt_index")
    for name in ("seed_scope", "episode_status"):  # a null stands for the default, which SQL cannot know
        if attempts[name].null_count:
            filled = attempts[name].fill_null(Attempt.model_fields[name].default)
            attempts = with_columns(attempts, **{name: filled})
    indices = attempts["attempt_index"].to_numpy()
    if (np.diff(indices) == 0).any():
        raise ValueError("two attempts have the same index")
    return replace(records, attempts=attempts, draws=of_attempts(records.draws, indices))


def _age(run: Run) -> tuple[float, str]:
    return run.started_at.timestamp() if run.started_at else 0.0, run.run_id
