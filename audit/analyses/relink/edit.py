"""Running a command that edits a dataset in place, with a copy out of its reach to relink from.

LeRobot moves the original to `<name>_old`, and its next edit deletes that. Our copy has a name of its own
each time, and goes only once the dataset has everything back.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from dr_audit.audit.analyses.relink.report import RelinkReport
from dr_audit.audit.analyses.relink.write import relink
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.catalog.labels import carry_labels
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.stamps import stamp
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset.locate import hub_commit

_COPY = "_before_edit_"
_STDERR = 2
# With these findings, the copy may hold a record that the dataset now lacks.
_INCOMPLETE = {"unmatched", "original-faulty", "original-unused", "clip-absent"}


class EditReport(RelinkReport):
    """What `edit` gives: how provenance was carried over the edit."""

    kept_copy: str | None
    """The dataset as it was, if not all of its provenance could be carried over."""


def edit_dataset(
    dataset: str | Path,
    command: Sequence[str],
    progress: Progress,
    say: Callable[[str], None],
) -> EditReport:
    """Raises AuditError unless the edit was made."""
    root = _editable(dataset, command)
    copy = root.with_name(f"{root.name}{_COPY}{datetime.now():%Y%m%d-%H%M%S-%f}")
    _copy_dataset(root, copy)
    say(f"until the edit is done, the dataset as it was is in {copy}")
    before = stamp([root])
    failure = _run(command)
    if stamp([root]) == before:
        shutil.rmtree(copy)
        raise AuditError(
            f"{command[0]} {failure}, and {root} is unchanged"
            if failure
            else f"{command[0]} did not change {root}. If it wrote another dataset, run "
            f"`{_relink_command('THAT', root)}`"
        )
    if failure:
        raise AuditError(f"{command[0]} {failure}. {_restore(root, copy)}")
    try:
        report = relink(root, [copy], progress)
    except (AuditError, OSError) as error:
        raise AuditError(f"{error}. The dataset as it was is in {copy}") from error
    is_complete = _INCOMPLETE.isdisjoint(finding.rule for finding in report.findings)
    if is_complete:
        shutil.rmtree(copy)
    return EditReport(**dict(report), kept_copy=None if is_complete else str(copy))


def _editable(dataset: str | Path, command: Sequence[str]) -> Path:
    try:
        catalog = open_catalog(dataset)
    except AuditError as error:
        if copy := _last_copy(Path(dataset).absolute()):
            raise AuditError(f"{error}. An edit was cut short: the dataset as it was is in {copy}") from error
        raise
    root = catalog.dataset.root
    if hub_commit(root):
        raise AuditError(f"{root} belongs to a download cache: edit a copy of it")
    if catalog.provenance.is_recording:
        raise AuditError(f"{root} is being recorded: edit it when that has ended")
    if not catalog.provenance.runs:
        original = _last_copy(root) or root.with_name(f"{root.name}_old")
        remedy = (
            f"first run `{_relink_command(root, original)}`"
            if original.is_dir()
            else "run the command itself"
        )
        raise AuditError(f"{root} has no provenance to keep: {remedy}")
    if not shutil.which(command[0]):
        raise AuditError(f"there is no program {command[0]}")
    return root


def _last_copy(root: Path) -> Path | None:
    copies = (path for path in root.parent.glob(f"*{_COPY}*") if path.name.startswith(root.name + _COPY))
    return max(copies, default=None)


def _relink_command(dataset: str | Path, original: Path) -> str:
    return shlex.join(["dr-audit", "relink", str(dataset), "--from", str(original)])


def _copy_dataset(root: Path, copy: Path) -> None:
    """Whole or not at all. Videos are most of a dataset, so they are linked where the disk can."""

    def copy_file(source: str, target: str) -> None:
        if Path(source).is_relative_to(root / "videos"):
            with suppress(OSError):
                os.link(source, target)
                return
        shutil.copy2(source, target)

    try:
        with tempfile.TemporaryDirectory(prefix=".dr-audit-", dir=root.parent) as staging:
            draft = shutil.copytree(root, Path(staging, root.name), symlinks=True, copy_function=copy_file)
            carry_labels([root], draft)  # some may be in the user's data folder
            draft.rename(copy)
    except OSError as error:
        reason = error.args[0][0][2] if isinstance(error, shutil.Error) else error.strerror
        raise AuditError(f"cannot copy {root} to {copy}, so nothing was run: {reason}") from error


def _run(command: Sequence[str]) -> str | None:
    """How it failed. Its output goes to stderr, since stdout is for our report."""
    try:
        status = subprocess.run(command, stdout=_STDERR).returncode
    except OSError as error:
        return f"could not be started ({error.strerror or first_line(error)})"
    except KeyboardInterrupt:  # `run` has killed it
        return "was interrupted"
    if not status:
        return None
    return f"ended with status {status}" if status > 0 else f"was killed by signal {-status}"


def _restore(root: Path, copy: Path) -> str:
    """Put the copy in the dataset's place, deleting nothing, and say what is where."""
    leftovers = copy.with_name(f"{root.name}_failed_edit_{copy.name.rpartition(_COPY)[2]}")
    try:
        with suppress(FileNotFoundError):
            root.rename(leftovers)
        copy.rename(root)
    except OSError:
        return f"The dataset as it was is in {copy}"
    return f"{root} is as it was before" + f"; what the command left is in {leftovers}" * leftovers.exists()
