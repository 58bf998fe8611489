"""Reading Parquet in little memory. Most columns of a large run are empty, or hold one word throughout."""

import pyarrow as pa
import pyarrow.parquet as pq

_PIECE = 2**16
_FEW_ROWS = 10_000


def read_compactly(file: pq.ParquetFile) -> pa.Table:
    """What the footer shows to be one value in a large row group is not read, and is held only once."""
    if file.metadata.num_rows < _FEW_ROWS:
        table = file.read(use_threads=False)
        table.validate(full=True)
        return table
    leaves = [column.path for column in file.metadata.schema]
    schema, tables = file.schema_arrow, []
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        known = {
            name: _repeated(value, schema.field(name).type, group.num_rows)
            for place, name in enumerate(leaves)
            if name in schema.names and not pa.types.is_dictionary(schema.field(name).type)
            for value in _only_value(group.column(place).statistics, group.num_rows)
        }
        read = file.read_row_group(index, [name for name in schema.names if name not in known])
        read.validate(full=True)
        columns = [known[name] if name in known else read[name] for name in schema.names]
        tables.append(pa.Table.from_arrays(columns, schema=schema))
    return pa.concat_tables(tables)


def in_few_chunks(table: pa.Table) -> pa.Table:
    """Many small chunks are slow to work on; a few large ones are not worth a copy."""
    return table.combine_chunks() if len(table) < _FEW_ROWS * table.column(0).num_chunks else table


def _repeated(value: str | None, kind: pa.DataType, rows: int) -> pa.ChunkedArray:
    piece = pa.repeat(pa.scalar(value, kind), min(rows, _PIECE))
    return pa.chunked_array([piece[: rows - start] for start in range(0, rows, _PIECE)], kind)


def _only_value(statistics: pq.Statistics | None, rows: int) -> list[str | None]:
    if statistics is not None and statistics.null_count == rows:
        return [None]
    if statistics is None or statistics.null_count != 0 or not statistics.has_min_max:
        return []
    return [statistics.min] if isinstance(statistics.min, str) and statistics.min == statistics.max else []
