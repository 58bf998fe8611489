"""A folder that our recorder wrote, with or without a LeRobot dataset."""

from collections.abc import Iterator
from pathlib import Path

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.dataset.storage import format_of
from dr_audit.audit.sources.provenance.load import load_provenance
from dr_audit.audit.sources.rollouts.log import Log, LogFormat, LogRequest


class RecordedRollouts(LogFormat):
    name = "a recorder's folder"

    def recognizes(self, path: Path) -> bool:
        return format_of(path) is not None

    def read(self, request: LogRequest) -> Iterator[Log]:
        provenance = load_provenance(open_dataset(request.path))
        for finding in provenance.findings:
            if finding.severity == "error" or not provenance.runs:
                raise UnreadableError(finding.message)
        runs = [records for records in provenance.records if not records.run.copy_of]
        resumed = {records.run.resumes for records in runs}
        unfinished = [r.run for r in runs if r.run.status != "complete" and r.run.run_id not in resumed]
        yield Log(request.path, runs, gaps=[f"its run {run.run_id} is {run.status}" for run in unfinished])
