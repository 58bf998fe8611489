"""Reading a table from CSV, TSV, JSON, JSON Lines or Parquet. Nested values become columns: `pose.0`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import first_line, some
from dr_audit.audit.sources.tables.delimited import read_delimited
from dr_audit.audit.sources.tables.table import Table

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq")

_VECTOR = r"^[\[(][-+\d\s.,eE\[\]()]*[\])]$"


def read_table(path: Path) -> Table:
    """Its format is known by its content, unless its name says JSON."""
    try:
        table = _read(path)
    except UnicodeDecodeError as error:
        raise UnreadableError("it is not UTF-8 text: in a spreadsheet, save it as CSV UTF-8") from error
    except RecursionError as error:
        raise UnreadableError("it is nested too deeply") from error
    except OSError as error:
        raise UnreadableError(error.strerror or first_line(error)) from error
    except (ValueError, pa.ArrowException) as error:
        raise UnreadableError(first_line(error)) from error
    if not len(table):
        raise UnreadableError("it has no rows")
    return table


def from_arrow(table: pa.Table, places: Sequence[str]) -> Table:
    cells = {
        name: texts
        for key, column in zip(table.column_names, table.columns, strict=True)
        for name, texts in _flattened(key, column.combine_chunks())
    }
    return Table(cells, places)


def _read(path: Path) -> Table:
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet:
        stored = pq.ParquetFile(path).read()
        stored = stored.drop_columns([name for name in stored.column_names if name.startswith("__index_")])
        return from_arrow(stored, _numbered("row", len(stored)))
    text = path.read_bytes().decode("utf-8-sig")
    if "\0" in text:
        raise UnreadableError("it is not UTF-8 text: in a spreadsheet, save it as CSV UTF-8")
    if "json" in path.suffix.lower() or re.match(r"\s*(\{|\[\s*[\[{\]])", text):
        return from_objects(*_objects(text))
    table = read_delimited(text)
    cells = {name: texts for key, column in table.cells.items() for name, texts in _unpacked(key, column)}
    return replace(table, cells=cells)


def _numbered(word: str, rows: int) -> list[str]:
    return [f"{word} {row + 1}" for row in range(rows)]


def _objects(text: str) -> tuple[list[Any], list[str]]:
    """The rows of JSON or JSON Lines, and their places."""
    try:
        rows = _rows_in(json.loads(text))
        return rows, _numbered("row", len(rows))
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise UnreadableError(f"it is not valid JSON ({error})") from error
    rows, places = [], []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line.strip():
            places.append(f"line {number}")
            try:
                rows.append(json.loads(line))
            except json.JSONDecodeError as error:
                raise UnreadableError(f"line {number} is not valid JSON ({error.msg})") from error
    return rows, places


def _rows_in(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    lists = {key: each for key, each in document.items() if isinstance(each, list) and each}
    if holders := [key for key, each in lists.items() if isinstance(each[0], dict)]:
        if holders[1:]:
            raise UnreadableError(f"it holds several lists of rows ({some(holders)}): keep one")
        return lists[holders[0]]
    if lists and len(lists) == len(document):
        if len(set(map(len, lists.values()))) > 1:
            raise UnreadableError("its columns are not all of one length")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if document and all(isinstance(each, dict) for each in document.values()):
        inner = dict.fromkeys(key for each in document.values() for key in each)
        if all(key.isdigit() for key in inner):  # as pandas writes by default
            return [{name: column.get(key) for name, column in document.items()} for key in inner]
        return [{"key": key} | row for key, row in document.items()]
    return [document]


def from_objects(rows: list[Any], places: list[str]) -> Table:
    columns: dict[str, list[str | None]] = {}

    def put(name: str, value: Any, row: int) -> None:
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                put(f"{name}.{key}", item, row)
        elif value is not None:
            if name not in columns:
                _require_few(len(columns))
                columns[name] = [None] * len(rows)
            columns[name][row] = str(value).strip() or None

    for row, fields in enumerate(rows):
        if not isinstance(fields, Mapping):
            raise UnreadableError(f"{places[row]} is not an object with a key for each column")
        for name, value in fields.items():
            put(str(name).strip(), value, row)
    return Table({name: pa.array(cells, pa.string()) for name, cells in columns.items()}, places)


def _flattened(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        yield from _flattened(name, column.storage)
    elif pa.types.is_struct(kind):
        for field, part in zip(kind, column.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", part)
    elif pa.types.is_map(kind):
        for key in column.keys.unique().to_pylist():
            yield from _flattened(f"{name}.{key}", pc.map_lookup(column, key, "first"))
    elif pa.types.is_nested(kind):
        lengths = pc.list_value_length(column)
        width = pc.max(lengths).as_py() or 0
        _require_few(width)
        for place in range(width):
            element = pc.list_element(pc.if_else(pc.greater(lengths, place), column, None), place)
            yield from _flattened(name if width == 1 else f"{name}.{place}", element)
    elif not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind)):
        if pa.types.is_floating(kind):
            with suppress(pa.ArrowInvalid):  # whole numbers are floats where some are missing
                whole = column.cast(pa.int64())
                if (pc.max(pc.abs(whole)).as_py() or 0) < 2**53:
                    column = whole
        texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
        yield name, pc.if_else(pc.equal(texts, ""), None, texts)


def _unpacked(name: str, cells: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A column of printed vectors, such as `[0.1, 0.2]` or NumPy's `[0.1 0.2]`, by element."""
    if pc.all(pc.match_substring_regex(cells, _VECTOR)).as_py():
        bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, r"[\[\](),]", " "))
        yield from _flattened(name, pc.utf8_split_whitespace(bare))
    else:
        yield name, cells


def _require_few(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise UnreadableError(f"it has more than the limit of {limits.COLUMNS:,} columns")
