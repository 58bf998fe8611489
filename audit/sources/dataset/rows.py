"""The rows, one a frame. Episodes are found by scanning, as LeRobot does, never by their pointers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.work import Progress, in_parallel, unreported
from dr_audit.audit.sources.dataset.files import FileFault
from dr_audit.audit.sources.dataset.row_file import Block, RowFile, as_matrix, whole_numbers
from dr_audit.audit.sources.dataset.storage import Storage

T = TypeVar("T")

READ_ERRORS = (OSError, ValueError, pa.ArrowException)

_BATCH_BYTES = 8 * 2**20


@dataclass(frozen=True, slots=True)
class RowSpan:
    """Where one episode's rows lie in one file. If `count < stop - start`, other rows lie among them."""

    episode: int
    path: str
    start: int
    stop: int
    count: int
    task_index: int | None


@dataclass(frozen=True)
class RowBatch:
    """Whole episodes, one after another: `episodes[i]` has the rows `offsets[i]` to `offsets[i + 1]`."""

    episodes: list[int]
    offsets: NDArray[np.int64]
    table: pa.Table
    _series: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def values(self) -> dict[str, NDArray[Any]]:
        """Each numeric column as a (rows, width) array. A column of uneven width is left out."""
        matrices = {
            name: as_matrix(column)
            for name, column in zip(self.table.column_names, self.table.columns, strict=True)
        }
        return {name: matrix for name, matrix in matrices.items() if matrix is not None}

    def series(self, name: str) -> NDArray[np.floating[Any]]:
        """A column of `values` as (width, rows) floats, along which NumPy reduces several times faster."""
        if name not in self._series:
            matrix = self.values[name]
            self._series[name] = np.ascontiguousarray(matrix.T, np.result_type(matrix, np.float32))
        return self._series[name]

    def each_episode(self) -> Iterator[tuple[int, dict[str, NDArray[Any]]]]:
        for episode, (start, stop) in zip(self.episodes, pairwise(self.offsets.tolist()), strict=True):
            yield episode, {name: matrix[start:stop] for name, matrix in self.values.items()}


class Rows:
    def __init__(self, storage: Storage, progress: Progress = unreported) -> None:
        self._storage = storage
        self._files: dict[str, RowFile] = {}
        self.faults: dict[str, FileFault] = {}
        """Files that could not be read, so far: damage inside a file shows only when it is reached."""
        self.spans: dict[int, list[RowSpan]] = defaultdict(list)
        """For each episode, its rows in every file that has some."""
        paths = storage.row_files()
        for done, (path, opened) in enumerate(zip(paths, in_parallel(self._open, paths), strict=True), 1):
            progress("Opening files", done, len(paths))
            if isinstance(opened, FileFault):
                self.faults[path] = opened
            else:
                self._add(path, *opened)

    @property
    def schemas(self) -> dict[str, pa.Schema]:
        """The columns of each readable file."""
        return {path: file.schema for path, file in self._files.items()}

    def read(self, spans: Sequence[RowSpan], columns: Collection[str]) -> RowBatch:
        """Episodes of one file, with those of `columns` that it has."""
        return self._batch(spans, [self._table(spans, columns)])

    def map(
        self, measure: Callable[[RowBatch], T], spans: Iterable[RowSpan], columns: Collection[str]
    ) -> Iterator[T]:
        """`measure` of batches of any episodes, in order. What cannot be read is left to `faults`."""

        def measured(parts: list[list[RowSpan]]) -> list[T]:
            read = []
            for part in parts:
                with suppress(UnreadableError):
                    read.append((part, self._table(part, columns)))
            if read[1:]:
                joined = self._batch(
                    [span for part, _ in read for span in part], [table for _, table in read]
                )
                # One file's uneven or missing values must not change how the others are read.
                if _is_regular(joined):
                    return [measure(joined)]
            return [measure(self._batch(part, [table])) for part, table in read]

        return chain.from_iterable(in_parallel(measured, self._shares(spans, columns)))

    def as_stored(self, schema: pa.Schema) -> Iterator[pa.Table]:
        """Every row of every file, in batches. A column that a file lacks is null."""
        spans = sorted(chain.from_iterable(self.spans.values()), key=lambda span: (span.path, span.start))
        ranges = []
        for path, in_file in groupby(spans, lambda span: span.path):
            file = self._files[path]
            starts = [part[0].start for part in _parts(file, in_file, file.row_bytes(schema.names))]
            ranges += [(path, *ends) for ends in pairwise([*starts, file.count])]

        def read(part: tuple[str, int, int]) -> pa.Table:
            path, start, stop = part
            with self._reading(path, schema.names) as (file, names):
                table = file.read(start, stop, names).combine_chunks()
                for lacking in (each for each in schema if each.name not in names):
                    table = table.append_column(lacking, pa.nulls(len(table), lacking.type))
                return table.select(schema.names).cast(schema) if schema.names else table

        return in_parallel(read, ranges)

    def _shares(self, spans: Iterable[RowSpan], columns: Collection[str]) -> list[list[list[RowSpan]]]:
        """For each batch, its parts of files. Small files with equal columns share one."""
        shares: list[list[list[RowSpan]]] = []
        schema, room = pa.schema([]), 0.0
        for path, in_file in groupby(sorted(spans, key=lambda s: (s.path, s.start)), key=lambda s: s.path):
            file = self._files[path]
            row_bytes = file.row_bytes(columns)
            for part in _parts(file, in_file, row_bytes):
                room -= (size := (part[-1].stop - part[0].start) * row_bytes)
                if room < 0 or not schema.equals(file.schema):
                    shares.append([])
                    schema, room = file.schema, _BATCH_BYTES - size
                shares[-1].append(part)
        return shares

    def _table(self, spans: Sequence[RowSpan], columns: Collection[str]) -> pa.Table:
        start, stop = min(span.start for span in spans), max(span.stop for span in spans)
        with self._reading(spans[0].path, columns) as (file, names):
            return _rows_of(file.read(start, stop, names), spans, start).combine_chunks()

    @contextmanager
    def _reading(self, path: str, columns: Collection[str]) -> Iterator[tuple[RowFile, list[str]]]:
        """A file, and the columns to read of it. Damage raises UnreadableError, and is noted in `faults`."""
        file = self._files[path]
        try:
            yield file, [name for name in file.schema.names if name in columns or name == "episode_index"]
        except READ_ERRORS as error:
            self.faults[path] = self._storage.diagnose(path, error)
            raise UnreadableError(str(self.faults[path])) from error

    def _batch(self, spans: Sequence[RowSpan], tables: list[pa.Table]) -> RowBatch:
        table = pa.concat_tables(tables).combine_chunks()
        offsets, names = np.cumsum([0, *(span.count for span in spans)]), table.column_names
        for name in self._storage.placeholders.keys() & names:
            filled = _filled(table[name], offsets, self._storage.placeholders[name])
            table = table.set_column(names.index(name), name, filled)
        return RowBatch([span.episode for span in spans], offsets, table)

    def _open(self, path: str) -> tuple[RowFile, list[Block]] | FileFault:
        try:
            return (file := self._storage.open_rows(path)), file.blocks()
        except READ_ERRORS as error:
            return self._storage.diagnose(path, error)

    def _add(self, relative: str, file: RowFile, blocks: list[Block]) -> None:
        self._files[relative] = file
        spans: dict[int, RowSpan] = {}
        stop = 0
        for episode, task, rows in blocks:
            start, stop = stop, stop + rows
            if earlier := spans.get(episode):
                start, rows, task = earlier.start, earlier.count + rows, earlier.task_index
            spans[episode] = RowSpan(episode, relative, start, stop, rows, task)
        for episode, span in sorted(spans.items()):
            self.spans[episode].append(span)


