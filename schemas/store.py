"""Provenance on disk: one folder a run under `meta/provenance/`, one Parquet file a record.

Until a run closes, its attempts and draws are appended to journals (Arrow streams) instead, where a later
row replaces an earlier one. Its recorder holds an exclusive lock on the attempts journal, which is how a
reader tells a live run from a crashed one.
"""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dr_audit.schemas.arrow import (
    ENCODED,
    VERSION_KEY,
    arrow_schema,
    conform,
    from_table,
    to_table,
    with_columns,
)
from dr_audit.schemas.base import FORMAT_VERSION, Model
from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.parquet import FEW_ROWS, in_few_chunks, read_compactly
from dr_audit.schemas.records import Attempt, Draw, Parameter, Run

PROVENANCE_DIR = Path("meta/provenance")
RELINKED_DIR = PROVENANCE_DIR / ".relinked"
CLIPS_DIR = Path("attempts")
WORK_DIR = Path(".cache/huggingface/dr-audit")
"""For files that must never be published: every upload by huggingface_hub skips `.cache/huggingface`."""

# A reader holds a few row groups at a time, and reads a whole one to show one attempt.
_ROW_GROUP = 2**18
_STEMS: dict[type[Model], str] = {Run: "run", Parameter: "parameters", Attempt: "attempts", Draw: "draws"}
_JOURNAL_KEYS: dict[type[Model], list[str]] = {
    Attempt: ["attempt_index"],
    Draw: ["attempt_index", "parameter", "frame"],
}


class UnknownVersionError(Exception):
    """Provenance in a format that this release does not know."""


class DamagedFileError(Exception):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path.name}: {reason}")
        self.path, self.reason = path, reason


@dataclass(frozen=True)
class RunRecords:
    """Everything about one run. Attempts and draws stay columnar, since there can be millions."""

    run: Run
    parameters: list[Parameter] = field(default_factory=list)
    attempts: pa.Table = field(default_factory=lambda: arrow_schema(Attempt).empty_table())
    draws: pa.Table = field(default_factory=lambda: arrow_schema(Draw).empty_table())


@dataclass(frozen=True)
class RunOutline:
    """What a new run must know of an earlier one."""

    started_at: datetime | None
    has_journals: bool
    """It is being recorded, or it crashed and was not settled since."""
    next_index: int
    successes: int
    saved_successes: int
    stages: list[str]
    seeds: tuple[int, int] | None
    """The least and the greatest."""

    @classmethod
    def of(
        cls, attempts: Mapping[str, pa.ChunkedArray], started_at: datetime | None, has_journals: bool
    ) -> Self:
        last, seeds = pc.max(attempts["attempt_index"]).as_py(), pc.min_max(attempts["seed"]).as_py()
        statuses = attempts["episode_status"].filter(pc.equal(attempts["outcome"], "success"))
        return cls(
            started_at,
            has_journals,
            next_index=0 if last is None else last + 1,
            successes=len(statuses),
            saved_successes=pc.sum(pc.equal(statuses, "saved"), min_count=0).as_py(),
            stages=attempts["stage"].unique().drop_null().to_pylist(),
            seeds=None if seeds["min"] is None else (seeds["min"], seeds["max"]),
        )


def record_path(folder: Path, model: type[Model]) -> Path:
    return folder / f"{_STEMS[model]}.parquet"


def journal_path(folder: Path, model: type[Model]) -> Path:
    return folder / f"{_STEMS[model]}.journal"


def run_entries(root: Path) -> dict[str, Path]:
    """By run id: its folder, or a plain file if `relink` set the run aside.

    A hidden folder is not part of the dataset, except that `relink` commits all its entries at once by
    naming one RELINKED_DIR. They outrank those of the same name until it has moved each into place.
    """
    folders = (root / PROVENANCE_DIR, root / RELINKED_DIR)
    return {path.name: path for folder in folders for path in folder.glob("[!.]*")}


def run_folders(root: Path) -> list[Path]:
    return [path for _, path in sorted(run_entries(root).items()) if path.is_dir()]


