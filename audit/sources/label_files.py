"""Where labels are stored: in the dataset, or in the user's data folder if it is not theirs to write.

A row is keyed by run id and attempt index, which no edit of the episodes changes. The id of a sidecar's run
does change with each edit of that file, so its rows also name the episodes that they were written beside.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.dataset.locate import hub_commit
from dr_audit.audit.sources.provenance.sidecar import RUN_ID_PREFIX, sidecar_run_id
from dr_audit.schemas.arrow import with_columns
from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.store import WORK_DIR, run_entries

LABELS_PATH = Path("meta/labels/labels.parquet")

_KEY = ["run_id", "attempt_index"]
_VERSION_1 = pa.schema(
    {
        "run_id": pa.string(),
        "attempt_index": pa.int64(),
        "label": pa.string(),
        "note": pa.string(),
        "updated_at": pa.timestamp("us"),
    },
    metadata={"dr_audit.labels_version": "1"},
)
SCHEMA = _VERSION_1.append(pa.field("episodes_fingerprint", pa.string())).with_metadata(
    {"dr_audit.labels_version": "2"}
)
_LOCK_PATH = WORK_DIR / "labels.lock"
_LOCK_SECONDS = 30


class LabelsError(AuditError):
    """Labels cannot be read or saved. Nothing that was stored has changed."""


def label_paths(root: Path) -> tuple[Path, Path]:
    """In the dataset, and in the user's data folder."""
    # Every revision of a downloaded dataset shares one file.
    home = root.parent if hub_commit(root) else root
    name = hashlib.sha256(os.fsencode(home)).hexdigest()[:24]
    return root / LABELS_PATH, platformdirs.user_data_path("dr-audit") / "labels" / f"{name}.parquet"


def save_path(root: Path) -> Path:
    own, users = label_paths(root)
    borrowed = hub_commit(root) or "site-packages" in root.parts
    return own if not borrowed and _may_write(root, own) and _may_write(root, root / _LOCK_PATH) else users


def _may_write(root: Path, path: Path) -> bool:
    folder = next(folder for folder in path.parents if folder.exists())
    # The superuser may write anywhere, but a folder without write bits was meant to stay as it is.
    writable = folder.is_dir() and os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222
    return bool(writable) and folder.resolve().is_relative_to(root)


def read_labels(root: Path, path: Path) -> pa.Table:
    """One of a dataset's files, with the rows of its sidecar's earlier versions under the present run id."""
    table = _read(path)
    is_of_sidecar = pc.starts_with(table["run_id"], RUN_ID_PREFIX)
    if not pc.any(is_of_sidecar).as_py() or not (present := sidecar_run_id(root)):
        return table
    is_orphan = pc.and_not(is_of_sidecar, pc.is_in(table["run_id"], pa.array([present, *run_entries(root)])))
    if not pc.any(is_orphan).as_py():
        return table
    same_episodes = pc.equal(table["episodes_fingerprint"], open_dataset(root).episodes_fingerprint)
    # A row of version 1 has only its place to go by, and another dataset may since have taken this path.
    is_ours = pc.and_(is_orphan, same_episodes.fill_null(path == root / LABELS_PATH))
    return with_columns(table, run_id=pc.if_else(is_ours, present, table["run_id"]))


def write_labels(root: Path, table: pa.Table) -> None:
    """Call it inside `sole_writer`."""
    fingerprints = table["episodes_fingerprint"].fill_null("")
    if present := sidecar_run_id(root):
        episodes = open_dataset(root).episodes_fingerprint
        fingerprints = pc.if_else(pc.equal(table["run_id"], present), episodes, fingerprints)
    table = with_columns(table, episodes_fingerprint=fingerprints).cast(SCHEMA)
    with atomic_write(save_path(root)) as file:
        pq.write_table(table, file, compression="zstd", write_page_checksum=True)


def latest(tables: list[pa.Table]) -> pa.Table:
    """One row an attempt. A cleared row stays, or an older one in the other file would come back."""
    table = pa.concat_tables([SCHEMA.empty_table(), *tables])
    if not len(table):
        return table
    table = table.sort_by("updated_at")
    numbered = table.select(_KEY).append_column("row", pa.array(np.arange(len(table))))
    return table.take(np.sort(numbered.group_by(_KEY).aggregate([("row", "max")])["row_max"]))


@contextmanager
def sole_writer(root: Path) -> Iterator[None]:
    import portalocker  # slow to import, and reading never needs it

    path = save_path(root)
    lock = root / _LOCK_PATH if path == root / LABELS_PATH else path.with_name(".lock")
    try:
        for folder in (path.parent, lock.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with portalocker.Lock(lock, timeout=_LOCK_SECONDS, check_interval=0.02):
            yield
    except (OSError, portalocker.LockException) as error:
        raise LabelsError(f"cannot save the labels in {path} ({first_line(error)})") from error


def _read(path: Path) -> pa.Table:
    if not os.path.lexists(path):
        return SCHEMA.empty_table()
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
        if not any(
            table.schema.equals(s) and table.schema.metadata == s.metadata for s in (SCHEMA, _VERSION_1)
        ):
            raise ValueError("it is not a labels file of version 1 or 2")
        table.validate(full=True)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise LabelsError(f"cannot read the labels in {path} ({first_line(error)})") from error
    return pa.concat_tables([SCHEMA.empty_table(), table], promote_options="default")
