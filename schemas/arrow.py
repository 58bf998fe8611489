"""Arrow schemas derived from the pydantic models, and conversion both ways.

A field that Arrow has no type for (a tagged union, free-form settings) is stored as JSON text.
"""

import json
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import pyarrow as pa
from pydantic_core import to_json

from dr_audit.schemas.base import FORMAT_VERSION, Model

VERSION_KEY = b"dr_audit.format_version"
ENCODED = ("parameter",)
"""Columns that may be dictionary-encoded in memory. On disk they are plain text."""

M = TypeVar("M", bound=Model)

_SCALARS = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    datetime: pa.timestamp("us", "UTC"),
}


@cache
def arrow_schema(model: type[Model]) -> pa.Schema:
    fields = [(name, pa.string() if kind is None else kind) for name, kind in _field_types(model).items()]
    return pa.schema(fields, metadata={VERSION_KEY: str(FORMAT_VERSION)})


@cache
def json_fields(model: type[Model]) -> tuple[str, ...]:
    return tuple(name for name, kind in _field_types(model).items() if kind is None)


def to_table(model: type[M], records: Iterable[M]) -> pa.Table:
    rows = [record.model_dump() for record in records]
    for name in json_fields(model):
        for row in rows:
            row[name] = None if row[name] is None else to_json(row[name]).decode()
    return pa.Table.from_pylist(rows, schema=arrow_schema(model))


def from_table(model: type[M], table: pa.Table) -> list[M]:
    """Validate rows into models. A null stands for the field's default."""
    encoded = json_fields(model)
    filled = [at for at, column in enumerate(table.columns) if column.null_count < len(table)]
    return [
        model.model_validate(
            {k: json.loads(v) if k in encoded else v for k, v in row.items() if v is not None}
        )
        for row in table.select(filled or range(table.num_columns)).to_pylist(maps_as_pydicts="strict")
    ]


def conform(model: type[Model], table: pa.Table) -> pa.Table:
    """Give a stored table exactly the model's columns. An optional column that it lacks is null."""
    schema = arrow_schema(model)
    present = set(table.column_names)
    for name in _required(model):
        if name not in present or table[name].null_count:
            raise ValueError(f"required values are missing from the column {name}")
    if table.schema == schema:
        return table.replace_schema_metadata(schema.metadata)
    columns = [
        _as_field(table[f.name], f) if f.name in present else pa.nulls(len(table), f.type) for f in schema
    ]
    return pa.Table.from_arrays(columns, schema.names, metadata=schema.metadata)


@cache
def _required(model: type[Model]) -> list[str]:
    return [name for name, field in model.model_fields.items() if field.is_required()]


def _as_field(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    encoded = field.name in ENCODED and column.type == pa.dictionary(pa.int32(), field.type)
    return column if encoded or column.type == field.type else column.cast(field.type)


def with_columns(table: pa.Table, **columns: pa.Array | pa.ChunkedArray) -> pa.Table:
    for name, column in columns.items():
        table = table.set_column(table.column_names.index(name), table.field(name), column)
    return table


@cache
def _field_types(model: type[Model]) -> dict[str, pa.DataType | None]:
    hints = get_type_hints(model, include_extras=True)
    return {name: _arrow_type(hints[name]) for name in model.model_fields}


def _arrow_type(annotation: Any) -> pa.DataType | None:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return pa.uint64() if "uint64" in arguments[1:] else _arrow_type(arguments[0])
    if origin is Literal:
        return pa.string()
    if origin in (Union, UnionType):
        members = [argument for argument in arguments if argument is not NoneType]
        return _arrow_type(members[0]) if len(members) == 1 else None
    if origin is list:
        item = _arrow_type(arguments[0])
        return None if item is None else pa.list_(item)
    if origin is dict:
        item = _arrow_type(arguments[1])
        return None if item is None else pa.map_(pa.string(), item)
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return None if json_fields(annotation) else pa.struct(_field_types(annotation))
    return _SCALARS.get(annotation)
