"""Putting a plan on disk, so that a kill or a full disk leaves the old provenance or the new one.

Clips and labels go first, since they change nothing until a record names them.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from dr_audit.audit.analyses.relink.plan import Plan, plan_relink
from dr_audit.audit.analyses.relink.report import RelinkReport
from dr_audit.audit.catalog.labels import carry_labels
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset.files import inside
from dr_audit.audit.sources.writing import replace_runs, settle_runs, sole_writer
from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.store import (
    CLIPS_DIR,
    PROVENANCE_DIR,
    DamagedFileError,
    RunRecords,
    clip_paths,
    read_run,
)


def relink(
    dataset: Path, originals: Sequence[str | Path], progress: Progress, *, dry_run: bool = False
) -> RelinkReport:
    plan = plan_relink(dataset, originals, progress)
    if dry_run or not plan.runs:
        return plan.report
    with sole_writer(plan.target.dataset.root):
        return apply_plan(plan, progress)


def apply_plan(plan: Plan, progress: Progress = unreported) -> RelinkReport:
    """The caller keeps recorders and other relinks out meanwhile."""
    root = plan.target.dataset.root
    settle_runs(root)
    labels = carry_labels(plan.originals, root)
    copied, absent = _copy_clips(plan, progress)
    changed = [records for records in plan.runs if not _is_stored(root, records)]
    if changed or plan.set_aside:
        replace_runs(root, changed, plan.set_aside)
    findings = plan.report.findings
    if absent:
        message = f"the originals lack {count(len(absent), 'clip or trace file')}, such as {absent[0]}"
        findings = [*findings, Finding(rule="clip-absent", severity="warning", message=message, files=absent)]
    done = {
        "written": bool(changed or plan.set_aside),
        "clips": copied,
        "labels": labels,
        "findings": findings,
    }
    return plan.report.model_copy(update=done)


def _is_stored(root: Path, records: RunRecords) -> bool:
    with suppress(DamagedFileError):
        stored = read_run(root / PROVENANCE_DIR / records.run.run_id)
        # NaN never equals itself, so draws are known by their number. A run's draws do not change.
        same = (stored.run, stored.parameters, len(stored.draws)) == (
            records.run,
            records.parameters,
            len(records.draws),
        )
        return same and bool(
            stored.attempts.drop_columns("metrics") == records.attempts.drop_columns("metrics")
        )
    return False


def _copy_clips(plan: Plan, progress: Progress) -> tuple[int, list[str]]:
    """How many files were copied, and those that are nowhere."""
    root, copied, absent = plan.target.dataset.root, 0, []
    paths = list(dict.fromkeys(path for records in plan.runs for path in clip_paths(records)))
    for done, path in enumerate(paths, 1):
        progress("Copying clips", done, len(paths))
        destination = _clip_file(root, path)
        if destination and destination.is_file():
            continue
        sources = (_clip_file(original, path) for original in plan.originals)
        source = next((file for file in sources if file and file.is_file()), None)
        if not (source and destination and destination.resolve().is_relative_to(root / CLIPS_DIR)):
            absent.append(path)
            continue
        destination.parent.mkdir(parents=True, exist_ok=True)
        with source.open("rb") as content, atomic_write(destination) as file:
            shutil.copyfileobj(content, file)
        copied += 1
    return copied, absent


def _clip_file(root: Path, path: str) -> Path | None:
    """None for a path outside the folder of clips, where a copy might replace the dataset's own files."""
    with suppress(UnreadableError):
        return inside(root, path) if PurePosixPath(path).is_relative_to(CLIPS_DIR.as_posix()) else None
    return None
