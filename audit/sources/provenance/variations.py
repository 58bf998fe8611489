"""The draws that stable-worldmodel repeats on every step of an episode, in columns named `variation.*`."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.provenance.source import ProvenanceSource, run_records
from dr_audit.audit.sources.storage.world_model import VARIATION, WorldModelStorage
from dr_audit.schemas import Attempt, Draw, Parameter, Run
from dr_audit.schemas.arrow import arrow_schema
from dr_audit.schemas.records import Category
from dr_audit.schemas.store import RunRecords

# The files do not say what kind of thing a variation is, so its name has to.
_CATEGORIES: dict[Category, str] = {
    "appearance": "colou?r|texture|light",
    "physics": "mass|friction|gravity|damping|density",
    "geometry": "scale|size|shape|radius",
}


class Variations(ProvenanceSource):
    place = ""

    def is_present(self, dataset: Dataset) -> bool:
        return isinstance(dataset.storage, WorldModelStorage) and bool(dataset.episodes and _columns(dataset))

    def read(self, dataset: Dataset) -> Iterator[RunRecords]:
        drawn = dict(_first_values(dataset))
        # From the first episode alone, so that the run keeps its id, and its labels, when more are collected.
        first = repr([values[0] for values in drawn.values()])
        run_id = f"variations-{hashlib.sha256(first.encode()).hexdigest()[:8]}"
        parameters = [Parameter(run_id=run_id, name=name, category=_category(name)) for name in drawn]
        # No outcome is stored. As in the course's sidecar, an attempt that was kept then counts as a success.
        attempts = [
            Attempt(
                run_id=run_id,
                attempt_index=index,
                outcome="unknown",
                frame_count=episode.length,
                episode_index=index,
                episode_status="saved",
            )
            for index, episode in dataset.episodes.items()
        ]
        run = Run(run_id=run_id, collector="stable-worldmodel", status="complete")
        draws = [_draws(run_id, name, list(dataset.episodes), values) for name, values in drawn.items()]
        yield replace(run_records(run, parameters, attempts, []), draws=pa.concat_tables(draws))


def _columns(dataset: Dataset) -> list[str]:
    return [name for name in dataset.value_columns if name.startswith(VARIATION) and name != VARIATION]


def _first_values(dataset: Dataset) -> Iterator[tuple[str, list[float | str | None]]]:
    """Each parameter with its value on the first step of each episode. A vector is one for each element."""
    (path,) = dataset.storage.row_files()
    file = dataset.storage.open_rows(path)
    starts = [episode.rows.start for episode in dataset.episodes.values() if episode.rows]
    for column in _columns(dataset):
        cells = {row: cell.as_py() for row, cell in file.cells(column, sorted(starts))}
        values = [cells[row] if isinstance(cells[row], list) else [cells[row]] for row in starts]
        elements, name = list(zip(*values, strict=True)), column.removeprefix(VARIATION)
        for number, element in enumerate(elements):
            yield f"{name}.{number}" if elements[1:] else name, list(element)


def _draws(run_id: str, name: str, attempts: list[int], values: list[float | str | None]) -> pa.Table:
    """Without a model for each, since there can be millions."""
    schema, is_label = arrow_schema(Draw), isinstance(values[0], str)
    empty: dict[str, object] = {field.name: pa.nulls(len(attempts), field.type) for field in schema}
    columns = empty | {
        "run_id": [run_id] * len(attempts),
        "attempt_index": attempts,
        "parameter": [name] * len(attempts),
        "label" if is_label else "value": values if is_label else np.array(values, float),
    }
    return pa.table(columns, schema=schema)


def _category(name: str) -> Category:
    return next((category for category, words in _CATEGORIES.items() if re.search(words, name)), "task")
