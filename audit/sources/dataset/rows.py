"""The per-frame Parquet rows. Episodes are found by scanning, as LeRobot does, never by their pointers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.work import in_parallel
from dr_audit.audit.sources.dataset.files import FileFault, diagnose

T = TypeVar("T")

READ_ERRORS = (OSError, ValueError, pa.ArrowException)

_BATCH_BYTES = 8 * 2**20
_KEPT_FOOTERS = 6
_FINDERS = ("episode_index", "task_index")

_Block = tuple[int, int | None, int]
"""Rows of one episode that lie together: the episode, their first task, and how many they are."""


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
            name: _matrix(column)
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


@dataclass(frozen=True)
class _DataFile:
    schema: pa.Schema
    group_starts: NDArray[np.int64]
    row_bytes: float

    def groups(self, start: int, stop: int) -> range:
        first, last = np.searchsorted(self.group_starts, [start, stop - 1], side="right") - 1
        return range(first, last + 1)


class Rows:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, _DataFile] = {}
        # A footer is slow to parse, and takes 8 KB of memory for each episode.
        self._footer = lru_cache(_KEPT_FOOTERS)(lambda path: pq.read_metadata(root / path))
        self.faults: dict[str, FileFault] = {}
        """Files that could not be read, so far: damage inside a file shows only when it is reached."""
        self.spans: dict[int, list[RowSpan]] = defaultdict(list)
        """For each episode, its rows in every file that has some."""
        for path in sorted(root.glob("data/*/*.parquet")):
            relative = path.relative_to(root).as_posix()
            try:
                self._scan(relative)
            except READ_ERRORS as error:
                self.faults[relative] = diagnose(root, relative, error)

    @property
    def schemas(self) -> dict[str, pa.Schema]:
        """The columns of each readable file."""
        return {path: file.schema for path, file in self._files.items()}

    def read(self, spans: Sequence[RowSpan], columns: Collection[str]) -> RowBatch:
        """Episodes of one file, with those of `columns` that it has."""
        path = spans[0].path
        file = self._files[path]
        groups = file.groups(min(span.start for span in spans), max(span.stop for span in spans))
        names = [name for name in file.schema.names if name in columns or name == "episode_index"]
        try:
            with pq.ParquetFile(self._root / path, metadata=self._footer(path)) as reader:
                table = reader.read_row_groups(groups, columns=names, use_threads=False)
            table = _rows_of(table, spans, int(file.group_starts[groups[0]])).combine_chunks()
        except READ_ERRORS as error:
            self.faults[path] = diagnose(self._root, path, error)
            raise UnreadableError(str(self.faults[path])) from error
        return RowBatch([span.episode for span in spans], np.cumsum([0, *(s.count for s in spans)]), table)

    def map(
        self, measure: Callable[[RowBatch], T], spans: Iterable[RowSpan], columns: Collection[str]
    ) -> Iterator[T]:
        """`measure` of batches of any episodes, in order. What cannot be read is left to `faults`."""

        def measured(part: list[RowSpan]) -> list[T]:
            try:
                batch = self.read(part, columns)
            except UnreadableError:
                return []
            return [measure(batch)]

        by_file = groupby(sorted(spans, key=lambda s: (s.path, s.start)), key=lambda s: s.path)
        parts = [part for path, in_file in by_file for part in _parts(self._files[path], in_file)]
        return chain.from_iterable(in_parallel(measured, parts))

    def _scan(self, relative: str) -> None:
        with pq.ParquetFile(self._root / relative, metadata=self._footer(relative)) as reader:
            metadata, schema = reader.metadata, reader.schema_arrow
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            blocks = _blocks_by_footer(reader, groups) or _blocks_by_reading(reader)
        self._files[relative] = _DataFile(
            schema,
            np.cumsum([0, *(group.num_rows for group in groups[:-1])]),
            sum(group.total_byte_size for group in groups) / max(metadata.num_rows, 1),
        )
        spans: dict[int, RowSpan] = {}
        stop = 0
        for episode, task, rows in blocks:
            start, stop = stop, stop + rows
            if earlier := spans.get(episode):
                start, rows, task = earlier.start, earlier.count + rows, earlier.task_index
            spans[episode] = RowSpan(episode, relative, start, stop, rows, task)
        for episode, span in sorted(spans.items()):
            self.spans[episode].append(span)


def _blocks_by_footer(reader: pq.ParquetFile, groups: list[pq.RowGroupMetaData]) -> list[_Block] | None:
    """LeRobot gives each episode a row group, whose statistics then say which it is. None for other files."""
    paths = [column.path for column in reader.schema]
    if not all(paths.count(name) == 1 for name in _FINDERS):
        return None
    places, blocks = [paths.index(name) for name in _FINDERS], []
    for group in groups:
        episode, task = (_only_value(group.column(place).statistics) for place in places)
        if episode is None or task is None:
            return None
        blocks.append((episode, task, group.num_rows))
    return [*blocks] if sum(rows for *_, rows in blocks) == reader.metadata.num_rows else None


def _only_value(statistics: pq.Statistics | None) -> int | None:
    if statistics is None or not statistics.has_min_max or statistics.null_count != 0:
        return None
    value = statistics.min_raw
    return value if type(value) is int and 0 <= value == statistics.max_raw else None


def _blocks_by_reading(reader: pq.ParquetFile) -> list[_Block]:
    table = reader.read([name for name in _FINDERS if name in reader.schema_arrow.names])
    episodes, tasks = (_whole_numbers(table, name) for name in _FINDERS)
    if episodes is None or len(episodes) != reader.metadata.num_rows:
        raise ValueError("it has no episode_index column of whole numbers")
    starts = np.flatnonzero(np.diff(episodes, prepend=-1))
    first_tasks = [None] * len(starts) if tasks is None else tasks[starts].tolist()
    lengths = np.diff(starts, append=len(episodes))
    return list(zip(episodes[starts].tolist(), first_tasks, lengths.tolist(), strict=True))


def _parts(file: _DataFile, spans: Iterable[RowSpan]) -> Iterator[list[RowSpan]]:
    """Cut near the size of a batch, but only between row groups, so that none is read twice."""
    group_starts = set(file.group_starts.tolist())
    part: list[RowSpan] = []
    for span in spans:
        full = part and (span.stop - part[0].start) * file.row_bytes > _BATCH_BYTES
        if full and (span.start in group_starts or file.groups(part[-1].stop - 1, span.start + 1)[1:]):
            yield part
            part = []
        part.append(span)
    yield part


def _rows_of(table: pa.Table, spans: Sequence[RowSpan], first_row: int) -> pa.Table:
    counts = [span.count for span in spans]
    packed = all(a.stop == b.start for a, b in pairwise(spans))
    if packed and spans[-1].stop - spans[0].start == sum(counts):
        rows = table.slice(spans[0].start - first_row, sum(counts))
    else:
        places = [np.arange(span.start, span.stop) - first_row for span in spans]
        episodes = _whole_numbers(table, "episode_index")
        own = [
            at if episodes is None else at[episodes[at] == s.episode]
            for at, s in zip(places, spans, strict=True)
        ]
        rows = table.take(np.concatenate(own))
    found = _whole_numbers(rows, "episode_index")
    if found is None or not np.array_equal(found, np.repeat([span.episode for span in spans], counts)):
        raise ValueError("its rows are not of the episodes that its footer names")
    return rows


def _whole_numbers(table: pa.Table, name: str) -> NDArray[np.int64] | None:
    matrix = _matrix(table[name]) if table.column_names.count(name) == 1 else None
    if matrix is None or matrix.shape[1] != 1:
        return None
    with np.errstate(invalid="ignore"):
        numbers = matrix[:, 0].astype(np.int64)
    return numbers if (numbers == matrix[:, 0]).all() and (numbers >= 0).all() else None


def _matrix(column: pa.ChunkedArray) -> NDArray[Any] | None:
    array = column.combine_chunks()
    while not (
        pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or array.type == pa.bool_()
    ):
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif isinstance(array, pa.FixedSizeListArray | pa.ListArray | pa.LargeListArray):
            if array.null_count or len(array.value_lengths().unique()) > 1:
                return None
            array = array.flatten()
        else:
            return None
    if array.null_count:
        array = array.cast(pa.float64(), safe=False)  # a missing number reads as NaN
    flat: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return flat.reshape(len(column), -1 if len(flat) else 1) if len(flat) >= len(column) else None