def _is_regular(batch: RowBatch) -> bool:
    """Whether its values have the columns and types that its schema promises."""
    promised = RowBatch([], batch.offsets[:1], batch.table[:0]).values
    return all(
        name in batch.values and batch.values[name].dtype == empty.dtype for name, empty in promised.items()
    )


def _parts(file: RowFile, spans: Iterable[RowSpan], row_bytes: float) -> Iterator[list[RowSpan]]:
    """Cut near the size of a batch, but only where that has nothing read twice."""
    part: list[RowSpan] = []
    for span in spans:
        full = part and (span.stop - part[0].start) * row_bytes > _BATCH_BYTES
        if full and file.are_apart(part[-1].stop - 1, span.start):
            yield part
            part = []
        part.append(span)
    yield part


def _filled(column: pa.ChunkedArray, offsets: NDArray[np.int64], end: int) -> pa.ChunkedArray:
    """Where the row at that `end` of an episode is all NaN, it repeats its neighbour."""
    if (matrix := as_matrix(column)) is None:
        return column
    ends = (offsets[1:] - 1 if end else offsets[:-1])[np.diff(offsets) > 1]
    rows = np.arange(len(column))
    rows[ends[np.isnan(matrix[ends]).all(axis=1)]] += end or 1
    return column.take(rows)


def _rows_of(table: pa.Table, spans: Sequence[RowSpan], first_row: int) -> pa.Table:
    counts = [span.count for span in spans]
    packed = all(a.stop == b.start for a, b in pairwise(spans))
    if packed and spans[-1].stop - spans[0].start == sum(counts):
        rows = table.slice(spans[0].start - first_row, sum(counts))
    else:
        places = [np.arange(span.start, span.stop) - first_row for span in spans]
        episodes = whole_numbers(table, "episode_index")
        own = [
            at if episodes is None else at[episodes[at] == s.episode]
            for at, s in zip(places, spans, strict=True)
        ]
        rows = table.take(np.concatenate(own))
    found = as_matrix(rows["episode_index"]) if rows.column_names.count("episode_index") == 1 else None
    expected = np.array([span.episode for span in spans]).repeat(counts)[:, None]
    if found is None or not np.array_equal(found, expected):
        raise ValueError("its rows are not of the episodes that its footer names")
    return rows
