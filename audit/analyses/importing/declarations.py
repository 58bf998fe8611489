"""`--declare`: a TOML file with a table for each parameter, or for the start of several names."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from pydantic import ValidationError

from dr_audit.audit.analyses.importing.runs import flat_columns, nearest_name
from dr_audit.audit.analyses.importing.sources import Source, reading
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.jsonfile import first_complaint
from dr_audit.audit.foundation.text import first_line, suggestion
from dr_audit.audit.sources.source_records import Declaration


class _Declared(Declaration):
    use: Literal["draw", "metric", "ignore"] = "draw"


def with_declarations(sources: Sequence[Source], path: Path) -> list[Source]:
    try:
        declared = dict(_declarations(tomllib.loads(path.read_text("utf-8-sig"))))
    except (OSError, ValueError, RecursionError) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise AuditError(f"cannot read {path}: {reason}") from error
    columns = []
    for source in sources:
        with reading(source.path):
            columns.append(flat_columns(source.records.draws))
    names = {name for own in columns for name in own}
    for unused in declared:
        if not any(nearest_name(name, [unused]) for name in names):
            raise AuditError(f"{path} declares {unused}, which no source draws{suggestion(unused, names)}")
    return [_declaring(source, own, declared, path) for source, own in zip(sources, columns, strict=True)]


def _declarations(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, _Declared]]:
    """TOML makes `[cube.x]` a table within a table."""
    for key, table in tables.items():
        if not isinstance(table, dict):
            raise ValueError(f"{key} must be a table, such as [{key}] with a category and a distribution")
        inner = {k: each for k, each in table.items() if isinstance(each, dict) and k != "distribution"}
        if own := {k: each for k, each in table.items() if k not in inner}:
            try:
                yield prefix + key, _Declared.model_validate(own)
            except ValidationError as error:
                raise ValueError(f"{prefix}{key}.{first_complaint(error)}") from error
        yield from _declarations(inner, f"{prefix}{key}.")


def _declaring(
    source: Source, columns: Mapping[str, pa.Array], declared: Mapping[str, _Declared], path: Path
) -> Source:
    records = source.records
    draws, metrics, declarations = {}, dict(records.metrics), {}
    for name, column in columns.items():
        ours = records.declarations.get(nearest_name(name, records.declarations) or "", Declaration())
        starts = sorted((start for start in declared if nearest_name(name, [start])), key=len)
        stated = {
            key: value
            for start in starts
            for key, value in declared[start]
            if key in declared[start].model_fields_set
        }
        theirs = _Declared(**stated)
        is_text = column.type == pa.string()
        if is_text and (theirs.use == "metric" or (theirs.distribution and theirs.distribution.bounds())):
            raise AuditError(f"{path} declares {name} as a number, but {source.path} has names in it")
        if theirs.use == "metric":
            metrics[name] = column
        elif theirs.use == "draw":
            stated.pop("use", None)
            draws[name], declarations[name] = column, ours.model_copy(update=stated)
    return replace(source, records=replace(records, draws=draws, metrics=metrics, declarations=declarations))