def clip_paths(records: RunRecords) -> Iterator[str]:
    """The clips and traces that a run's attempts name, relative to the dataset."""
    for clips in records.attempts["clips"].drop_null().to_pylist():
        yield from (path for _, path in clips if path)
    yield from records.attempts["trace"].drop_null().to_pylist()


def write_record(folder: Path, model: type[Model], table: pa.Table) -> None:
    with atomic_write(record_path(folder, model)) as file:
        plain = conform(model, table).cast(arrow_schema(model))
        pq.write_table(plain, file, _ROW_GROUP, compression="zstd", write_page_checksum=True)


def write_run(folder: Path, records: RunRecords) -> None:
    """Write a run in its compact form. Its journals go only once that is safely on disk."""
    folder.mkdir(parents=True, exist_ok=True)
    write_record(folder, Parameter, to_table(Parameter, records.parameters))
    write_record(folder, Draw, records.draws)
    write_record(folder, Attempt, records.attempts)
    write_record(folder, Run, to_table(Run, [records.run]))
    for model in _JOURNAL_KEYS:
        journal_path(folder, model).unlink(missing_ok=True)


def read_run_record(folder: Path) -> Run:
    """The run's own record, without its attempts. Raises DamagedFileError or UnknownVersionError."""
    try:
        (run,) = from_table(Run, _read_table(folder, Run))
    except ValueError as error:
        raise DamagedFileError(record_path(folder, Run), str(error)) from error
    return run


def read_run(folder: Path, *, with_draws: bool = True) -> RunRecords:
    """Read a closed, live or crashed run. Raises DamagedFileError or UnknownVersionError."""
    live = is_recording(folder)
    run = read_run_record(folder)
    try:
        parameters = _parameters(_read_table(folder, Parameter), run.run_id)
    except ValueError as error:
        raise DamagedFileError(record_path(folder, Parameter), str(error)) from error
    attempts = _read_table(folder, Attempt)
    draws = _read_table(folder, Draw) if with_draws else arrow_schema(Draw).empty_table()
    if run.status == "recording" and not live:
        run = run.model_copy(update={"status": "crashed"})
        outcome = pc.if_else(pc.equal(attempts["outcome"], "running"), "crashed", attempts["outcome"])
        attempts = with_columns(attempts, outcome=outcome)
    return RunRecords(run, parameters, attempts, draws)


def _parameters(table: pa.Table, run_id: str) -> list[Parameter]:
    """Most runs declare what others did, and then share the validated declarations."""
    if set(table["run_id"].to_pylist()) != {run_id}:
        return from_table(Parameter, table)
    stream = io.BytesIO()
    anonymous = with_columns(table, run_id=pa.repeat("any", len(table)))
    with pa.ipc.new_stream(stream, anonymous.schema) as writer:
        writer.write(anonymous)
    return [each.model_copy(update={"run_id": run_id}) for each in _validated(stream.getvalue())]


@lru_cache(8)
def _validated(stream: bytes) -> list[Parameter]:
    return from_table(Parameter, pa.ipc.open_stream(stream).read_all())


def draw_readers(folder: Path) -> list[Callable[[], pa.Table]]:
    """For each row group of a closed run's draws, what reads it. All raise as `read_run` does."""
    path = record_path(folder, Draw)

    def identity() -> tuple[int, ...]:
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def read(group: int) -> pa.Table:
        with _opened(path, ENCODED, footer) as file:
            if identity() != opened:
                raise ValueError("it has changed since the dataset was opened")
            return conform(Draw, read_compactly(file, group))

    with _opened(path) as file:
        opened, footer = identity(), file.metadata
        return [partial(read, group) for group in range(file.num_row_groups)]


def is_recording(folder: Path) -> bool:
    try:
        journal = journal_path(folder, Attempt).open("rb")
    except OSError:
        return False
    import portalocker  # slow to import, and closed runs never need it

    with journal:
        try:
            portalocker.lock(journal, portalocker.LOCK_SH | portalocker.LOCK_NB)
        except portalocker.LockException:
            return True
    return False


def has_journals(folder: Path) -> bool:
    return any(journal_path(folder, model).exists() for model in _JOURNAL_KEYS)


