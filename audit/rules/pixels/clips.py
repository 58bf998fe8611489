"""What was kept of the attempts that left no episode."""

from collections import defaultdict

import pyarrow.parquet as pq

from dr_audit.audit.foundation.findings import EVIDENCE_LINES
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.rules import Audit, Finding, Results, rule, subjects
from dr_audit.audit.sources.dataset.files import FileFault, diagnose, file_fault
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.scan import scan_clips
from dr_audit.audit.sources.scan.results import Stretch

_CLIPS = subjects.any_row("no clips", "recorded_attempts WHERE cardinality(clips) > 0 OR trace NOT NULL")


@rule("provenance", needs=("provenance", "video"), about=_CLIPS, caused_by=("fps-mismatch",))
def clip_unreadable(audit: Audit) -> Results:
    """The clip or the trace of a failed attempt is missing, cut short or corrupt.

    Training is not affected, but that failure can no longer be watched. Downloads of a part of a dataset,
    and LeRobot's edit tools, leave `attempts/` behind.

    Remedy: copy `attempts/` from the original dataset.
    """
    root = audit.dataset.root
    rows = audit.catalog.rows(
        """
        SELECT attempt, frame_count, map_entries(clips) AS clips, trace FROM recorded_attempts
        WHERE cardinality(clips) > 0 OR trace IS NOT NULL ORDER BY attempt
        """
    )
    faults: list[tuple[int, FileFault]] = []
    clips = defaultdict(list)
    for row in rows:
        for clip in (clip for clip in row["clips"] or () if clip["value"]):
            if fault := file_fault(root, clip["value"]):
                faults.append((row["attempt"], fault))
            elif 0 < (row["frame_count"] or 0) < 2**24:
                clips[clip["key"], clip["value"]].append(Stretch(row["attempt"], row["frame_count"]))
        if row["trace"] and (fault := _trace_fault(audit, row["trace"])):
            faults.append((row["attempt"], fault))
    deep = audit.depth == "deep"
    scan = scan_clips(audit.dataset, clips, deep=deep, progress=audit.progress, cluster=audit.cluster)
    for (key, path), stretches in clips.items():
        for stretch in stretches:
            found = scan.cameras[key].get(stretch.number)
            if fault := scan.files[path].fault:
                faults.append((stretch.number, fault))
            elif found and found.broken:
                faults.append((stretch.number, FileFault(path, "file-unreadable", found.why_broken)))
            elif found and found.timing and found.timing.frames < stretch.length:
                detail = f"{found.timing.frames:,} of {count(stretch.length, 'frame')}"
                faults.append((stretch.number, FileFault(path, "file-unfinished", detail)))
    if faults:
        attempts = [attempt for attempt, _ in faults]
        finding = Finding(
            severity="warning",
            message=f"the clips or traces of {named('attempt', attempts)} cannot be read",
            attempts=attempts,
            files=[fault.path for _, fault in faults],
            evidence=[str(fault) for _, fault in faults[:EVIDENCE_LINES]],
        )
        first = faults[0][1]
        yield (
            finding.model_copy(update={"remedy": first.remedy})
            if first.kind == "file-lfs-pointer"
            else finding
        )


def _trace_fault(audit: Audit, path: str) -> FileFault | None:
    if fault := file_fault(audit.dataset.root, path):
        return fault
    try:
        pq.read_metadata(audit.dataset.root / path)
    except READ_ERRORS as error:
        return diagnose(audit.dataset.root, path, error)
    return None
