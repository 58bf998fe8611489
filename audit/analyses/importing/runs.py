"""A source's records as a stored run."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Mask
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.source_records import Column, Declaration, SourceRecords, as_arrow
from dr_audit.schemas import Attempt, Draw, Parameter, Run
from dr_audit.schemas.arrow import arrow_schema, conform, with_columns
from dr_audit.schemas.records import Import, Outcome, SeedScope, Tie
from dr_audit.schemas.store import RunRecords

_UNNAMED = "import"


@dataclass(frozen=True)
class LinkedRun:
    records: RunRecords
    episodes: pa.Array
    """For each attempt, its episode in the dataset as it is now, or null."""

    @property
    def origin(self) -> Import:
        assert self.records.run.imported, "only imported runs are changed"
        return self.records.run.imported

    @property
    def episode_set(self) -> set[int]:
        return set(self.episodes.drop_null().to_pylist())


def as_run(
    records: SourceRecords,
    origin: Import,
    dataset: Dataset | None,
    ties: Mapping[int, tuple[int, Tie]],
    doubtful: Collection[int] = (),
) -> LinkedRun:
    """`ties` and `doubtful` are by row. The run has no id of its own yet: see `named`."""
    given, rows = records.attempts, len(records)
    tied = [ties.get(row, (None, None)) for row in range(rows)]
    episodes = pa.array([episode for episode, _ in tied], pa.int64())
    fingerprints, found = (dataset.fingerprints, dataset.episodes) if dataset and ties else ({}, {})
    lengths = pa.array([None if e is None else found[e].length for e, _ in tied], pa.int64())
    attempts = {name: given[name] for name in ("failure_reason", "seed", "env_index", "task")} | {
        "run_id": pa.repeat(_UNNAMED, rows),
        "attempt_index": np.arange(rows),
        "source_name": given["name"],
        "outcome": _one_of(given["outcome"].fill_null("unknown"), get_args(Outcome)),
        "seed_scope": _one_of(given["seed_scope"].fill_null("attempt"), get_args(SeedScope)),
        "groups": _groups(records),
        "metrics": _metrics(records),
        "frame_count": pc.coalesce(lengths, given["frame_count"]),
        "episode_index": episodes,
        "fingerprint": [None if episode is None else fingerprints[episode] for episode, _ in tied],
        "tied_by": [by for _, by in tied],
        # A doubtful record claims an episode without naming one, and so opens as unmatched.
        "episode_status": ["saved" if r in ties or r in doubtful else "never_saved" for r in range(rows)],
    }
    columns = flat_columns(records.draws)
    parameters = [
        Parameter(run_id=_UNNAMED, name=name, **dict(records.declarations.get(declared or "", Declaration())))
        for name in columns
        for declared in [nearest_name(name, records.declarations)]
    ]
    run = Run(
        run_id=_UNNAMED,
        status="complete",
        collector=records.collector,
        settings=dict(records.settings),
        fps=records.fps,
        imported=origin,
    )
    stored = RunRecords(run, parameters, conform(Attempt, pa.table(attempts)), _draws(columns, rows))
    return LinkedRun(stored, episodes)


def named(run: LinkedRun) -> LinkedRun:
    """With an id made from its content, so that one import gives the same files anywhere."""
    records = _with_id(run.records, _UNNAMED)
    digest = hashlib.sha256("".join(m.model_dump_json() for m in (records.run, *records.parameters)).encode())
    for table in (records.attempts, records.draws):
        pq.write_table(table, sink := pa.BufferOutputStream(), compression="none", store_schema=False)
        digest.update(sink.getvalue())
    stem = re.sub(r"[^A-Za-z0-9]+", "-", run.origin.source.rsplit(".", 1)[0])[:40].strip("-")
    return replace(
        run, records=_with_id(records, "-".join(filter(None, [_UNNAMED, stem, digest.hexdigest()[:8]])))
    )


def same_content(first: RunRecords, second: RunRecords) -> bool:
    return len(first.draws) == len(second.draws) and _with_id(first, _UNNAMED) == _with_id(second, _UNNAMED)


def flat_columns(columns: Mapping[str, Column]) -> dict[str, pa.Array]:
    """Floats or text, with a column for each element of a vector. NaN says nothing, as null does."""
    flat: dict[str, Column] = {}
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and column.ndim > 1:
            flat |= {f"{name}.{at}": each for at, each in enumerate(column.reshape(len(column), -1).T)}
        else:
            flat[name] = column
    return {name: _floats_or_text(as_arrow(column)) for name, column in flat.items()}


def nearest_name(name: str, known: Collection[str]) -> str | None:
    """The name itself, or else its longest start: `cube` for `cube.x`."""
    while name and name not in known:
        name = name.rpartition(".")[0]
    return name or None


def _floats_or_text(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return column.cast(pa.string())
    floats = column.cast(pa.float64(), safe=False)
    return pc.if_else(pc.is_nan(floats), None, floats)


def _one_of(column: pa.ChunkedArray, words: tuple[str, ...]) -> pa.ChunkedArray:
    for word in set(column.unique().to_pylist()) - set(words):
        raise ValueError(f"{word!r} is not one of {', '.join(words)}")
    return column


def _draws(columns: Mapping[str, pa.Array], rows: int) -> pa.Table:
    """In the order of the attempts."""
    if not columns:
        return arrow_schema(Draw).empty_table()
    offsets, order = _by_row(np.array([np.asarray(column.is_valid()) for column in columns.values()]))
    parts = {
        name: pa.concat_arrays([c if c.type == kind else pa.nulls(rows, kind) for c in columns.values()])
        for name, kind in (("value", pa.float64()), ("label", pa.string()))
    }
    draws = {name: column.take(order) for name, column in parts.items()} | {
        "run_id": pa.repeat(_UNNAMED, len(order)),
        "attempt_index": np.repeat(np.arange(rows), np.diff(offsets)),
        "parameter": pa.array(columns, pa.string()).take(order // rows),
    }
    return conform(Draw, pa.table(draws))


def _groups(records: SourceRecords) -> pa.Array:
    kind, rows = arrow_schema(Attempt).field("groups").type, len(records)
    members, known = [], []
    for name, grouping in records.groups.items():
        fields = [
            pa.nulls(rows, field.type) if column is None else as_arrow(column, field.type)
            for field in list(kind.value_type)[1:]
            for column in [getattr(grouping, field.name)]
        ]
        members.append(pa.StructArray.from_arrays([pa.repeat(name, rows), *fields], type=kind.value_type))
        known.append(np.any([np.asarray(each.is_valid()) for each in fields], axis=0))
    if not members:
        return pa.nulls(rows, kind)
    offsets, order = _by_row(np.array(known))
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(members).take(order), kind)


def _metrics(records: SourceRecords) -> pa.Array:
    columns, rows = flat_columns(records.metrics), len(records)
    if not columns:
        return pa.nulls(rows, arrow_schema(Attempt).field("metrics").type)
    offsets, order = _by_row(np.array([np.asarray(column.is_valid()) for column in columns.values()]))
    values = pa.concat_arrays(list(columns.values())).take(order)
    return pa.MapArray.from_arrays(offsets, pa.array(columns, pa.string()).take(order // rows), values)


def _by_row(known: Mask) -> tuple[list[int], NDArray[np.intp]]:
    """For columns that are laid end to end: where each row's known cells start, and those cells by row."""
    rows, columns = np.nonzero(known.T)
    return [0, *np.cumsum(known.sum(axis=0)).tolist()], columns * known.shape[1] + rows


def _with_id(records: RunRecords, run_id: str) -> RunRecords:
    attempts, draws = (
        with_columns(table.cast(arrow_schema(model)), run_id=pa.repeat(run_id, len(table)))
        for model, table in ((Attempt, records.attempts), (Draw, records.draws))
    )
    parameters = [parameter.model_copy(update={"run_id": run_id}) for parameter in records.parameters]
    return RunRecords(records.run.model_copy(update={"run_id": run_id}), parameters, attempts, draws)
