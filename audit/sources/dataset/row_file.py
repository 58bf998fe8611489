"""One file of rows, in any storage format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

FINDERS = ("episode_index", "task_index")
CELLS_AT_ONCE = 32

# A guess for a cell whose size the schema does not give.
_IMAGE_BYTES, _OTHER_BYTES = 2**15, 64

Block = tuple[int, int | None, int]
"""Rows of one episode that lie together: the episode, their first task, and how many they are."""


class RowFile(ABC):
    """A table with a row for each frame, and a column `episode_index`. A subclass needs only `read`.

    A camera's column holds encoded images as bytes, or pixels as a fixed-size list of uint8.
    """

    def __init__(self, schema: pa.Schema, count: int) -> None:
        self.schema, self.count = schema, count

    @abstractmethod
    def read(self, start: int, stop: int, columns: list[str]) -> pa.Table:
        """These columns of the rows from `start` up to `stop`. Several threads may call it at once."""

    def blocks(self) -> list[Block]:
        """Where the episodes lie."""
        table = self.read(0, self.count, [name for name in FINDERS if name in self.schema.names])
        episodes, tasks = (whole_numbers(table, name) for name in FINDERS)
        if episodes is None or len(episodes) != self.count:
            raise ValueError("it has no episode_index column of whole numbers")
        starts = np.flatnonzero(np.diff(episodes, prepend=-1))
        first_tasks = [None] * len(starts) if tasks is None else tasks[starts].tolist()
        lengths = np.diff(starts, append=len(episodes))
        return list(zip(episodes[starts].tolist(), first_tasks, lengths.tolist(), strict=True))

    def cells(self, column: str, rows: Sequence[int]) -> Iterator[tuple[int, pa.Scalar]]:
        """Each of the rising `rows` with its cell, in bounded memory. It may add the rows between them."""
        for run in np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1):
            for part in (run[at : at + CELLS_AT_ONCE].tolist() for at in range(0, len(run), CELLS_AT_ONCE)):
                yield from zip(part, self.read(part[0], part[-1] + 1, [column])[column], strict=True)

    def row_bytes(self, columns: Collection[str]) -> float:
        """About how much memory these columns of one row take."""
        return sum(_cell_bytes(field.type) for field in self.schema if field.name in columns)

    def are_apart(self, row: int, later: int) -> bool:
        """Whether reading one of two rows leaves the other unread."""
        return True


def _cell_bytes(kind: pa.DataType) -> float:
    if pa.types.is_fixed_size_list(kind):
        return float(kind.list_size * _cell_bytes(kind.value_type))
    if pa.types.is_primitive(kind):
        return float(kind.bit_width / 8)
    return _IMAGE_BYTES if kind in (pa.binary(), pa.large_binary()) else _OTHER_BYTES


def as_column(values: NDArray[Any]) -> pa.Array:
    """A NumPy array whose first axis counts the rows, as a column. Further axes are flattened."""
    flat = pa.array(np.asarray(values, values.dtype.newbyteorder("=")).reshape(-1))
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, math.prod(values.shape[1:]))


def whole_numbers(table: pa.Table, name: str) -> NDArray[np.int64] | None:
    matrix = as_matrix(table[name]) if table.column_names.count(name) == 1 else None
    if matrix is None or matrix.shape[1] != 1:
        return None
    with np.errstate(invalid="ignore"):
        numbers = matrix[:, 0].astype(np.int64)
    return numbers if (numbers == matrix[:, 0]).all() and (numbers >= 0).all() else None


def as_matrix(column: pa.ChunkedArray) -> NDArray[Any] | None:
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
