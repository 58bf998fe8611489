"""A table for SQL that is read anew, piece by piece, by each query."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.dataset as ds


class Streamed(ds.Dataset):  # type: ignore[misc]
    """DuckDB asks an Arrow dataset for its schema, and then for a scanner of each query's columns."""

    def __init__(self, schema: pa.Schema, read: Callable[[pa.Schema], Iterable[pa.Table]]) -> None:
        """`read` gives the pieces, with at least the columns that it is asked for."""
        self._schema, self._read = schema, read

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def scanner(self, columns: list[str] | None = None, filter: ds.Expression | None = None) -> "_Scanner":
        names = self._schema.names if columns is None else columns
        wanted = pa.schema([f for f in self._schema if f.name in names or self._is_in(filter, f.name)])
        pieces = (ds.dataset(piece).to_table(names, filter) for piece in self._read(wanted))
        return _Scanner(self._schema.empty_table().select(names).schema, pieces)

    def _is_in(self, condition: ds.Expression | None, column: str) -> bool:
        """An expression does not list its columns, but it cannot be applied without one of them."""
        if condition is None:
            return False
        try:
            ds.dataset(self._schema.empty_table().drop_columns(column)).scanner(filter=condition)
        except pa.ArrowInvalid:
            return True
        return False


@dataclass(frozen=True)
class _Scanner:
    """Arrow's own would read far ahead, on threads that outlive a query that stops early."""

    schema: pa.Schema
    pieces: Iterable[pa.Table]

    def to_reader(self) -> pa.RecordBatchReader:
        batches = (batch for piece in self.pieces for batch in piece.to_batches())
        return pa.RecordBatchReader.from_batches(self.schema, batches)
