"""Reading Parquet in little memory. Most columns of a large run are empty, or hold one word throughout."""

from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

_PIECE = 2**16
FEW_ROWS = 10_000


def read_compactly(file: pq.ParquetFile, group: int | None = None) -> pa.Table:
    """All of it, or one row group. What is one value throughout a large row group is held only once."""
    if group is None and file.metadata.num_rows < FEW_ROWS:
        table = file.read(use_threads=False)
        table.validate(full=True)
        return table
    groups = range(file.num_row_groups) if group is None else [group]
    return pa.concat_tables(_read_group(file, each, use_threads=group is None) for each in groups)


def in_few_chunks(table: pa.Table) -> pa.Table:
    """Many small chunks are slow to work on; a few large ones are not worth a copy."""
    return table.combine_chunks() if len(table) < FEW_ROWS * table.column(0).num_chunks else table


def _read_group(file: pq.ParquetFile, index: int, *, use_threads: bool) -> pa.Table:
    schema, group = file.schema_arrow, file.metadata.row_group(index)
    known = {
        name: _repeated(value, schema.field(name).type, group.num_rows)
        for place, name in enumerate(column.path for column in file.metadata.schema)
        if name in schema.names and not pa.types.is_dictionary(schema.field(name).type)
        for value in _only_value(group.column(place).statistics, group.num_rows)
    }
    read = file.read_row_group(index, [name for name in schema.names if name not in known], use_threads)
    read.validate(full=True)
    columns = [known[name] if name in known else _shared_if_empty(read[name]) for name in schema.names]
    return pa.Table.from_arrays(columns, schema=schema)


def _shared_if_empty(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The footer does not tell a list without items from a null."""
    is_list = pa.types.is_list(column.type) or pa.types.is_map(column.type)
    if (
        not is_list
        or any(len(chunk.values) for chunk in column.chunks)
        or 0 < column.null_count < len(column)
    ):
        return column
    return _repeated(None if column.null_count else (), column.type, len(column))


def _repeated(value: str | tuple[()] | None, kind: pa.DataType, rows: int) -> pa.ChunkedArray:
    piece = _piece(value, kind, min(rows, _PIECE))
    return pa.chunked_array([piece[: rows - start] for start in range(0, rows, _PIECE)], kind)


@lru_cache(32)
def _piece(value: str | tuple[()] | None, kind: pa.DataType, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, kind), rows)


def _only_value(statistics: pq.Statistics | None, rows: int) -> list[str | None]:
    if statistics is not None and statistics.null_count == rows:
        return [None]
    if statistics is None or statistics.null_count != 0 or not statistics.has_min_max:
        return []
    return [statistics.min] if isinstance(statistics.min, str) and statistics.min == statistics.max else []
