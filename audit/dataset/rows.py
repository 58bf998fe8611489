"""The per-frame Parquet rows. Episodes are found by scanning, as LeRobot does, never by their pointers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dr_audit.audit.dataset.files import FileFault, diagnose
from dr_audit.audit.errors import UnreadableError

READ_ERRORS = (OSError, ValueError, pa.ArrowException)

_BATCH_BYTES = 32 * 2**20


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

    @cached_property
    def values(self) -> dict[str, NDArray[Any]]:
        """Each numeric column as a (rows, width) array. A column of uneven width is left out."""
        matrices = {
            name: _matrix(column)
            for name, column in zip(self.table.column_names, self.table.columns, strict=True)
        }
        return {name: matrix for name, matrix in matrices.items() if matrix is not None}

    def each_episode(self) -> Iterator[tuple[int, dict[str, NDArray[Any]]]]:
        for episode, start, stop in zip(self.episodes, self.offsets, self.offsets[1:], strict=False):
            yield episode, {name: matrix[start:stop] for name, matrix in self.values.items()}


@dataclass(frozen=True)
class _DataFile:
    metadata: pq.FileMetaData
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
            with pq.ParquetFile(self._root / path, metadata=file.metadata) as reader:
                table = reader.read_row_groups(groups, columns=names, use_threads=len(groups) > 1)
            table = _rows_of(table, spans, int(file.group_starts[groups[0]]))
        except READ_ERRORS as error:
            self.faults[path] = diagnose(self._root, path, error)
            raise UnreadableError(str(self.faults[path])) from error
        return RowBatch([span.episode for span in spans], np.cumsum([0, *(s.count for s in spans)]), table)

    def batches(self, spans: Iterable[RowSpan], columns: Collection[str]) -> Iterator[RowBatch]:
        """The same for any episodes, in bounded memory. What cannot be read is left to `faults`."""
        for path, in_file in groupby(sorted(spans, key=lambda s: (s.path, s.start)), key=lambda s: s.path):
            for part in _parts(self._files[path], in_file):
                try:
                    yield self.read(part, columns)
                except UnreadableError:
                    continue

    def _scan(self, relative: str) -> None:
        with pq.ParquetFile(self._root / relative) as reader:
            metadata, schema = reader.metadata, reader.schema_arrow
            table = reader.read([name for name in ("episode_index", "task_index") if name in schema.names])
        episodes = _whole_numbers(table, "episode_index")
        if episodes is None or len(episodes) != metadata.num_rows:
            raise ValueError("it has no episode_index column of whole numbers")
        tasks = _whole_numbers(table, "task_index")
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self._files[relative] = _DataFile(
            metadata,
            schema,
            np.cumsum([0, *(group.num_rows for group in groups[:-1])]),
            sum(group.total_byte_size for group in groups) / max(metadata.num_rows, 1),
        )
        indices, starts, counts = np.unique(episodes, return_index=True, return_counts=True)
        stops = len(episodes) - np.unique(episodes[::-1], return_index=True)[1]
        for episode, start, stop, rows in np.column_stack([indices, starts, stops, counts]).tolist():
            task = None if tasks is None else int(tasks[start])
            self.spans[episode].append(RowSpan(episode, relative, start, stop, rows, task))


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
    total = sum(span.count for span in spans)
    packed = all(a.stop == b.start for a, b in pairwise(spans))
    if packed and spans[-1].stop - spans[0].start == total:
        return table.slice(spans[0].start - first_row, total)
    episodes = _whole_numbers(table, "episode_index")
    if episodes is None:
        raise ValueError("it changed while it was being read")
    positions = [np.arange(span.start, span.stop) - first_row for span in spans]
    return table.take(
        np.concatenate([at[episodes[at] == s.episode] for at, s in zip(positions, spans, strict=True)])
    )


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
