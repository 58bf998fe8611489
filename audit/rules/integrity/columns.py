"""The columns of the data files, against the features that `meta/info.json` declares."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Severity
from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, Finding, Notes, Results, noted, row_measure, rule, subjects
from dr_audit.audit.rules.integrity.common import first_hits
from dr_audit.audit.sources.dataset import Feature, RowBatch
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

Complaint = tuple[Severity, str]
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def _by_schema(audit: Audit, judge: Callable[[pa.Schema], Iterable[Complaint]]) -> Results:
    """One finding for all that `judge` has against the data files."""
    dataset = audit.dataset
    files: dict[Complaint, set[str]] = defaultdict(set)
    latest, complaints = None, []
    for path, schema in dataset.rows.schemas.items():
        if latest is None or not schema.equals(latest):
            latest, complaints = schema, list(judge(schema))
        for complaint in complaints:
            files[complaint].add(path)
    if files:
        (severity, first), *others = sorted(files)
        paths = set().union(*files.values())
        places = files[severity, first]
        yield Finding(
            severity=severity,
            message=f"{first}, in {min(places) if len(places) == 1 else count(len(places), 'data file')}",
            episodes=[e.index for e in dataset.episodes.values() if e.rows and e.rows.path in paths],
            files=sorted(paths),
            evidence=[text for _, text in others[:EVIDENCE_LINES]],
        )


@rule("integrity", about=(subjects.ROWS, subjects.LEROBOT))
def column_missing(audit: Audit) -> Results:
    """A data file lacks a declared feature, or one of LeRobot's own index columns.

    LeRobot cannot load the file. Without an undeclared `frame_index` it can, but its edit tools and
    other readers cannot.

    Remedy: write a copy whose data files have the column, or remove the feature from `meta/info.json`.
    """
    features = audit.dataset.info.features
    stored = {name for name, feature in features.items() if feature.dtype not in ("video", "audio")}

    def judge(schema: pa.Schema) -> Iterator[Complaint]:
        for name in (stored | INDEX_COLUMNS).difference(schema.names):
            harmless = name == "frame_index" and name not in features
            yield "warning" if harmless else "error", f"there is no column {name}"

    return _by_schema(audit, judge)


@rule("integrity", about=(subjects.ROWS, subjects.LEROBOT), caused_by=("column-missing",))
def column_undeclared(audit: Audit) -> Results:
    """A data file has a column that `meta/info.json` does not declare, or has one twice.

    LeRobot refuses to load such a file in v3.0. In v2 it loads the column, but no policy sees it.

    Remedy: declare the feature, or drop the column in a copy of the dataset.
    """
    info = audit.dataset.info

    def judge(schema: pa.Schema) -> Iterator[Complaint]:
        for name in set(schema.names):
            if schema.names.count(name) > 1:
                yield "error", f"the column {name} is there twice"
            elif name not in info.features:
                yield "error" if info.is_v3 else "warning", f"the column {name} is not declared"

    return _by_schema(audit, judge)


@rule("integrity", about=(subjects.ROWS, subjects.LEROBOT))
def column_type(audit: Audit) -> Results:
    """A column is stored as another type than its feature declares.

    Numbers of another precision are cast when loaded, which is a warning. Text for numbers, or fractions
    for whole numbers, fail or lose their values.

    Remedy: correct the feature's `dtype` in `meta/info.json`, or write a copy whose data files match it.
    """
    features = audit.dataset.info.features

    def judge(schema: pa.Schema) -> Iterator[Complaint]:
        for field in schema:
            feature, stored = features.get(field.name), _element(field.type)
            if feature and feature.dtype == "image" and not pa.types.is_struct(stored):
                yield "error", f"{field.name} is declared as an image but stored as {stored}"
            elif feature and (declared := _number_type(feature)) and stored != declared:
                same_kind = any(kind(stored) and kind(declared) for kind in _KINDS)
                found = np.dtype(stored.to_pandas_dtype()).name if pa.types.is_floating(stored) else stored
                message = f"{field.name} is declared as {feature.dtype} but stored as {found}"
                yield "warning" if same_kind else "error", message

    return _by_schema(audit, judge)


_KINDS = (pa.types.is_floating, pa.types.is_integer)


def _element(kind: pa.DataType) -> pa.DataType:
    while isinstance(kind, (pa.BaseExtensionType, *_LISTS)):
        kind = kind.value_type if isinstance(kind, _LISTS) else kind.storage_type
    return kind


def _number_type(feature: Feature) -> pa.DataType | None:
    try:
        declared = pa.type_for_alias(feature.dtype)
    except ValueError:
        return None
    return declared if declared == pa.bool_() or any(kind(declared) for kind in _KINDS) else None


@row_measure
def _wrong_widths(audit: Audit, batch: RowBatch) -> Notes:
    notes: Notes = {}
    for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
        feature = audit.dataset.info.features.get(name)
        if not feature or not _number_type(feature) or not all(size > 0 for size in feature.shape):
            continue
        due, declared = math.prod(feature.shape), f"declared as {feature.shape}"
        if name in batch.values:
            if (width := batch.values[name].shape[1]) != due:
                notes |= dict.fromkeys(batch.episodes, f"{name} has {count(width, 'value')}, {declared}")
        elif (
            isinstance(column.type, _LISTS) and feature.shape and pa.types.is_primitive(_element(column.type))
        ):
            widths = pc.list_value_length(column).fill_null(0).to_numpy()
            for episode, frame, row in first_hits(batch, widths != feature.shape[0]):
                notes[episode] = f"{name} has {count(widths[row], 'value')} at frame {frame}, {declared}"
    return notes


@rule("integrity", about=subjects.ROWS)
def column_shape(audit: Audit) -> Results:
    """A row has more or fewer values than its feature's shape, or none at all.

    LeRobot cannot load it, or cannot stack it into a batch, and a policy is built for the declared shape.

    Remedy: correct the feature's `shape` in `meta/info.json`, or write a copy whose data files match it.
    """
    notes = {episode: note for part in audit.measured(_wrong_widths) for episode, note in part.items()}
    return noted(notes, "values of {episodes} do not have their declared shape")
