"""The views of a dataset and its provenance. docs/reference/views.md describes their columns."""

from importlib.resources import files

import pyarrow as pa

from dr_audit.audit.catalog.attempts import build_attempts
from dr_audit.audit.catalog.database import Database
from dr_audit.audit.catalog.groups import Groups
from dr_audit.audit.catalog.links import Links
from dr_audit.audit.catalog.parameters import DrawnParameter
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.provenance.load import Provenance
from dr_audit.schemas import APPEARANCE, Constant, Mixture, Parameter, Run
from dr_audit.schemas.arrow import to_table
from dr_audit.schemas.distributions import is_continuous


def build_views(
    database: Database, dataset: Dataset, provenance: Provenance, links: Links
) -> tuple[pa.Table, list[DrawnParameter], Groups]:
    """Returns the table behind `attempts`, the parameters and the groups."""
    lineages = pa.array(provenance.lineages.values(), pa.string())
    database.attach("runs", to_table(Run, provenance.runs).append_column("lineage", lineages))
    database.attach("recorded_attempts", provenance.attempts)
    database.attach("draws", provenance.draws.for_queries())
    database.attach("links", links.table)
    database.attach("parameters", _parameter_table(provenance.parameters))
    database.attach("appearance_parameters", _appearance_parameters(provenance.parameters))
    database.attach("stored_episodes", _episode_table(dataset))
    database.execute(files(__package__).joinpath("draws.sql").read_text(encoding="utf-8"))
    groups = Groups(database, provenance)
    attempts, parameters = build_attempts(database, provenance, links, groups)
    database.attach("attempts", attempts)
    database.execute("""
        CREATE TABLE episodes AS
        SELECT episode_index, length, coalesce(e.task, a.task) AS task, a.* EXCLUDE (episode_index, task)
        FROM stored_episodes e LEFT JOIN attempts a USING (episode_index)
        ORDER BY episode_index
    """)
    database.attach("frames", dataset.for_queries())
    return attempts, parameters, groups


def _parameter_table(parameters: list[Parameter]) -> pa.Table:
    table = to_table(Parameter, parameters).rename_columns(
        {"when": "drawn_at", "distribution": "declaration"}
    )
    distributions = [parameter.distribution for parameter in parameters]
    bounds = [(distribution and distribution.bounds()) or (None, None) for distribution in distributions]
    return (
        table.add_column(2, "distribution", pa.array([d and d.kind for d in distributions], pa.string()))
        .add_column(3, "low", pa.array([low for low, _ in bounds], pa.float64()))
        .add_column(4, "high", pa.array([high for _, high in bounds], pa.float64()))
    )


def _appearance_parameters(parameters: list[Parameter]) -> pa.Table:
    """Those that vary. `is_continuous` is null where the declaration leaves that open."""
    rows = [
        {
            "run_id": each.run_id,
            "parameter": each.name,
            "drawn_at": each.when,
            "is_continuous": None
            if isinstance(each.distribution, Mixture | None)
            else is_continuous(each.distribution),
        }
        for each in parameters
        if each.category == APPEARANCE and not isinstance(each.distribution, Constant)
    ]
    texts = dict.fromkeys(("run_id", "parameter", "drawn_at"), pa.string())
    return pa.Table.from_pylist(rows, pa.schema(texts | {"is_continuous": pa.bool_()}))


def _episode_table(dataset: Dataset) -> pa.Table:
    episodes = dataset.episodes.values()
    return pa.table(
        {
            "episode_index": pa.array([episode.index for episode in episodes], pa.int64()),
            "length": pa.array([episode.length for episode in episodes], pa.int64()),
            "task": pa.array([e.task and e.task.encode(errors="replace") for e in episodes], pa.string()),
        }
    )
