"""The catalog's views, built from a dataset and its provenance. docs/sql.md describes their columns."""

from importlib.resources import files

import pyarrow as pa
import pyarrow.dataset as ds

from dr_audit.audit import limits
from dr_audit.audit.catalog.database import Database, identifier
from dr_audit.audit.catalog.parameters import DrawnParameter, merge_parameters
from dr_audit.audit.dataset import Dataset
from dr_audit.audit.errors import AuditError
from dr_audit.audit.provenance.link import Links
from dr_audit.audit.provenance.load import Provenance
from dr_audit.schemas import APPEARANCE, Parameter, Run
from dr_audit.schemas.arrow import to_table

# The columns of `attempts` that every dataset has, and where each comes from.
_ATTEMPT_COLUMNS = {
    "attempt": "a.attempt",
    "run_id": "a.run_id",
    "attempt_index": "a.attempt_index",
    "seed": "a.seed",
    "appearance": "look.id",
    "appearance_seed": "look.seed",
    "outcome": "a.outcome",
    "episode_index": "links.episode_index",
    "episode_status": "coalesce(links.episode_status, a.episode_status)",
    "task": "a.task",
    "failure_reason": "a.failure_reason",
    "failure_phase": "a.failure_phase",
    "failure_frame": "a.failure_frame",
    "frame_count": "a.frame_count",
    "seed_scope": "a.seed_scope",
    "env_index": "a.env_index",
    "stage": "a.stage",
    "step": "a.step",
    "level": "a.level",
    "metrics": "a.metrics",
}


def build_views(
    database: Database, dataset: Dataset, provenance: Provenance, links: Links
) -> list[DrawnParameter]:
    lineages = pa.array(provenance.lineages.values(), pa.string())
    database.attach("runs", to_table(Run, provenance.runs).append_column("lineage", lineages))
    database.attach("recorded_attempts", provenance.attempts)
    database.attach("draws", provenance.draws)
    database.attach("links", links.table)
    database.attach("parameters", _parameter_table(provenance.parameters))
    database.attach("stored_episodes", _episode_table(dataset))
    database.execute(files(__package__).joinpath("groups.sql").read_text(encoding="utf-8"))
    parameters = _build_attempts(database, provenance)
    database.execute("""
        CREATE TABLE episodes AS
        SELECT episode_index, length, coalesce(e.task, a.task) AS task, a.* EXCLUDE (episode_index, task)
        FROM stored_episodes e LEFT JOIN attempts a USING (episode_index)
        ORDER BY episode_index
    """)
    database.attach("frames", _frames(dataset))
    return parameters


def _build_attempts(database: Database, provenance: Provenance) -> list[DrawnParameter]:
    kinds = database.rows(
        "SELECT parameter, count(label) > count(value) AS categorical FROM draws GROUP BY ALL"
    )
    groups = database.column(
        "SELECT DISTINCT name FROM groups WHERE name <> $name ORDER BY 1", name=APPEARANCE
    )
    if len(kinds) + len(groups) > limits.PARAMETERS:
        raise AuditError(f"the provenance has more than the limit of {limits.PARAMETERS:,} parameters")
    parameters = merge_parameters(
        provenance.parameters,
        {kind["parameter"]: kind["categorical"] for kind in kinds},
        taken=[*_ATTEMPT_COLUMNS, "length", "split", "label", "note", *(f"groups.{name}" for name in groups)],
    )
    drawn = [parameter for parameter in parameters if parameter.has_draws]
    # Of several draws in one attempt, the column holds the first.
    draw_columns = "".join(
        f", arg_min({'label' if p.is_categorical else 'value'}, coalesce(frame, -1))"
        f" FILTER (parameter = $p{i}) AS {p.sql}"
        for i, p in enumerate(drawn)
    )
    group_columns = "".join(
        f", any_value(coalesce(label, id::TEXT)) FILTER (name = $g{i}) AS {identifier(f'groups.{name}')}"
        for i, name in enumerate(groups)
    )
    database.execute(
        f"""
        CREATE TABLE attempts AS
        SELECT {", ".join(f"{source} AS {name}" for name, source in _ATTEMPT_COLUMNS.items())}
            {", other_groups.* EXCLUDE (attempt)" if groups else ""}
            {", drawn.* EXCLUDE (attempt)" if drawn else ""}
        FROM recorded_attempts a
        LEFT JOIN links USING (attempt)
        LEFT JOIN (FROM groups WHERE name = 'appearance') look USING (attempt)
        LEFT JOIN (SELECT attempt {group_columns} FROM groups WHERE name <> 'appearance' GROUP BY attempt)
            other_groups USING (attempt)
        LEFT JOIN (SELECT attempt {draw_columns} FROM draws GROUP BY attempt) drawn USING (attempt)
        ORDER BY a.attempt
        """,
        **{f"p{i}": parameter.name for i, parameter in enumerate(drawn)},
        **{f"g{i}": name for i, name in enumerate(groups)},
    )
    return parameters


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


def _episode_table(dataset: Dataset) -> pa.Table:
    episodes = dataset.episodes.values()
    return pa.table(
        {
            "episode_index": pa.array([episode.index for episode in episodes], pa.int64()),
            "length": pa.array([episode.length for episode in episodes], pa.int64()),
            "task": pa.array([e.task and e.task.encode(errors="replace") for e in episodes], pa.string()),
        }
    )


def _frames(dataset: Dataset) -> ds.Dataset | pa.Table:
    """Read through Arrow, because DuckDB would take brackets in a folder's name for a pattern."""
    schemas = dataset.rows.schemas
    if not schemas:
        return pa.schema({"episode_index": pa.int64(), "frame_index": pa.int64()}).empty_table()
    fields = {field.name: field for schema in reversed(schemas.values()) for field in schema}
    schema = pa.schema([fields[name] for name in dataset.value_columns])
    return ds.dataset([str(dataset.root / path) for path in schemas], schema=schema, format="parquet")