def read_outline(folder: Path) -> RunOutline:
    """Far quicker than `read_run`, and raises the same, except for damage in the values that it skips."""
    for model in (Parameter, Draw):
        _read_columns(folder, model)
    starts = _read_columns(folder, Run, "started_at")["started_at"]
    attempts = _read_columns(folder, Attempt, "attempt_index", "outcome", "episode_status", "stage", "seed")
    return RunOutline.of(attempts, starts[0].as_py() if starts else None, has_journals(folder))


def _read_columns(folder: Path, model: type[Model], *names: str) -> dict[str, pa.ChunkedArray]:
    """One that is not stored is null."""
    if not (path := record_path(folder, model)).exists():
        table = _read_table(folder, model)
        return {name: table[name] for name in names}
    with _opened(path) as file:
        table, schema = file.read(names, use_threads=False), arrow_schema(model)
        absent = pa.chunked_array([pa.nulls(file.metadata.num_rows)])
        stored = dict(zip(table.column_names, table.columns, strict=True))
        return {name: stored.get(name, absent).cast(schema.field(name).type) for name in names}


def _read_table(folder: Path, model: type[Model]) -> pa.Table:
    path = record_path(folder, model)
    if model in _JOURNAL_KEYS and not path.exists():
        # A journal that is gone by now was compacted in the meantime.
        with _blamed(path), suppress(FileNotFoundError):
            return read_journal(journal_path(folder, model), model)
    with _opened(path, ENCODED if model is Draw else ()) as file:
        return conform(model, read_compactly(file))


@contextmanager
def _opened(
    path: Path, dictionaries: tuple[str, ...] = (), footer: pq.FileMetaData | None = None
) -> Iterator[pq.ParquetFile]:
    """The columns in `dictionaries` come dictionary-encoded from a large file."""
    with _blamed(path), pa.OSFile(str(path)) as source:
        options = {"pre_buffer": False, "page_checksum_verification": True}
        file = pq.ParquetFile(source, metadata=footer, **options)
        _require_known_version(path, file.schema_arrow)
        is_large = dictionaries and file.metadata.num_rows >= FEW_ROWS  # or it is not worth a second opening
        encoded = [name for name in dictionaries if is_large and name in file.schema.names]
        yield (
            pq.ParquetFile(source, metadata=file.metadata, read_dictionary=encoded, **options)
            if encoded
            else file
        )


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise DamagedFileError(path, "the file is missing") from error
    except (OSError, ValueError, pa.ArrowException) as error:
        raise DamagedFileError(path, str(error)) from error


def read_journal(path: Path, model: type[Model]) -> pa.Table:
    batches = []
    content = path.read_bytes()
    # A kill can cut the last write short; everything before it counts.
    with suppress(OSError, pa.ArrowInvalid):
        stream = pa.ipc.open_stream(content)
        _require_known_version(path, stream.schema)
        for batch in stream:
            batches.append(batch)
    if not batches:
        return arrow_schema(model).empty_table()
    table = conform(model, in_few_chunks(pa.Table.from_batches(batches)))
    rows = _latest_rows(table.select(_JOURNAL_KEYS[model]))
    return table if len(rows) == len(table) else table.take(rows)


def _latest_rows(keys: pa.Table) -> NDArray[np.intp]:
    """The last row of each key, in order of first appearance. Sorting takes far less memory than hashing."""
    codes = [pc.index_in(column, column.unique()).to_numpy() for column in keys.columns]
    order = np.lexsort(codes[::-1])
    starts = np.arange(len(keys)) == 0
    for code in codes:
        starts[1:] |= np.diff(code[order]) != 0
    return np.take(order[np.roll(starts, -1)], np.argsort(order[starts]))


def _require_known_version(path: Path, schema: pa.Schema) -> None:
    version = (schema.metadata or {}).get(VERSION_KEY, b"").decode(errors="replace")
    if not version:
        raise DamagedFileError(path, "it names no provenance format version")
    if version != str(FORMAT_VERSION):
        raise UnknownVersionError(
            f"{path.parent.name}/{path.name} is provenance format version {version}, and this dr-audit "
            f"reads version {FORMAT_VERSION}: upgrade dr-audit"
        )
