"""What a dataset keeps in its own columns: those of its episode list, and those that no frame changes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset import Dataset, RowBatch
from dr_audit.audit.sources.dataset.storage import format_of
from dr_audit.audit.sources.importing.kind import ImportKind, ImportRequest
from dr_audit.audit.sources.source_records import SourceRecords
from dr_audit.audit.sources.tables import (
    USUAL_NAMES,
    Table,
    find_roles,
    from_arrow,
    from_objects,
    table_records,
)
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

_LISTED = ("episode_index", "tasks", "task_index", "length", "dataset_from_index", "dataset_to_index")
_LISTED_UNDER = ("data/", "videos/", "meta/episodes/", "stats")
# What the policy does, and what comes of it, was not drawn.
_NOT_DRAWN = ("action", "state.", "next.", "annotation.")
_STATE = ("observation.state", "state")
_RESULTS = ("reward", "done", "terminated", "truncated", "discount", "is_first", "is_last", "is_terminal")
_SUCCESS = ("success", "is_success", "next.success", "next.is_success")
# The dataset says itself which episode a row is, and how long.
_ROLES = {role: names for role, names in USUAL_NAMES.items() if role not in ("episode_index", "frame_count")}
_GLANCE = 3
_EXACT_IN_FLOAT32 = 2**24


class ColumnsKind(ImportKind):
    name = "columns"
    takes_roles = True
    is_general = describes_episodes = True

    def recognizes(self, source: Path) -> bool:
        return source.is_dir() and format_of(source) is not None

    def seems_to_describe(self, source: Path, dataset: Dataset) -> bool:
        return source == dataset.root and bool(_table(dataset, islice(dataset.episodes, _GLANCE)).cells)

    def read(self, request: ImportRequest) -> Iterator[SourceRecords]:
        assert request.dataset
        episodes = list(request.dataset.fingerprints)
        table = _table(request.dataset, episodes, request.progress)
        if not table.cells:
            pixels = ". To infer appearance groups from its frames, add --as pixels" * bool(
                request.dataset.cameras
            )
            raise UnreadableError(f"it has no extra column that is constant in each episode{pixels}")
        numbered = replace(table, cells={**table.cells, "episode_index": pa.array(map(str, episodes))})
        roles = find_roles(table, request.roles, _ROLES) | {"episode_index": "episode_index"}
        for column in filter(None, map(roles.get, ("seed", "appearance_seed"))):
            if (feature := request.dataset.info.features.get(column)) and feature.dtype == "float32":
                too_long = pc.greater_equal(
                    table.numbers_or_names(column).cast(pa.float64()), _EXACT_IN_FLOAT32
                )
                if pc.any(too_long).as_py():
                    table.refuse(
                        column, too_long, "has lost digits as a float32: import without it, by --map ROLE="
                    )
        yield table_records(numbered, roles, self.name)


def _table(dataset: Dataset, wanted: Iterable[int], progress: Progress = unreported) -> Table:
    episodes = list(wanted)
    places = [f"episode {episode}" for episode in episodes]
    entries = {entry["episode_index"]: entry for entry in dataset.listing.entries}
    extra = [
        {k: v for k, v in entries.get(e, {}).items() if k not in _LISTED and not k.startswith(_LISTED_UNDER)}
        for e in episodes
    ]
    constants = from_arrow(_constants(dataset, episodes, progress), places)
    return Table({**constants.cells, **from_objects(extra, places).cells}, places)


def _constants(dataset: Dataset, episodes: list[int], progress: Progress) -> pa.Table:
    """A row for each episode, and a column for each element of a feature that changes in none."""
    names = [
        name
        for name in dataset.value_columns
        if name in _SUCCESS
        or not (name in INDEX_COLUMNS or name in _RESULTS + _STATE or name.startswith(_NOT_DRAWN))
    ]
    parts: list[pa.Table] = []
    for part in dataset.map(lambda batch: _steady(dataset, batch), names, episodes):
        parts.append(part)
        progress("Reading columns", sum(map(len, parts)), len(episodes))
    if not parts:
        return pa.table({})
    steady = [name for name in parts[0].column_names if all(name in part.column_names for part in parts)]
    table = pa.concat_tables([part.select(steady) for part in parts], promote_options="permissive")
    table = table.take(pc.index_in(pa.array(episodes, pa.int64()), table["episode_index"].combine_chunks()))
    # An observation that is the same everywhere is padding, and some writers never fill in success.
    idle = [
        name
        for name in steady
        if (name.startswith("observation") and len(table[name].unique()) < 2)
        or (name.startswith("next.") and not pc.any(table[name]).as_py())
    ]
    return table.drop_columns(["episode_index", *idle])


def _steady(dataset: Dataset, batch: RowBatch) -> pa.Table:
    starts = batch.offsets[:-1]
    firsts = np.repeat(starts, np.diff(batch.offsets))
    columns = {"episode_index": pa.array(batch.episodes, pa.int64())}
    for name in batch.table.column_names:
        column, matrix = batch.table[name], batch.values.get(name)
        if name in INDEX_COLUMNS:
            continue
        if matrix is None:
            is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
            if is_text and column.equals(column.take(firsts)):
                columns[name] = column.take(starts)
        elif name in _SUCCESS:
            columns[name] = pa.array(np.logical_or.reduceat((matrix > 0).any(axis=1), starts))
        elif matrix.shape[1] <= limits.ARRAY_ELEMENTS:
            same = (matrix == matrix[firsts]) | ((matrix != matrix) & (matrix[firsts] != matrix[firsts]))
            elements = _element_names(dataset, name, matrix.shape[1])
            columns |= {elements[at]: pa.array(matrix[starts, at]) for at in np.flatnonzero(same.all(axis=0))}
    return pa.table(columns)


def _element_names(dataset: Dataset, name: str, width: int) -> list[str]:
    feature = dataset.info.features.get(name)
    given = (feature and feature.element_names) or []
    if width == 1:
        return [name]
    return [f"{name}.{element}" for element in (given if len(set(given)) == width else range(width))]
