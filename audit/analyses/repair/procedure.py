"""Planning a repair, and carrying it out as one change."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from dr_audit.audit.analyses.repair.attempts import attempt_edits
from dr_audit.audit.analyses.repair.edits import Edit
from dr_audit.audit.analyses.repair.report import RepairReport, Step
from dr_audit.audit.analyses.repair.summaries import summary_edits
from dr_audit.audit.analyses.repair.survey import BeyondRepairError, Survey
from dr_audit.audit.analyses.repair.tables import leftover_edits, table_edits
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.dataset.locate import hub_commit, locate
from dr_audit.audit.sources.dataset.storage import open_storage
from dr_audit.audit.sources.writing import sole_writer
from dr_audit.schemas.changes import Change, interrupted_changes
from dr_audit.schemas.store import WORK_DIR, UnknownVersionError, is_recording, run_folders

_PREFIX = "repair-"
# A total is only a number in a file, and may be absurd.
_MOST_LOST = 10**6


def repair(
    dataset: str | Path,
    *,
    dry_run: bool = False,
    announce: Callable[[RepairReport], None] = lambda plan: None,
) -> RepairReport:
    """`announce` gets the plan before it is carried out."""
    root = locate(dataset)
    if hub_commit(root):
        raise AuditError(f"{root} is a snapshot in the Hub's cache: repair a copy of it")
    if any(map(is_recording, run_folders(root))):
        raise AuditError(f"{root} is being recorded: repair it when that has ended")
    report = RepairReport(dataset=str(root), steps=_settling(root))
    if not report.steps:
        report, _ = _plan(root, [])
    if dry_run or not report.steps:
        announce(report)
        return report
    with sole_writer(root):
        settled, aside = _settling(root), None
        for earlier in interrupted_changes(root):
            earlier.settle()
            aside = earlier.set_aside if earlier.folder.name.startswith(_PREFIX) else aside
        report, edits = _plan(root, settled)
        announce(report)
        if edits:
            aside = _apply(root, edits)
        for drafts in (root / WORK_DIR).glob(f"{_PREFIX}*/new"):
            shutil.rmtree(drafts, ignore_errors=True)
    return report.model_copy(update={"written": True, "set_aside": aside and str(aside)})


def _settling(root: Path) -> list[Step]:
    folders = [change.folder.relative_to(root).as_posix() for change in interrupted_changes(root)]
    return [Step(action="settle", path=folder, reason="a change that was cut off") for folder in folders]


def _plan(root: Path, settled: list[Step]) -> tuple[RepairReport, list[Edit]]:
    storage = open_storage(root)
    if not storage.holds_episodes:
        return RepairReport(dataset=str(root), steps=settled, episodes=0), []
    if not (info := storage.read_info()).is_lerobot_parquet:
        raise AuditError(f"{root} is stored as {storage.name}; only LeRobot's Parquet files can be repaired")
    if not info.is_v3:
        raise AuditError(f"{root} has the LeRobot format {info.codebase_version}; only v3.0 can be repaired")
    try:
        survey = Survey(root, info)
        edits = [*table_edits(survey), *leftover_edits(survey), *summary_edits(survey)]
        edits += attempt_edits(survey) if edits else ()
    except UnknownVersionError as error:
        raise AuditError(str(error)) from error
    except (KeyError, TypeError, ValueError) as error:
        reason = f"the tables under meta/ and data/ are not as LeRobot writes them ({first_line(error)})"
        raise BeyondRepairError(root, reason) from error
    numbers = {whole.block.episode: number for number, whole in enumerate(survey.kept)}
    known = survey.listed.union(range(min(info.total_episodes or 0, _MOST_LOST)))
    steps = [Step(action="rewrite" if e.write else "set aside", path=e.path, reason=e.reason) for e in edits]
    report = RepairReport(
        dataset=str(root),
        steps=settled + steps,
        episodes=len(numbers),
        lost_episodes=sorted(known - numbers.keys()),
        renumbered={old: new for old, new in numbers.items() if old != new},
    )
    return report, edits


def _apply(root: Path, edits: list[Edit]) -> Path:
    change = Change(root, WORK_DIR / f"{_PREFIX}{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    put = [edit.path for edit in edits if edit.write]
    try:
        for edit in edits:
            if edit.write:
                edit.write(change.draft(edit.path))
    except BaseException:
        change.discard()
        raise
    remove = [edit.path for edit in edits if not edit.write]
    change.apply(put, remove, keep=[path for path in put if (root / path).exists()])
    return change.set_aside
