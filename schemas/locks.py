"""Exclusive file locks that end with the process that took them."""

import glob
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

import portalocker

from dr_audit.schemas.records import Attempt
from dr_audit.schemas.store import PROVENANCE_DIR, WORK_DIR, is_recording, journal_path

_TAKEN = "{} is being recorded by another recorder: close that one, or give each its own dataset"

_held: weakref.WeakSet[FileIO] = weakref.WeakSet()


class AlreadyRecordingError(RuntimeError):
    """Another recorder is writing to the dataset."""


def open_locked(path: Path) -> FileIO:
    """Open for appending, unbuffered. Raises portalocker.AlreadyLocked if someone else holds it."""
    file = path.open("ab", buffering=0)
    try:
        portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
    except BaseException:
        file.close()
        raise
    _held.add(file)
    return file


@contextmanager
def sole_recorder(root: Path) -> Iterator[None]:
    path = root / WORK_DIR / "recorder.lock"
    for folder in (root / PROVENANCE_DIR, path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with _claim(path, root) as file:
        try:
            # A live run shows by its journal too, should someone have cleared the folder of its lock.
            if any(map(is_recording, _with_journal(root / PROVENANCE_DIR))):
                raise AlreadyRecordingError(_TAKEN.format(root))
            yield
        finally:
            if not file.closed:  # as it is in a forked child
                path.unlink(missing_ok=True)


def _with_journal(runs: Path) -> list[Path]:
    pattern = str(journal_path(Path("*"), Attempt))
    return [(runs / name).parent for name in glob.iglob(pattern, root_dir=runs)]  # noqa: PTH207 (far quicker)


def _claim(path: Path, root: Path) -> FileIO:
    while True:
        try:
            file = open_locked(path)
        except portalocker.AlreadyLocked:
            raise AlreadyRecordingError(_TAKEN.format(root)) from None
        # The last holder may have removed the file between our opening and our locking it.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        file.close()


def _close_inherited() -> None:
    # A forked worker that outlived its parent would make a crashed run look live.
    for file in list(_held):
        file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)
