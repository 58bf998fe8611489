"""Changing several files of a dataset, so that a kill at any point can be made good.

The new files are written out of sight. A plan is stored, and then they are renamed into place, one by one.
Whoever finds a plan later finishes it, or undoes it. Callers hold the dataset's lock.
"""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ValidationError

from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.store import WORK_DIR

RECORDING_DIR = WORK_DIR / "recording"
INFO_PATH = "meta/info.json"

_PLAN = "plan.json"
_EPISODE_FILE = re.compile(r"(data|videos/[^/]+)/chunk-\d+/file-\d+\.(parquet|mp4)")


def _inside(relative: str) -> str:
    path = PureWindowsPath(relative)  # understands both kinds of separator
    if path.anchor or ".." in path.parts or not path.parts:
        raise ValueError(f"{relative} lies outside the dataset")
    return relative


_Inside = Annotated[str, AfterValidator(_inside)]


class _Plan(BaseModel):
    put: list[_Inside]
    remove: list[_Inside]
    keep: list[_Inside]
    tentative: bool
    info_digests: list[str]
    """Before and after. Any other shows that something else has written to the dataset since."""


class Change:
    """Write files under `new`, and `apply` them. What they displace ends up under `set_aside`."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root, root / folder
        self.new, self.set_aside = self.folder / "new", self.folder / "set-aside"
        self._plan = self.folder / _PLAN

    def draft(self, relative: str) -> Path:
        """Where to write the new content of a file."""
        path = self.new / _inside(relative)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def apply(
        self,
        put: Sequence[str],
        remove: Sequence[str] = (),
        *,
        keep: Sequence[str] = (),
        tentative: bool = False,
    ) -> None:
        """Put drafts in place, and then set the files of `remove` aside, each in order.

        A draft replaces a file for good, unless `keep` names it. A tentative change counts only once its
        `meta/info.json` is in place: cut off before that, it is undone.
        """
        # What needs room on the disk comes first, so that a full one stops the change before it starts.
        for path in [self.root / name for name in put] + [self.set_aside / name for name in remove]:
            path.parent.mkdir(parents=True, exist_ok=True)
        for relative in keep:
            _copy(self.root / relative, self.set_aside / relative)
        _sync(self.new / relative for relative in put)
        digests = [_digest(folder / INFO_PATH) for folder in (self.root, self.new)]
        plan = _Plan(put=[*put], remove=[*remove], keep=[*keep], tentative=tentative, info_digests=digests)
        self.folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(self._plan) as file:
            file.write(plan.model_dump_json().encode())
        self._finish(plan)
        self._plan.unlink()

    def settle(self) -> None:
        """Finish or undo the change, if it was cut off."""
        try:
            plan = _Plan.model_validate_json(self._plan.read_bytes())
        except (FileNotFoundError, ValidationError):
            plan = None
        if plan and _digest(self.root / INFO_PATH) in plan.info_digests and self._stays_inside(plan):
            if plan.tentative and (self.new / INFO_PATH).exists():
                self._undo(plan)
            else:
                self._finish(plan)
        self._plan.unlink(missing_ok=True)

    def discard(self) -> None:
        """Settle the change, and delete its drafts and what it set aside."""
        self.settle()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _stays_inside(self, plan: _Plan) -> bool:
        """A plan may have come with the dataset. Only LeRobot's own files may lie behind a link."""
        names = [*plan.put, *plan.remove]
        paths = [folder / name for folder in (self.new, self.set_aside) for name in names]
        paths += [self.root / name for name in names if not _EPISODE_FILE.fullmatch(name)]
        root = self.root.resolve()
        return all(folder.resolve().is_relative_to(root) for folder in {path.parent for path in paths})

    def _finish(self, plan: _Plan) -> None:
        for relative in plan.put:
            if (self.new / relative).exists():
                _move(self.new / relative, self.root / relative)
        for relative in plan.remove:
            if os.path.lexists(self.root / relative):
                _move(self.root / relative, self.set_aside / relative)
        self._sync_folders([*plan.put, *plan.remove])

    def _undo(self, plan: _Plan) -> None:
        for relative in reversed(plan.put):
            if (self.new / relative).exists():
                continue
            folders = (self.set_aside, self.root) if relative in plan.keep else (self.root, self.new)
            source, target = (folder / relative for folder in folders)
            if source.exists():
                _move(source, target)
        self._sync_folders(plan.put)

    def _sync_folders(self, files: Iterable[str]) -> None:
        if os.name == "posix":
            folders = {self.root / folder for relative in files for folder in Path(relative).parents}
            _sync(folder for folder in folders if folder.is_dir())


def interrupted_changes(root: Path) -> list[Change]:
    plans = [plan for folder in (WORK_DIR, RECORDING_DIR) for plan in (root / folder).glob(f"*/{_PLAN}")]
    return [Change(root, plan.parent.relative_to(root)) for plan in sorted(plans)]


def clear_recording_folder(root: Path) -> None:
    """Settle every change, and delete the frames and drafts of a recorder that has ended."""
    for change in interrupted_changes(root):
        change.settle()
    shutil.rmtree(root / RECORDING_DIR, ignore_errors=True)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as original, atomic_write(target) as file:
        shutil.copyfileobj(original, file)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except OSError as error:
        # Such as a `videos` folder that is a link to another disk.
        if error.errno != errno.EXDEV:
            raise
        _copy(source, target)
        source.unlink()


def _sync(paths: Iterable[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
                raise
        finally:
            os.close(descriptor)
