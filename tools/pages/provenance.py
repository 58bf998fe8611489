"""The page on the provenance format, from its models."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import pyarrow as pa
from pydantic_core import to_json

from dr_audit.schemas.arrow import VERSION_KEY, arrow_schema, json_fields
from dr_audit.schemas.base import FORMAT_VERSION, Model
from dr_audit.schemas.distributions import Distribution
from dr_audit.schemas.fingerprint import INDEX_COLUMNS, SIGNATURE_GRID
from dr_audit.schemas.records import Attempt, Draw, Parameter, Run
from dr_audit.schemas.store import CLIPS_DIR, PROVENANCE_DIR, record_path
from pages.reading import NOTICE, attribute_docstrings, models_in, prose

_RECORDS: list[type[Model]] = [Run, Parameter, Attempt, Draw]
_DISTRIBUTIONS: tuple[type[Model], ...] = get_args(get_args(Distribution)[0])

_INTRODUCTION = f"""\
# The provenance format, version {FORMAT_VERSION}

{NOTICE}

Each run has a folder `{PROVENANCE_DIR.as_posix()}/<run_id>/` with one Parquet file for each of four records.
The clips and the trace of an attempt without an episode are in `{CLIPS_DIR}/<run_id>/<attempt_index>/`.
LeRobot's own files are not changed.

Each file's metadata holds the version under `{VERSION_KEY.decode()}`. Later releases add only optional
fields to a version, and open every file that an earlier one wrote. A missing column or a null stands for the
field's default, and an unknown column is ignored. An unknown version is refused.

## While a run records

`attempts.journal` and `draws.journal` stand in for the two Parquet files. They are Arrow IPC streams with the
same schemas, and their first batches may be compressed with Zstandard.
A later row replaces an earlier one of the same attempt (for a draw: attempt, parameter and
frame), and a last message that is cut short is ignored. Where both exist, the Parquet file counts.

The recorder holds an exclusive lock on `attempts.journal`. A `recording` run without that lock has crashed.
A folder whose name starts with a dot is not a run. While `.relinked/` exists, its entries outrank those of
the same name beside it, and a plain file in a run's place says that the run was set aside: see
[relink](../how-to/edit.md).

## Fingerprint and frame signature

The fingerprint is the first 32 hex digits of a SHA-256 over an episode's numeric and boolean features, other
than cameras and {", ".join(f"`{name}`" for name in sorted(INDEX_COLUMNS))}. In order of name, each adds
`<name>\\0<frames>\\0<values>\\0` and then its values as little-endian float32, row by row.

A frame signature is the mean 8-bit RGB of each cell of an {SIGNATURE_GRID} by {SIGNATURE_GRID} grid, for the
first, middle and last frame. Signatures are compared with a tolerance, since video is lossy.
"""


def markdown() -> str:
    lines = [_INTRODUCTION, "## Records\n"]
    for model in _RECORDS:
        lines += _section(model, f"{model.__name__} (`{record_path(Path(), model)}`)")
    lines.append("## Parts of records\n")
    for model in _parts():
        lines += _section(model, model.__name__)
    lines += ["## Distributions\n", "A distribution is a JSON object, told apart by its `kind`.\n"]
    lines += ["| `kind` | Fields | Meaning |", "|---|---|---|"]
    for model in _DISTRIBUTIONS:
        fields = ", ".join(f"`{name}`" for name in model.model_fields if name != "kind")
        lines.append(f"| `{model.model_fields['kind'].default}` | {fields} | {prose(model.__doc__)} |")
    return "\n".join(lines) + "\n"


def _parts() -> list[type[Model]]:
    """The models that records hold, at any depth, other than distributions."""
    held = (model for record in _RECORDS for model in models_in(record))
    return [model for model in dict.fromkeys(held) if model not in (*_RECORDS, *_DISTRIBUTIONS)]


def _section(model: type[Model], title: str) -> Iterator[str]:
    yield f"### {title}\n\n{prose(model.__doc__)}\n"
    yield "| Field | Type | Default | Meaning |\n|---|---|---|---|"
    meanings = attribute_docstrings(model)
    for name, field in model.model_fields.items():
        kind = "JSON" if name in json_fields(model) else _type_name(arrow_schema(model).field(name).type)
        if options := list(_options(field.annotation)):
            kind = ", ".join(f"`{option}`" for option in options)
        elif kind == "JSON" and (held := next(models_in(field.annotation), None)):
            kind += " with " + ("a distribution" if held in _DISTRIBUTIONS else held.__name__)
        default = "required" if field.is_required() else f"`{to_json(field.default).decode()}`"
        yield f"| `{name}` | {kind} | {default} | {prose(meanings.get(name))} |"
    yield ""


def _options(annotation: Any) -> Iterator[str]:
    for member in (annotation, *get_args(annotation)):
        if get_origin(member) is Literal:
            yield from get_args(member)


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"map of {_type_name(kind.item_type)}"
    if pa.types.is_list(kind):
        return f"list of {_type_name(kind.value_type)}"
    if pa.types.is_struct(kind):
        names = [field.name for field in kind]
        return next(part.__name__ for part in _parts() if list(part.model_fields) == names)
    return str(kind)
