"""People's labels and notes on attempts, in a file of their own beside the recorded provenance.

A row is keyed by run id and attempt index, which no edit of a dataset changes. It is stored in the dataset,
or in the user's data folder if the dataset is not theirs to write. Both are read, and the later row wins.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import platformdirs
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr_audit.audit.dataset.locate import hub_commit
from dr_audit.audit.errors import AuditError
from dr_audit.audit.findings import Finding
from dr_audit.audit.text import first_line
from dr_audit.schemas.files import atomic_write

if TYPE_CHECKING:
    from dr_audit.audit.catalog.database import Database

LABELS_PATH = Path("meta/labels/labels.parquet")

Field = Literal["label", "note"]

_KEY = ["run_id", "attempt_index"]
_SCHEMA = pa.schema(
    {
        "run_id": pa.string(),
        "attempt_index": pa.int64(),
        "label": pa.string(),
        "note": pa.string(),
        "updated_at": pa.timestamp("us"),
    },
    metadata={"dr_audit.labels_version": "1"},
)
_LOCK_SECONDS = 30

_LABELS = """
    SELECT attempt, run_id, attempt_index, episode_index, label, note, updated_at
    FROM stored_labels JOIN attempts USING (run_id, attempt_index)
    WHERE label IS NOT NULL OR note IS NOT NULL ORDER BY attempt
"""


class LabelsError(AuditError):
    """Labels cannot be read or saved. Nothing that was stored has changed."""


@dataclass(frozen=True)
class Change:
    """One step of the undo history."""

    field: Field
    text: str | None
    before: pa.Table
    """The key of each attempt, and as `text` what it had."""

    def __len__(self) -> int:
        return len(self.before)


class Labels:
    """Keeps a catalog's `labels` and `labelled_attempts` views in step with what is saved."""

    def __init__(self, root: Path, database: "Database") -> None:
        self._root, self._database = root, database
        self.history: list[Change] = []
        """Hand it on to the next catalog's labels, and undo outlives a reload."""
        self.findings: list[Finding] = []
        self.reload()
        database.execute("""
            CREATE VIEW labelled_attempts AS
            SELECT attempts.*, label, note FROM attempts LEFT JOIN labels USING (attempt)
        """)

    @property
    def path(self) -> Path:
        """Where changes are saved."""
        return _save_path(self._root)

    def of(self, attempt: int) -> tuple[str | None, str | None]:
        """An attempt's label and note."""
        rows = self._database.rows("SELECT label, note FROM labels WHERE attempt = $n", n=attempt)
        return (rows[0]["label"], rows[0]["note"]) if rows else (None, None)

    def in_use(self) -> list[str]:
        """The commonest first."""
        return self._database.column(
            "SELECT label FROM labels WHERE label IS NOT NULL GROUP BY label ORDER BY count(*) DESC, label"
        )

    def set(self, attempts: Iterable[int], field: Field, text: str | None) -> Change:
        """Give attempts a label or a note, and save at once. Empty text removes it. Raises LabelsError."""
        text = (text or "").strip().encode(errors="replace").decode() or None
        with self._editing():
            self._database.attach("label_edit", pa.table({"attempt": pa.array(attempts, pa.int64())}))
            before = self._database.table(f"""
                SELECT run_id, attempt_index, {field} AS text
                FROM labelled_attempts SEMI JOIN label_edit USING (attempt)
            """)
            self._save(field, before.set_column(2, "text", pa.repeat(pa.scalar(text, "string"), len(before))))
        self.history.append(Change(field, text, before))
        return self.history[-1]

    def undo(self) -> Change | None:
        """Take back the last change, except where someone has changed it since. None if there is none."""
        if not self.history:
            return None
        change = self.history[-1]
        with self._editing():
            self._database.attach("label_edit", change.before)
            untouched = self._database.table(
                f"""
                SELECT label_edit.* FROM label_edit JOIN stored_labels USING (run_id, attempt_index)
                WHERE {change.field} IS NOT DISTINCT FROM $text
                """,
                text=change.text,
            )
            self._save(change.field, untouched)
        return self.history.pop()

    def reload(self) -> None:
        """Take in what others have saved. A file that cannot be read becomes a finding."""
        tables, self.findings = [], []
        for path in _paths(self._root):
            try:
                tables.append(_read(path))
            except LabelsError as error:
                remedy = "Restore the file, or move it away to start afresh. Until then no label is saved."
                self.findings.append(
                    Finding(rule="labels-unreadable", severity="warning", message=str(error), remedy=remedy)
                )
        self._show(_latest(tables))

    @contextmanager
    def _editing(self) -> Iterator[None]:
        with _sole_writer(self.path):
            self.reload()
            if self.findings:
                raise LabelsError(f"not saved: {self.findings[0].message}. Restore it, or move it away.")
            yield

    def _save(self, field: Field, texts: pa.Table) -> None:
        # Later than every stored row, even if their writer's clock ran ahead.
        newest = pc.max(self._stored["updated_at"]).as_py() or datetime.min
        now = max(datetime.now(UTC).replace(tzinfo=None), newest + timedelta(microseconds=1))
        self._database.attach("label_edit", texts)
        changed = self._database.table(
            f"""
            SELECT run_id, attempt_index, text AS {field}, {"note" if field == "label" else "label"},
                $now AS updated_at
            FROM label_edit LEFT JOIN stored_labels USING (run_id, attempt_index)
            """,
            now=now,
        )
        table = _latest([self._stored, changed.select(_SCHEMA.names).cast(_SCHEMA)])
        _write(self.path, table)
        self._show(table)

    def _show(self, table: pa.Table) -> None:
        self._stored = table
        self._database.attach("stored_labels", table)
        self._database.attach("labels", self._database.table(_LABELS))


