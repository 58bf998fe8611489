"""A dataset's files: staying inside it, and saying why one cannot be read."""

import errno
import os
import struct
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO, Literal

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count, first_line, named
from dr_audit.audit.sources.dataset.layouts import found_elsewhere
from dr_audit.audit.sources.dataset.snapshots import not_downloaded

FaultKind = Literal[
    "file-missing",
    "file-not-downloaded",
    "file-lfs-pointer",
    "file-unfinished",
    "file-unreadable",
    "path-outside",
]

REPAIR = "If a recording was cut off, run `dr-audit repair DATASET` before you resume it."

_LFS_START = b"version https://git-lfs"

# What each kind of fault is called, and its remedy.
_WORDING: dict[FaultKind, tuple[str, str]] = {
    "file-missing": (
        "is missing",
        "Download or copy what is missing again. If you moved it away, put it back.",
    ),
    "file-not-downloaded": (
        "is on the Hub, but not downloaded",
        "Name the dataset as `hf://owner/name`, and each command downloads what it needs.",
    ),
    "file-lfs-pointer": ("is a Git LFS pointer, not the file", "Run `git lfs pull` in the dataset."),
    "file-unfinished": (
        "is cut short",
        f"If a download stopped early, repeat it. {REPAIR}",
    ),
    "file-unreadable": ("cannot be read", f"Restore the file from a good copy. {REPAIR}"),
    "path-outside": (
        "lies outside the dataset, and was not opened",
        "Correct the path templates and camera keys in meta/info.json.",
    ),
}


@dataclass(frozen=True)
class FileFault:
    path: str
    kind: FaultKind
    detail: str = ""
    own_remedy: str = ""
    """Set if the usual one of its kind would not help."""

    def __str__(self) -> str:
        return f"{self.path} {_WORDING[self.kind][0]}" + (f" ({self.detail})" if self.detail else "")

    @property
    def remedy(self) -> str:
        if PurePosixPath(self.path).name.startswith("._"):
            return "Delete the `._*` files that macOS left behind. LeRobot fails on them too."
        if self.detail == os.strerror(errno.EACCES):
            return "Give this user permission to read the dataset."
        return self.own_remedy or _WORDING[self.kind][1]


def inside(root: Path, relative: str) -> Path:
    """The file that a dataset names. Symbolic links may lead anywhere, as in the Hugging Face cache."""
    if escapes(relative):
        raise UnreadableError(str(FileFault(relative, "path-outside")))
    return root / relative


def is_lfs_pointer(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_LFS_START)) == _LFS_START
    except OSError:
        return False


def file_fault(root: Path, relative: str) -> FileFault | None:
    """What a look at a file's outline shows to be wrong, without decoding any of it."""
    if escapes(relative):
        return FileFault(relative, "path-outside")
    path = root / relative
    try:
        if not path.is_file():
            if not_downloaded(root, [relative]):
                return FileFault(relative, "file-not-downloaded")
            if other := not path.is_symlink() and found_elsewhere(root, relative):
                return FileFault(relative, "file-missing", f"the dataset has {other[0]} instead", other[1])
            return FileFault(relative, "file-missing", "a broken link" if path.is_symlink() else "")
        with path.open("rb") as file:
            start, size = file.read(len(_LFS_START)), path.stat().st_size
            if start == _LFS_START:
                return FileFault(relative, "file-lfs-pointer")
            cut = _how_cut(file, start, size)
    except OSError as error:
        return FileFault(relative, "file-unreadable", error.strerror or first_line(error))
    return FileFault(relative, "file-unfinished", cut) if cut else None


def diagnose(root: Path, relative: str, error: BaseException | str) -> FileFault:
    """Why reading a file raised `error`."""
    return file_fault(root, relative) or FileFault(relative, "file-unreadable", first_line(error))


def fault_findings(faults: Iterable[tuple[FileFault, Iterable[int]]]) -> list[Finding]:
    """One finding for each kind of fault, given each fault with the episodes that it affects."""
    by_kind: dict[FaultKind, dict[FileFault, list[int]]] = defaultdict(dict)
    for fault, episodes in faults:
        by_kind[fault.kind][fault] = list(episodes)
    findings = []
    for kind, affected in by_kind.items():
        first, *others = affected
        episodes = [episode for indices in affected.values() for episode in indices]
        message = str(first) + (f", like {count(len(others), 'other file')}" if others else "")
        findings.append(
            Finding(
                rule=kind,
                severity="info" if kind == "file-not-downloaded" else "error",
                message=message + (f"; this affects {named('episode', episodes)}" if episodes else ""),
                episodes=episodes,
                files=[fault.path for fault in affected],
                evidence=[str(fault) for fault in others[:5]],
                remedy=first.remedy,
            )
        )
    return findings


def escapes(relative: str) -> bool:
    path = PureWindowsPath(relative)  # understands both kinds of separator
    return bool(path.anchor) or ".." in path.parts or "\0" in relative


def _how_cut(file: BinaryIO, start: bytes, size: int) -> str | None:
    if size == 0:
        return "it is empty"
    if start.startswith(b"PAR1"):
        file.seek(max(size - 4, 4))
        return None if file.read(4) == b"PAR1" else "no Parquet footer"
    if start[4:8] == b"ftyp":
        return _how_mp4_is_cut(file, size)
    return None


def _how_mp4_is_cut(file: BinaryIO, size: int) -> str | None:
    """An MP4 is a row of boxes that state their own lengths, and one of them is the index."""
    position, indexed = 0, False
    while position + 8 <= size:
        file.seek(position)
        length, name, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        indexed |= name == b"moov"
        length = long_length if length == 1 else length
        position = size if length < 8 else position + length
    if position > size:
        return f"{size:,} of at least {position:,} bytes"
    return None if indexed else "no MP4 index"
