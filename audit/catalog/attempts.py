"""The `attempts` view: a row for each attempt, with its episode, its groups and a column for each draw.

It is put together in Arrow, where the recorded columns need no copy.
"""

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.catalog.by_attempt import by_attempt
from dr_audit.audit.catalog.database import Database
from dr_audit.audit.catalog.first_draws import first_draws
from dr_audit.audit.catalog.groups import Groups
from dr_audit.audit.catalog.links import Links
from dr_audit.audit.catalog.parameters import DrawnParameter, Statistic, merge_parameters
from dr_audit.audit.catalog.statistics import array_statistics
from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.arrays import release_memory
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


def build_attempts(
    database: Database, provenance: Provenance, links: Links, groups: Groups
) -> tuple[pa.Table, list[DrawnParameter]]:
    numbers = provenance.numbers
    kinds = database.column(
        "SELECT DISTINCT name FROM described_groups WHERE name <> $name ORDER BY 1", name=APPEARANCE
    )[: limits.COLUMNS]

    columns = _own_columns(provenance, links, groups)
    columns |= {f"groups.{name}": groups.of_attempts(name, "coalesce(label, id::TEXT)")[0] for name in kinds}
    release_memory(len(numbers))
    analysed = set(provenance.single_names[: limits.COLUMNS])
    names = [name for name in provenance.draws.names if name in analysed]
    drawn, statistics = first_draws(provenance.draws, names, numbers), {}
    for array in provenance.arrays:
        table = by_attempt(numbers, array_statistics(provenance.draws, array))
        for statistic in table.column_names:
            if (name := array.name_of(statistic)) not in analysed:
                drawn[name], statistics[name] = table[statistic], Statistic(statistic, array)
    categorical = {name: values.type == pa.string() for name, values in drawn.items()}
    declared = [parameter for parameter in provenance.parameters if parameter.name in analysed]
    parameters = merge_parameters(declared, categorical, statistics, taken=[*columns, *_RESERVED])
    columns |= {parameter.column: drawn[parameter.name] for parameter in parameters if parameter.has_draws}
    return pa.table(columns), parameters


def _own_columns(provenance: Provenance, links: Links, groups: Groups) -> dict[str, pa.ChunkedArray]:
    recorded, numbers = provenance.attempts, provenance.numbers
    look = groups.of_attempts(APPEARANCE, "id, seed")
    linked = by_attempt(numbers, links.table.drop_columns("link_note"))
    worked_out = {
        "appearance": look["id"],
        "appearance_seed": look["seed"],
        "episode_index": linked["episode_index"],
        "tied_by": linked["tied_by"],
        "episode_status": pc.coalesce(linked["episode_status"], recorded["episode_status"]),
    }
    # Mostly the links only confirm the record, and then its column need not be held twice.
    worked_out = {
        name: column
        for name, column in worked_out.items()
        if name not in recorded.column_names or not column.equals(recorded[name])
    }
    return {name: worked_out[name] if name in worked_out else recorded[name] for name in _COLUMNS}
