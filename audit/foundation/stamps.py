"""Telling that files have changed, without reading them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR


@dataclass(frozen=True)
class Stamp:
    """Equal for as long as none of the files is written, replaced, added or removed. Of this process only."""

    digest: int
    changed_ns: int = field(compare=False)
    """When the last of them, or of their folders, changed."""


def stamp(paths: Iterable[Path], leave_out: Iterable[Path] = ()) -> Stamp:
    """Of files, and of folders with all that is in them. Hidden entries, such as drafts, do not count."""
    digest, changed_ns, seen = 0, 0, set[tuple[int, int]]()
    skipped = set(map(str, leave_out))

    def walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
        with suppress(OSError, ValueError):
            status = os.stat(path)  # noqa: PTH116 (pathlib would triple the time)
            yield path, status
            if (
                S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen
            ):  # links can lead in a circle
                seen.add((status.st_dev, status.st_ino))
                for entry in list(os.scandir(path)):
                    if not entry.name.startswith(".") and entry.path not in skipped:
                        yield from walk(entry.path)

    for top in paths:
        for path, status in walk(str(top)):
            if not S_ISDIR(status.st_mode):
                digest += hash((path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            changed_ns = max(changed_ns, status.st_ctime_ns)
    return Stamp(digest, changed_ns)
