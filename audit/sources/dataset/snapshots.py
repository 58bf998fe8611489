"""Snapshots in a Hub cache. Each is one commit of a repository, of which any part may be downloaded."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

_PREFIX = "datasets--"


def snapshot_of(path: Path) -> Path | None:
    """The snapshot that a file or folder lies in, if any."""
    folders = (path, *path.parents)
    return next(
        (f for f in folders if f.parent.name == "snapshots" and f.parent.parent.name.startswith(_PREFIX)),
        None,
    )


def repo_id_of(snapshot: Path) -> str:
    return snapshot.parent.parent.name.removeprefix(_PREFIX).replace("--", "/")


def commit_files(snapshot: Path) -> list[tuple[str, int]]:
    """The path and size of each file of the commit, in order. Empty unless the cache has that list."""
    try:
        return _cached_list(snapshot)
    except Exception:  # huggingface_hub is absent or old, or did not keep the list
        return []


def not_downloaded(folder: Path, paths: Iterable[str]) -> dict[str, int]:
    """Which files at or under these paths of `folder` the commit has and the disk lacks, with their sizes."""
    if not (snapshot := snapshot_of(folder)):
        return {}
    files, absent = commit_files(snapshot), {}
    for path in ((folder.relative_to(snapshot) / path).as_posix() for path in paths):
        # "0" is the character after "/".
        for name, size in files[bisect_left(files, (path,)) : bisect_left(files, (f"{path}0",))]:
            if f"{name}/".startswith(f"{path}/") and not (snapshot / name).is_file():
                absent[name] = size
    return absent


@lru_cache(maxsize=4)
def _cached_list(snapshot: Path) -> list[tuple[str, int]]:
    from huggingface_hub import get_cached_repo_tree

    files = get_cached_repo_tree(
        repo_id_of(snapshot), repo_type="dataset", revision=snapshot.name, cache_dir=snapshot.parents[2]
    )
    return sorted((file.path, file.size) for file in files)
