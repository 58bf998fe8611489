"""LeRobot's usual storage: rows in Parquet files, and cameras in MP4 files or in the rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.audit.sources.dataset.files import FileFault, file_fault
from dr_audit.audit.sources.dataset.info import PARQUET, Info, declared_storage, read_info
from dr_audit.audit.sources.dataset.row_file import CELLS_AT_ONCE, FINDERS, Block, RowFile
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.dataset.storage import Storage

_KEPT_FOOTERS = 6
_SMALL_FILE_BYTES = 2**18
_HELD_BYTES = 2**27


class LeRobotParquet(Storage):
    name = "LeRobot"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        # A footer is slow to parse, and takes 8 KB of memory for each episode.
        self._footer = lru_cache(_KEPT_FOOTERS)(pq.read_metadata)
        self._room = _HELD_BYTES

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return declared_storage(path) == PARQUET

    def read_info(self) -> Info:
        return read_info(self.root)

    def row_files(self) -> list[str]:
        return [path.relative_to(self.root).as_posix() for path in sorted(self.root.glob("data/*/*.parquet"))]

    def row_holders(self) -> list[str]:
        return ["data", "images"]

    def open_rows(self, path: str) -> RowFile:
        rows = _ParquetRows(self.root / path, self._footer, may_hold=self._room > 0)
        self._room -= 0 if rows.held is None else rows.held.get_total_buffer_size()
        return rows

    def fault(self, path: str) -> FileFault | None:
        return file_fault(self.root, path)  # here a folder is no stand-in for a file


class _ParquetRows(RowFile):
    def __init__(self, path: Path, footer: Callable[[Path], pq.FileMetaData], *, may_hold: bool) -> None:
        self._path, self._footer = path, footer
        self.held: pa.Table | None = None
        """A file of one short episode costs more to open again than to keep."""
        # A small file's footer is not worth a reading of its own.
        is_small = path.stat().st_size < _SMALL_FILE_BYTES
        with pq.ParquetFile(path) if is_small else self._open() as reader:
            metadata = reader.metadata
            super().__init__(reader.schema_arrow, metadata.num_rows)
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            self._blocks = _blocks_by_footer(reader, groups)
            self._row_bytes: float = sum(group.total_byte_size for group in groups) / max(self.count, 1)
            if may_hold and self._is_one_short_episode():
                with suppress(*READ_ERRORS):  # reported when its rows are asked for
                    self.held = reader.read(use_threads=False)
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])[:-1]

    def _is_one_short_episode(self) -> bool:
        names = self.schema.names
        if len(self._blocks or ()) != 1 or len(set(names)) < len(names):
            return False
        size = self.count * max(self._row_bytes, super().row_bytes(names))
        return size < _SMALL_FILE_BYTES and not any(map(pa.types.is_struct, self.schema.types))

    def read(self, start: int, stop: int, columns: list[str]) -> pa.Table:
        if self.held is not None:
            return self.held.select(columns).slice(start, stop - start)
        with self._open() as reader:
            if stop - start == self.count:
                return reader.read(columns, use_threads=False)
            groups = range(self._group_of(start), self._group_of(stop - 1) + 1)
            table = reader.read_row_groups(groups, columns=columns, use_threads=False)
        return table.slice(start - self._group_starts[groups[0]], stop - start)

    def blocks(self) -> list[Block]:
        return self._blocks or super().blocks()

    def cells(self, column: str, rows: Sequence[int]) -> Iterator[tuple[int, pa.Scalar]]:
        groups = range(self._group_of(rows[0]), len(self._group_starts))
        with self._open(buffer_size=2**20) as reader:
            batches = reader.iter_batches(CELLS_AT_ONCE, groups, [column], use_threads=False)
            cells = (cell for batch in batches for cell in batch.column(0))
            yield from enumerate(cells, int(self._group_starts[groups[0]]))

    def row_bytes(self, columns: Collection[str]) -> float:
        return self._row_bytes

    def are_apart(self, row: int, later: int) -> bool:
        return self._group_of(row) != self._group_of(later)

    def _group_of(self, row: int) -> int:
        return int(self._group_starts.searchsorted(row, side="right")) - 1

    def _open(self, **options: int) -> pq.ParquetFile:
        return pq.ParquetFile(self._path, metadata=self._footer(self._path), pre_buffer=False, **options)


def _blocks_by_footer(reader: pq.ParquetFile, groups: list[pq.RowGroupMetaData]) -> list[Block] | None:
    """LeRobot gives each episode a row group, whose statistics then say which it is. None for other files."""
    paths = [column.path for column in reader.schema]
    if not all(paths.count(name) == 1 for name in FINDERS):
        return None
    places, blocks = [paths.index(name) for name in FINDERS], []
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
