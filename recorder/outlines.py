"""The outline of every run in a folder, without opening the files of those that have not changed.

Outlines are remembered in the work folder, each under a stamp of its run's files. A stamp holds the files'
change times, which every write moves and no program can set, so a run that was rewritten, edited or copied is
read again.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dr_audit.schemas.base import FORMAT_VERSION
from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.store import WORK_DIR, DamagedFileError, RunOutline, read_outline, run_folders

REMEMBERED = WORK_DIR / f"outlines-v{FORMAT_VERSION}.json"
# Fewer runs are read sooner than the file is written.
REMEMBER_AFTER_RUNS = 16
_BY_STAMP = TypeAdapter(dict[str, RunOutline])


def outline_runs(root: Path) -> tuple[dict[Path, RunOutline], dict[Path, DamagedFileError]]:
    """The runs that can be read, and those that cannot. Raises UnknownVersionError."""
    known = _recall(root)
    stamps = {folder: _stamp(folder) for folder in run_folders(root)}
    unread = sum(stamp not in known for stamp, _ in stamps.values())
    now = _disk_time(root) if unread >= REMEMBER_AFTER_RUNS else 0
    outlines, damaged, lasting = {}, {}, {}
    for folder, (stamp, changed) in stamps.items():
        try:
            outlines[folder] = outline = known.get(stamp) or read_outline(folder)
        except DamagedFileError as error:
            damaged[folder] = error
            continue
        # A file that changed in this tick of the disk's clock could change again and keep its stamp.
        if stamp and changed < now:
            lasting[stamp] = outline
    if lasting:
        with suppress(OSError), atomic_write(root / REMEMBERED) as file:
            file.write(_BY_STAMP.dump_json(lasting))
    return outlines, damaged


def _recall(root: Path) -> dict[str, RunOutline]:
    try:
        known = _BY_STAMP.validate_json((root / REMEMBERED).read_bytes())
    except (OSError, ValidationError):
        return {}
    known.pop("", None)
    return known


def _stamp(folder: Path) -> tuple[str, int]:
    """Empty if the files cannot be listed. With it comes the time of their last change."""
    try:
        with os.scandir(folder) as entries:
            files = [(entry.name, entry.stat()) for entry in entries]
    except OSError:
        return "", 0
    facts = [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files]
    digest = hashlib.blake2b(repr((folder.name, facts)).encode(), digest_size=16).hexdigest()
    return digest, max((max(each[-2:]) for each in facts), default=0)


def _disk_time(root: Path) -> int:
    """By the clock that stamps the files, which may be a server's. 0 where nothing can be written."""
    try:
        with tempfile.TemporaryFile(dir=root / WORK_DIR) as file:
            return os.fstat(file.fileno()).st_ctime_ns
    except OSError:
        return 0
