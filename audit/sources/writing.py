"""Changing a dataset's provenance: keeping other writers out, and replacing several runs at once."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.store import PROVENANCE_DIR, RELINKED_DIR, WORK_DIR, RunRecords, write_run

DRAFT_DIR = PROVENANCE_DIR / ".relink-draft"
REPLACED_DIR = WORK_DIR / "replaced"

_SET_ASIDE = b"dr-audit relink set this run aside: it describes none of this dataset's episodes.\n"


@contextmanager
def sole_writer(root: Path) -> Iterator[None]:
    from dr_audit.schemas.locks import AlreadyRecordingError, sole_recorder  # reading never needs its library

    try:
        with sole_recorder(root):
            yield
    except AlreadyRecordingError as error:
        raise AuditError(f"a recorder, a relink or a repair is writing to {root}") from error


def settle_runs(root: Path) -> None:
    """Finish or discard what a killed `replace_runs` left."""
    _move_into_place(root)
    shutil.rmtree(root / DRAFT_DIR, ignore_errors=True)


def replace_runs(root: Path, runs: list[RunRecords], set_aside: list[str]) -> None:
    """They are written to a draft folder, and one rename commits them all. What they replace is kept."""
    _commit(root, runs, set_aside)
    _move_into_place(root)


def _commit(root: Path, runs: list[RunRecords], set_aside: list[str]) -> None:
    draft = root / DRAFT_DIR
    try:
        draft.mkdir(parents=True)
        for records in runs:
            write_run(draft / records.run.run_id, records)
            _sync(draft / records.run.run_id)
        for run_id in set_aside:
            with atomic_write(draft / run_id) as file:
                file.write(_SET_ASIDE)
        _sync(draft)
        draft.rename(root / RELINKED_DIR)
        _sync(root / PROVENANCE_DIR)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_into_place(root: Path) -> None:
    """Readers see the same provenance before and after each of these steps."""
    if not (root / RELINKED_DIR).is_dir():
        return
    replaced = root / REPLACED_DIR / secrets.token_hex(4)
    for entry in sorted((root / RELINKED_DIR).iterdir()):
        place = root / PROVENANCE_DIR / entry.name
        if os.path.lexists(place):
            replaced.mkdir(parents=True, exist_ok=True)
            shutil.move(place, replaced / entry.name)
        entry.rename(place)
    (root / RELINKED_DIR).rmdir()


def _sync(folder: Path) -> None:
    """Make the names in a folder survive a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
