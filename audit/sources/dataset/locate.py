"""From what the user typed, a path, a repo id or a Hub address, to a dataset's root."""

import os
import re
from contextlib import suppress
from pathlib import Path

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset.hub import REVISIONS, download_metadata, is_hub_address
from dr_audit.audit.sources.dataset.info import INFO_PATH, declared_storage
from dr_audit.audit.sources.dataset.snapshots import repo_id_of, snapshot_of
from dr_audit.audit.sources.dataset.storage import format_of

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(name: str | Path, progress: Progress = unreported) -> Path:
    """For an `hf://` address, this downloads the metadata."""
    if is_hub_address(name):
        name = download_metadata(str(name), _lerobot_home() / "hub", progress)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib raises on a folder named "~x")
    if path.exists() and format_of(path):
        # A file keeps its own name, which tells its format. In the Hub's cache it is a link to a hash.
        root = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        if _NOT_UTF8.search(str(root)):
            raise AuditError(f"Parquet files cannot be opened under {root}, which is not UTF-8: rename it")
        return root
    if storage := declared_storage(path):
        raise AuditError(f"{name} uses {storage.title()} storage, which no installed package reads")
    if path.exists():
        raise AuditError(f"{name} is not a LeRobot dataset: it has no {INFO_PATH}{_nearby(path)}")
    if _REPO_ID.fullmatch(str(name)):
        return _cached(str(name)).resolve()
    raise AuditError(f"{name} does not exist")


def cached_repo_id(root: Path) -> str | None:
    """The repo id of a dataset that lies in a cache. LeRobot does not store it in the dataset."""
    if root.parent.parent == _lerobot_home().resolve():
        return f"{root.parent.name}/{root.name}"
    snapshot = snapshot_of(root)
    return repo_id_of(snapshot) if snapshot else None


def hub_commit(root: Path) -> str | None:
    """The commit of a dataset in a Hub cache; None for any other."""
    snapshot = snapshot_of(root)
    return snapshot.name if snapshot else None


def name_of(root: Path) -> str:
    """What to call a dataset."""
    commit = hub_commit(root)
    return f"{cached_repo_id(root)}@{commit[:7]}" if commit else root.name


def as_argument(path: Path) -> str:
    """For a printed command: relative, if it lies in the working folder."""
    with suppress(ValueError, OSError):
        relative = str(path.relative_to(Path.cwd()))
        return f"./{relative}" if relative.startswith(("-", "~")) else relative
    return str(path)


def _is_dataset(path: Path) -> bool:
    return (path / INFO_PATH).is_file()


def _nearby(path: Path) -> str:
    below = [info for folders in ("*", "snapshots/*") for info in path.glob(f"{folders}/{INFO_PATH}")]
    candidates = [*path.absolute().parents[:4], *(info.parent.parent for info in below)]
    found = min(filter(_is_dataset, candidates), default=None) or min(
        filter(format_of, path.glob("*.*")), default=None
    )
    return f" (did you mean {found}?)" if found else ""


def _hf_home() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "huggingface"
    return Path(os.environ.get("HF_HOME", default)).expanduser()


def _lerobot_home() -> Path:
    return Path(os.environ.get("HF_LEROBOT_HOME", _hf_home() / "lerobot")).expanduser()


def _cached(repo_id: str) -> Path:
    """The folder that LeRobot trains on, as far as the caches can tell without the network."""
    local = _lerobot_home() / repo_id
    # LeRobot passes over what its earlier releases downloaded to there.
    if _is_dataset(local) and not (local / ".cache/huggingface/download").exists():
        return local
    hubs = (_lerobot_home() / "hub", Path(os.environ.get("HF_HUB_CACHE", _hf_home() / "hub")).expanduser())
    repositories = [hub / f"datasets--{repo_id.replace('/', '--')}" for hub in hubs]
    snapshots = [path for each in repositories for path in each.glob("snapshots/*") if _is_dataset(path)]
    for ref in (each / "refs" / revision for revision in REVISIONS for each in repositories):
        if ref.is_file():
            commit = ref.read_text(errors="replace").strip()
            if snapshot := next((path for path in snapshots if path.name == commit), None):
                return snapshot
            raise AuditError(f"{ref} names a commit of {repo_id} whose {INFO_PATH} is not downloaded")
    if len({path.name for path in snapshots}) > 1:
        raise AuditError(
            f"the cache has several commits of {repo_id}, and none is {' or '.join(REVISIONS)}: "
            f"name one of the folders in {snapshots[0].parent}"
        )
    if found := next(filter(_is_dataset, [*snapshots, local]), None):
        return found
    raise AuditError(
        f"{repo_id} is not a folder, nor a repo id in the local LeRobot cache; to download it, give hf://{repo_id}"
    )
