"""From what the user typed, a folder or a repo id, to a dataset's root."""

import os
import re
from pathlib import Path

from dr_audit.audit.dataset.info import INFO_PATH, is_provenance_alone
from dr_audit.audit.errors import AuditError

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(name: str | Path) -> Path:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib raises on a folder named "~x")
    if _is_dataset(path) or is_provenance_alone(path):
        if _NOT_UTF8.search(str(root := path.resolve())):
            raise AuditError(f"Parquet files cannot be opened under {root}, which is not UTF-8: rename it")
        return root
    if path.exists():
        raise AuditError(f"{name} is not a LeRobot dataset: it has no {INFO_PATH}{_nearby(path)}")
    if _REPO_ID.fullmatch(str(name)):
        cached = next(filter(_is_dataset, _cache_folders(str(name))), None)
        if cached is None:
            raise AuditError(f"{name} is not a folder, nor a repo id in the local LeRobot cache")
        return cached.resolve()
    raise AuditError(f"{name} does not exist")


def cached_repo_id(root: Path) -> str | None:
    """The repo id of a dataset that lies in a cache. LeRobot does not store it in the dataset."""
    if root.parent.parent == _lerobot_home().resolve():
        return f"{root.parent.name}/{root.name}"
    repository = root.parent.parent.name
    if root.parent.name == "snapshots" and repository.startswith("datasets--"):
        return repository.removeprefix("datasets--").replace("--", "/")
    return None


def name_of(root: Path) -> str:
    """What to call a dataset. A snapshot's folder is named by a commit, which says nothing."""
    return (root.parent.name == "snapshots" and cached_repo_id(root)) or root.name


def _is_dataset(path: Path) -> bool:
    return (path / INFO_PATH).is_file()


def _nearby(path: Path) -> str:
    below = [info for folders in ("*", "snapshots/*") for info in path.glob(f"{folders}/{INFO_PATH}")]
    candidates = [*path.absolute().parents[:4], *(info.parent.parent for info in below)]
    found = min(filter(_is_dataset, candidates), default=None)
    return f" (did you mean {found}?)" if found else ""


def _hf_home() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "huggingface"
    return Path(os.environ.get("HF_HOME", default)).expanduser()


def _lerobot_home() -> Path:
    return Path(os.environ.get("HF_LEROBOT_HOME", _hf_home() / "lerobot")).expanduser()


def _cache_folders(repo_id: str) -> list[Path]:
    """Where LeRobot records, then where it and the Hub client download to, newest snapshot first."""
    folders = [_lerobot_home() / repo_id]
    for hub in (_lerobot_home() / "hub", Path(os.environ.get("HF_HUB_CACHE", _hf_home() / "hub"))):
        snapshots = (hub / f"datasets--{repo_id.replace('/', '--')}").glob("snapshots/*")
        folders += sorted(snapshots, key=lambda path: path.stat().st_mtime, reverse=True)
    return folders
