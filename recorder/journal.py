"""The folder of a run while it is recorded: journals that a kill or a full disk cannot spoil."""

import os
import shutil
from collections import deque
from contextlib import suppress
from io import FileIO
from pathlib import Path

import pyarrow as pa

from dr_audit.schemas import Attempt, Draw, Parameter, Run
from dr_audit.schemas.arrow import arrow_schema, to_table
from dr_audit.schemas.base import Model
from dr_audit.schemas.locks import open_locked
from dr_audit.schemas.store import PROVENANCE_DIR, journal_path, read_journal, write_record

# A write carries a kilobyte or two of framing, so many small ones are merged into one now and then.
MERGE_AFTER_WRITES = 256
_ROWS_PER_EXTRA_WRITE = 64
_END_MARK_BYTES = 8


class Journals:
    """Rows wait in order until the disk takes them, so no attempt is stored before its draws."""

    def __init__(self, root: Path, run: Run, parameters: list[Parameter]) -> None:
        self.folder = root / PROVENANCE_DIR / run.run_id
        self._waiting: deque[tuple[_Journal, pa.RecordBatch]] = deque()
        draft = self.folder.with_name(f".{run.run_id}")
        draft.mkdir()
        try:
            write_record(draft, Run, to_table(Run, [run]))
            write_record(draft, Parameter, to_table(Parameter, parameters))
            self._journals = {model: _Journal(draft, model) for model in (Draw, Attempt)}
            draft.rename(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def add(self, model: type[Attempt] | type[Draw], rows: pa.RecordBatch) -> None:
        self._waiting.append((self._journals[model], rows))

    def flush(self) -> None:
        """Raises OSError if the disk refuses. What it refused is tried again by the next flush."""
        while self._waiting:
            journal, rows = self._waiting[0]
            journal.append(rows)
            self._waiting.popleft()
        for journal in self._journals.values():
            # Merging only saves space and reading time; without room for it, recording goes on.
            with suppress(OSError):
                journal.merge_if_due(self.folder)

    def sync(self) -> None:
        """Flush, so that the rows outlast a power cut too."""
        self.flush()
        for journal in self._journals.values():
            journal.sync()

    def close(self) -> None:
        for journal in self._journals.values():
            journal.close()


class _Journal:
    def __init__(self, folder: Path, model: type[Model]) -> None:
        self._model = model
        self._file = open_locked(journal_path(folder, model))
        self._replaced: FileIO | None = None
        self._writes = self._rows = 0
        _append(self._file, arrow_schema(model).serialize())

    def append(self, rows: pa.RecordBatch) -> None:
        _append(self._file, rows.serialize())
        self._writes += 1
        self._rows += len(rows)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def merge_if_due(self, folder: Path) -> None:
        # Ever rarer as the journal grows, which keeps the total work linear.
        if self._writes < max(MERGE_AFTER_WRITES, self._rows // _ROWS_PER_EXTRA_WRITE):
            return
        self._writes = 0
        path = journal_path(folder, self._model)
        draft = path.with_name(f".{path.name}.tmp")
        table = read_journal(path, self._model)
        merged = open_locked(draft)
        try:
            _append(merged, _compressed(table))
            os.fsync(merged.fileno())
            draft.replace(path)
        finally:
            if draft.exists():
                merged.close()
                draft.unlink()
            else:
                # A reader that has just opened the old file must still find it locked.
                if self._replaced:
                    self._replaced.close()
                self._replaced, self._file = self._file, merged

    def close(self) -> None:
        self._file.close()
        if self._replaced:
            self._replaced.close()


def _compressed(table: pa.Table) -> pa.Buffer:
    """A stream without the mark of its end, so that more can be appended."""
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table)
    return sink.getvalue()[:-_END_MARK_BYTES]


def _append(file: FileIO, message: pa.Buffer) -> None:
    """All or nothing: half a message would hide everything appended after it."""
    end = file.seek(0, os.SEEK_END)
    rest = memoryview(message)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except BaseException:
        file.truncate(end)
        raise
