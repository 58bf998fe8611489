"""The result of a query, as a table, JSON or CSV."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from dr_audit.audit.foundation.text import count, printable
from dr_audit.audit.reports.console import emit, grid, plain

TEXT_ROWS = 1000


def write_rows(batches: Iterator[pa.RecordBatch], output_format: str) -> None:
    """The first batch gives the columns, and may be empty."""
    first = next(batches)
    names = _distinct(first.schema.names)
    rows = (
        row for batch in chain([first], batches) for row in zip(*map(_values, batch.columns), strict=True)
    )
    # A query that fails at once must fail before anything is printed.
    rows_again = chain(list(islice(rows, 1)), rows)
    if output_format == "json":
        _write_json(names, rows_again)
    elif output_format == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(csv_row, chain([names], rows_again)))
    else:
        numeric = [
            pa.types.is_integer(t) or pa.types.is_floating(t) or pa.types.is_decimal(t)
            for t in first.schema.types
        ]
        _write_table(names, rows_again, [position for position, is_number in enumerate(numeric) if is_number])


def csv_row(values: Iterable[Any]) -> list[Any]:
    """Cells that a spreadsheet will not run as formulas, nor a terminal as escapes."""
    cells = (json.dumps(value) if isinstance(value, list | dict) else value for value in values)
    return [
        "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)
        if isinstance(cell, str)
        else cell
        for cell in cells
    ]


def _write_json(names: list[str], rows: Iterable[Iterable[Any]]) -> None:
    sys.stdout.write("[")
    for position, row in enumerate(rows):
        record = json.dumps(_finite(dict(zip(names, row, strict=True))))
        sys.stdout.write(f"{',' if position else ''}\n  {record}")
    sys.stdout.write("\n]\n")


def _write_table(names: list[str], rows: Iterator[Iterable[Any]], right: list[int]) -> None:
    shown = [list(map(_cell, row)) for row in islice(rows, TEXT_ROWS)]
    cut = next(rows, None) is not None
    footer = (
        f"the first {TEXT_ROWS:,} rows; --format csv or json gives all" if cut else count(len(shown), "row")
    )
    emit(grid(shown, header=names, right=right), plain(f"({footer})", "dim"))


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_cell, value))}]"
    return "NULL" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _values(column: pa.Array) -> list[Any]:
    values = column.to_pylist(maps_as_pydicts="lossy")
    native = (
        pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
        or pa.types.is_string(column.type)
    )
    return list(values if native else map(_jsonable, values))


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_jsonable(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, pa.MonthDayNano):
        return f"P{value.months}M{value.days}DT{value.nanoseconds / 1e9:g}S"
    if isinstance(value, bytes):
        return value.hex()
    return value if value is None or isinstance(value, int | float | str) else str(value)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _distinct(names: list[str]) -> list[str]:
    """A join can give two columns one name, and a JSON object would keep only the last."""
    distinct: list[str] = []
    for name in names:
        distinct.append(f"{name}_{len(distinct)}" if name in distinct else name)
    return distinct