def carry_labels(originals: Iterable[Path], root: Path) -> int:
    """For `relink`: add the originals' labels to the dataset's. Returns how many attempts they label.

    Raises LabelsError.
    """
    carried = _latest([_read(path) for original in originals for path in _paths(original.resolve())])
    if len(carried):
        root = root.resolve()
        with _sole_writer(target := _save_path(root)):
            _write(target, _latest([carried, *map(_read, _paths(root))]))
    return len(carried.filter(pc.field("label").is_valid() | pc.field("note").is_valid()))


def _paths(root: Path) -> tuple[Path, Path]:
    """In the dataset, and in the user's data folder."""
    # Every revision of a downloaded dataset shares one file.
    home = root.parent if hub_commit(root) else root
    name = hashlib.sha256(os.fsencode(home)).hexdigest()[:24]
    return root / LABELS_PATH, platformdirs.user_data_path("dr-audit") / "labels" / f"{name}.parquet"


def _save_path(root: Path) -> Path:
    own, users = _paths(root)
    folder = next(folder for folder in own.parents if folder.exists())
    # The superuser may write anywhere, but a folder without write bits was meant to stay as it is.
    writable = os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222
    borrowed = hub_commit(root) or "site-packages" in root.parts
    return own if writable and not borrowed and folder.resolve().is_relative_to(root) else users


def _read(path: Path) -> pa.Table:
    if not os.path.lexists(path):
        return _SCHEMA.empty_table()
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
        if not table.schema.equals(_SCHEMA) or table.schema.metadata != _SCHEMA.metadata:
            raise ValueError("it is not a labels file of version 1")
        table.validate(full=True)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise LabelsError(f"cannot read the labels in {path} ({first_line(error)})") from error
    return table


def _write(path: Path, table: pa.Table) -> None:
    with atomic_write(path) as file:
        pq.write_table(table.cast(_SCHEMA), file, compression="zstd", write_page_checksum=True)


def _latest(tables: list[pa.Table]) -> pa.Table:
    """One row an attempt. A cleared row stays, or an older one in the other file would come back."""
    table = pa.concat_tables([_SCHEMA.empty_table(), *tables])
    if not len(table):
        return table
    table = table.sort_by("updated_at")
    numbered = table.select(_KEY).append_column("row", pa.array(np.arange(len(table))))
    return table.take(np.sort(numbered.group_by(_KEY).aggregate([("row", "max")])["row_max"]))


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    import portalocker  # slow to import, and reading never needs it

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with portalocker.Lock(path.with_name(".lock"), timeout=_LOCK_SECONDS, check_interval=0.02):
            yield
    except (OSError, portalocker.LockException) as error:
        raise LabelsError(f"cannot save the labels in {path} ({first_line(error)})") from error
