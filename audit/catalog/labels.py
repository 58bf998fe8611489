"""People's labels and notes on attempts, kept apart from the recorded provenance."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Literal

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.label_files import (
    SCHEMA,
    LabelsError,
    label_paths,
    latest,
    read_labels,
    save_path,
    sole_writer,
    write_labels,
)
from dr_audit.audit.sources.provenance.load import stored_run_ids

if TYPE_CHECKING:
    from dr_audit.audit.catalog.database import Database

Field = Literal["label", "note"]

_LABELS = """
    SELECT attempt, run_id, attempt_index, episode_index, label, note, updated_at
    FROM stored_labels JOIN attempts USING (run_id, attempt_index)
    WHERE label IS NOT NULL OR note IS NOT NULL ORDER BY attempt
"""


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

    def __init__(self, dataset: Dataset, database: "Database") -> None:
        self._dataset, root = dataset, dataset.root
        self._root, self._database = root, database
        self._folder = _folder_identity(root)
        self._turn = RLock()
        self.history: list[Change] = []
        self.findings: list[Finding] = []
        self.reload()
        database.execute("""
            CREATE VIEW labelled_attempts AS
            SELECT attempts.*, label, note FROM attempts LEFT JOIN labels USING (attempt)
        """)

    @property
    def path(self) -> Path:
        """Where changes are saved."""
        return save_path(self._root)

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

    def take_over(self, previous: "Labels") -> None:
        """Let undo outlive a reload, unless the folder now holds another dataset."""
        if self._folder == previous._folder and previous._run_ids <= self._run_ids:
            self.history = previous.history

    def reload(self) -> None:
        """Take in what others have saved. A file that cannot be read becomes a finding."""
        tables, findings = [], []
        with self._turn:
            for path in label_paths(self._root):
                try:
                    tables.append(read_labels(self._root, path))
                except LabelsError as error:
                    remedy = (
                        "Restore the file, or move it away to start afresh. Until then no label is saved."
                    )
                    findings.append(
                        Finding(
                            rule="labels-unreadable", severity="warning", message=str(error), remedy=remedy
                        )
                    )
            self.findings = findings
            self._show(latest(tables))

    @cached_property
    def _run_ids(self) -> frozenset[str]:
        return frozenset(self._database.column("SELECT run_id FROM runs"))

    def _require_same_dataset(self) -> None:
        # A new folder often gets the inode of the one that was deleted, so the runs must be there too.
        root = self._root
        if _folder_identity(root) != self._folder or not self._run_ids.issubset(
            stored_run_ids(self._dataset)
        ):
            raise LabelsError(f"not saved: {root} no longer holds the dataset that was read from it")

    @contextmanager
    def _editing(self) -> Iterator[None]:
        self._require_same_dataset()
        with self._turn, sole_writer(self._root):
            self._require_same_dataset()  # the wait for the lock can be long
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
                $now AS updated_at, episodes_fingerprint
            FROM label_edit LEFT JOIN stored_labels USING (run_id, attempt_index)
            """,
            now=now,
        )
        table = latest([self._stored, changed.select(SCHEMA.names).cast(SCHEMA)])
        write_labels(self._root, table)
        self._show(table)

    def _show(self, table: pa.Table) -> None:
        self._stored = table
        self._database.attach("stored_labels", table)
        self._database.attach("labels", self._database.table(_LABELS))


def carry_labels(originals: Iterable[Path], root: Path) -> int:
    """For `relink`: add the originals' labels to the dataset's. Returns how many attempts they label.

    Raises LabelsError.
    """
    carried = latest([table for original in originals for table in _read_both(original.resolve())])
    if len(carried):
        root = root.resolve()
        with sole_writer(root):
            write_labels(root, latest([carried, *_read_both(root)]))
    return len(carried.filter(pc.field("label").is_valid() | pc.field("note").is_valid()))


def _read_both(root: Path) -> list[pa.Table]:
    return [read_labels(root, path) for path in label_paths(root)]


def _folder_identity(root: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = root.stat()
        return status.st_dev, status.st_ino
    return None
