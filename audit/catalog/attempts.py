"""The `attempts` view: a row for each attempt, with its episode, its groups and a column for each draw.

It is put together in Arrow, where the recorded columns need no copy. A million attempts open in seconds.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.catalog.database import Database
from dr_audit.audit.catalog.links import Links
from dr_audit.audit.catalog.parameters import DrawnParameter, Statistic, merge_parameters
from dr_audit.audit.catalog.statistics import array_statistics
from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.arrays import Integers, Mask, places
from dr_audit.audit.sources.provenance.load import Provenance
from dr_audit.schemas import APPEARANCE

# The columns that every dataset has.
_COLUMNS = (
    *("attempt", "run_id", "attempt_index", "seed", "appearance", "appearance_seed", "outcome"),
    *("episode_index", "episode_status", "task", "failure_reason", "failure_phase", "failure_frame"),
    *("frame_count", "seed_scope", "env_index", "stage", "step", "level", "metrics", "tied_by"),
)
# The views over this one add these.
_RESERVED = ("length", "split", "label", "note")

_BATCH = 2**16
_LAST_FRAME = 2**31


def build_attempts(
    database: Database, provenance: Provenance, links: Links
) -> tuple[pa.Table, list[DrawnParameter]]:
    recorded, numbers = provenance.attempts, provenance.numbers
    groups = database.column(
        "SELECT DISTINCT name FROM described_groups WHERE name <> $name ORDER BY 1", name=APPEARANCE
    )[: limits.COLUMNS]

    def members(name: str, what: str) -> pa.Table:
        return _by_attempt(
            numbers, database.table(f"SELECT attempt, {what} FROM groups WHERE name = $name", name=name)
        )

    look = members(APPEARANCE, "id, seed")
    linked = _by_attempt(numbers, links.table.drop_columns("link_note"))
    worked_out = {
        "appearance": look["id"],
        "appearance_seed": look["seed"],
        "episode_index": linked["episode_index"],
        "tied_by": linked["tied_by"],
        "episode_status": pc.coalesce(linked["episode_status"], recorded["episode_status"]),
    }
    columns = {name: worked_out[name] if name in worked_out else recorded[name] for name in _COLUMNS}
    columns |= {f"groups.{name}": members(name, "coalesce(label, id::TEXT)").column(0) for name in groups}
    analysed = set(provenance.single_names[: limits.COLUMNS])
    drawn, statistics = _first_draws(numbers, provenance, analysed), {}
    for array in provenance.arrays:
        table = _by_attempt(numbers, array_statistics(provenance.draws, array))
        for statistic in table.column_names:
            if (name := array.name_of(statistic)) not in analysed:
                drawn[name], statistics[name] = table[statistic], Statistic(statistic, array)
    categorical = {name: values.type == pa.string() for name, values in drawn.items()}
    declared = [parameter for parameter in provenance.parameters if parameter.name in analysed]
    parameters = merge_parameters(declared, categorical, statistics, taken=[*columns, *_RESERVED])
    columns |= {parameter.column: drawn[parameter.name] for parameter in parameters if parameter.has_draws}
    return pa.table(columns), parameters


def _by_attempt(numbers: Integers, table: pa.Table) -> pa.Table:
    """The table's other columns, with a row for each attempt. It is null where the table has none."""
    rows = np.full(len(numbers), -1)
    rows[places(numbers, table["attempt"].to_numpy())] = np.arange(len(table))
    return table.drop_columns("attempt").take(pa.array(rows, mask=rows < 0))


def _first_draws(numbers: Integers, provenance: Provenance, wanted: set[str]) -> dict[str, pa.Array]:
    """By parameter: each attempt's draw. Of several in one attempt, the first."""
    draws, names = provenance.draws, provenance.drawn_names
    if not wanted.issuperset(names):
        names = [name for name in names if name in wanted]
        known = pa.array(names, pa.string())
        draws = draws.filter(pc.is_in(draws["parameter"], known))
        codes = pc.index_in(draws["parameter"], known).combine_chunks()
        draws = draws.drop_columns("parameter").append_column(
            "parameter", pa.DictionaryArray.from_arrays(codes, known)
        )
    labels = draws["label"].drop_null().unique()
    batches = draws.select(["attempt", "parameter", "frame", "value", "label"]).to_batches(_BATCH)
    is_label = _mostly_labels(batches, len(names)) if len(labels) else np.zeros(len(names), bool)
    # A cell for each parameter and attempt: its value or the place of its label, and when that was drawn.
    never = min(max(pc.max(draws["frame"]).as_py() or 0, 0), _LAST_FRAME) + 2
    values = np.zeros((len(names), len(numbers)))
    times = np.full(values.shape, never, np.min_scalar_type(never))
    for batch in batches:
        parameter, drawn = batch["parameter"].indices, batch["value"]
        if len(labels):
            place = pc.index_in(batch["label"], labels).cast(pa.float64())
            drawn = pc.if_else(pa.array(is_label).take(parameter), place, drawn)
        time = batch["frame"].fill_null(-1).to_numpy().clip(-1, never - 2) + 1
        time = np.where(np.asarray(drawn.is_null()), never, time).astype(times.dtype)
        cells = parameter.to_numpy() * np.int64(len(numbers)) + places(numbers, batch["attempt"].to_numpy())
        np.minimum.at(times.reshape(-1), cells, time)
        first = times.take(cells) == time
        values.put(cells[first], drawn.fill_null(0).to_numpy()[first])
    columns = (pa.array(row, mask=when == never) for row, when in zip(values, times, strict=True))
    return {
        name: labels.take(column.cast(pa.int64())) if labelled else column
        for name, column, labelled in zip(names, columns, is_label, strict=True)
    }


def _mostly_labels(batches: list[pa.RecordBatch], parameters: int) -> Mask:
    lead = np.zeros(parameters)
    for batch in batches:
        label, value = (np.asarray(batch[name].is_valid(), int) for name in ("label", "value"))
        lead += np.bincount(batch["parameter"].indices, label - value, parameters)
    return lead > 0
