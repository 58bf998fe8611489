"""A dataset, its provenance, and the views over both: what every command starts from."""

import math
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.catalog.database import Database, QueryError, Row, identifier, literal
from dr_audit.audit.catalog.labels import Labels
from dr_audit.audit.catalog.links import link_episodes
from dr_audit.audit.catalog.names import Names, element_sql, quote_dotted
from dr_audit.audit.catalog.parameters import DrawnParameter
from dr_audit.audit.catalog.views import build_views
from dr_audit.audit.foundation.arrays import Integers, places, release_memory
from dr_audit.audit.foundation.findings import Finding, worst_first
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset import Dataset, open_dataset
from dr_audit.audit.sources.dataset.damage import table_findings, video_findings
from dr_audit.audit.sources.dataset.locate import cached_repo_id
from dr_audit.audit.sources.dataset.stats import Stats, read_stats
from dr_audit.audit.sources.provenance.load import Provenance, load_provenance

T = TypeVar("T")

FAILED_PREFIX = "FAILED: "
"""What the task of a failed episode starts with, where a collector keeps those."""

# Until LeRobot closes its files, every healthy dataset has these.
_NORMAL_WHILE_RECORDING = {
    "file-unfinished",
    "file-missing",
    "totals-wrong",
    "episode-unlisted",
    "episode-rows-missing",
    "dataset-empty",
}


class Catalog(Database):
    """A snapshot: to see later changes on disk, open the dataset again."""

    def __init__(self, dataset: Dataset, provenance: Provenance | None = None) -> None:
        """`provenance` takes the place of what the dataset stores."""
        super().__init__()
        self.dataset = dataset
        self._remembered: dict[Hashable, Any] = {}
        self.provenance = provenance or load_provenance(dataset)
        self.links = link_episodes(dataset, self.provenance)
        views = build_views(self, dataset, self.provenance, self.links)
        self._attempts, self.parameters, self.groups = views
        self.labels = Labels(dataset, self)
        self.execute("""
            CREATE VIEW labelled_episodes AS
            SELECT episodes.*, label, note
            FROM episodes LEFT JOIN (SELECT attempt, label, note FROM labels) USING (attempt)
        """)
        release_memory(len(self._attempts))

    @property
    def kept(self) -> str:
        """The condition for attempts that are in the data. Without LeRobot, those are the successes."""
        if self.dataset.is_provenance_alone:
            return "(outcome = 'success' OR episode_status <> 'never_saved')"
        # An episode that is still open, or that cannot be matched, is in the dataset all the same.
        return "episode_status IN ('saved', 'pending', 'unmatched')"

    @property
    def repo_id(self) -> str | None:
        """LeRobot stores none in a dataset. The runs of a merged one name its shards, and so not itself."""
        recorded = {run.repo_id for run in self.provenance.runs if run.repo_id}
        return cached_repo_id(self.dataset.root) or (recorded.pop() if len(recorded) == 1 else None)

    @property
    def failed_episodes(self) -> list[Row]:
        """Those that are recorded as failures: `episode_index`, `attempt`, and `what` went wrong."""
        return self.rows(
            """
            SELECT episode_index, attempt, coalesce(failure_reason, task, outcome) AS what FROM episodes
            WHERE outcome IN ('failure', 'crashed') OR starts_with(task, $prefix) ORDER BY episode_index
            """,
            prefix=FAILED_PREFIX,
        )

    def reading_findings(self, *, videos: bool = True) -> list[Finding]:
        """What reading found wrong."""
        # A fault inside a data file shows only once it is reached.
        reached = (table_findings, len(self.dataset.rows.faults))
        tables = self.remember(reached, lambda: table_findings(self.dataset))
        damage = tables + (video_findings(self.dataset) if videos else [])
        if self.dataset.is_provenance_alone:
            damage = []
        if self.provenance.is_recording:
            damage = [finding for finding in damage if finding.rule not in _NORMAL_WHILE_RECORDING]
            message = "the dataset is being recorded; episodes that LeRobot has not closed are pending"
            damage.append(Finding(rule="recording-in-progress", severity="info", message=message))
        return worst_first([*damage, *self._provenance_findings, *self.links.findings, *self.labels.findings])

    @cached_property
    def _provenance_findings(self) -> list[Finding]:
        """Where there is no provenance, with the commands that would import some."""
        if [finding.rule for finding in self.provenance.findings] != ["provenance-missing"]:
            return self.provenance.findings
        (missing,) = self.provenance.findings
        if commands := " or ".join(f"`{command}`" for command in self.import_commands):
            missing = missing.model_copy(update={"remedy": f"Import some with {commands}. {missing.remedy}"})
        return [missing]

    @cached_property
    def import_commands(self) -> list[str]:
        """For a dataset without provenance: commands that would import what lies in or beside it."""
        if self.provenance.runs:
            return []
        from dr_audit.audit.sources.importing.suggestions import import_commands

        return import_commands(self.dataset)

    @cached_property
    def inferred_groups(self) -> frozenset[str]:
        """The kinds of group that `import` worked out. They can show a leak, but not that there is none."""
        additions = (each for run in self.provenance.runs if run.imported for each in run.imported.additions)
        return frozenset(name for each in additions if each.inferred for name in each.groups)

    @cached_property
    def stats(self) -> Stats:
        """The statistics that the dataset stores."""
        return read_stats(self.dataset)

    @property
    def empty_columns(self) -> list[str]:
        """Those of `attempts` that hold nothing."""
        table = self._attempts
        return [name for name in table.column_names if table[name].null_count == len(table)]

    def attempt_rows(self, attempts: Iterable[int]) -> list[Row]:
        """The rows of `attempts` for those of these that exist. Unlike a query, this scans nothing."""
        rows = (self.provenance.row_of(attempt) for attempt in attempts)
        pieces = [self._attempts.slice(row, 1) for row in rows if row is not None]
        found: list[Row] = pa.concat_tables(pieces).combine_chunks().to_pylist() if pieces else []
        return found

    def attempts_where(self, condition: str) -> Integers:
        """Those that meet a condition of ours, in order."""
        attempts = self.table(f"SELECT attempt FROM attempts WHERE {condition}")[0].to_numpy()
        return np.sort(attempts, kind="stable")

    def drawn(self, parameter: DrawnParameter, attempts: Integers | None = None) -> pa.ChunkedArray:
        """Its column, for these attempts or all recorded ones. A query costs more with every parameter."""
        column = self._attempts[parameter.column]
        return column if attempts is None else column.take(places(self.provenance.numbers, attempts))

    def extremes(self, parameter: DrawnParameter) -> tuple[Any, Any]:
        """The least and the greatest in its column, of numbers only finite ones. None if there are none."""

        def find() -> tuple[Any, Any]:
            column = self.drawn(parameter)
            ends = pc.min_max(column).as_py()
            if any(isinstance(end, float) and not math.isfinite(end) for end in ends.values()):
                ends = pc.min_max(column.filter(pc.is_finite(column))).as_py()
            return ends["min"], ends["max"]

        return (
            self.remember((Catalog.extremes, parameter.name), find) if parameter.has_draws else (None, None)
        )

    def narrowed(self, where: str) -> Self:
        """A catalog whose `attempts` and `episodes` hold only those that meet a user's condition."""
        condition = self.user_expression(where)
        if self.value(f"SELECT typeof(any_value({condition})) FROM labelled_attempts") != "BOOLEAN":
            raise QueryError(f"{where} is not a condition")
        chosen = f"attempt IN (SELECT attempt FROM labelled_attempts WHERE {condition})"
        narrow = self.shadowed(**{view: f"FROM {view} WHERE {chosen}" for view in ("attempts", "episodes")})
        narrow._remembered = {}
        return narrow

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, worked out once for as long as this catalog lives."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        result: T = self._remembered[key]
        return result

    def columns(self, view: str) -> list[str]:
        return self.column(f"SELECT column_name FROM (DESCRIBE {view})")

    def user_query(self, sql: str) -> str:
        """A query that a user typed, made ready to run. Raises QueryError unless it only reads."""
        elements = element_sql(self, self.dataset)
        query = self.require_select(quote_dotted(sql, {name: name for name in elements} | self.names.dotted))
        self.names.require_clear_query(self, query)
        used = [name for name in elements if identifier(name) in query and name not in self.names.dotted]
        added = "".join(f", {elements[name]} AS {identifier(name)}" for name in used)
        return (
            f"WITH frames AS (SELECT *{added} FROM main.frames) FROM query({literal(query)})"
            if used
            else query
        )

    def user_expression(self, sql: str, *, with_frames: bool = False) -> str:
        """An expression that a user typed, made ready to stand inside a query of ours.

        `with_frames`: it may be asked of `joined_frames`.
        """
        names = self.names
        meanings = names.dotted | names.qualified | {f"frames.{c}": f"frames.{c}" for c in names.shadowed}
        elements = element_sql(self, self.dataset, names.shadowed) if with_frames else {}
        expression = quote_dotted(sql, meanings, elements)
        # Only a whole expression parses in both places, so it cannot close our bracket and go on.
        try:
            self.require_select(f"SELECT ({expression}\n)")
            self.require_select(f"SELECT CASE WHEN {expression}\nTHEN 1 END")
        except QueryError as error:
            raise QueryError(f"not a SQL expression: {sql}") from error
        as_typed = quote_dotted(sql, {name: name for name in [*meanings, *elements]})
        names.require_clear_query(self, f"SELECT ({as_typed}\n)", with_frames=with_frames)
        return f"({expression}\n)"

    @property
    def joined_frames(self) -> str:
        """Each frame with its episode's columns, for after FROM."""
        renamed = ", ".join(f"{identifier(c)} AS {identifier(f'frames.{c}')}" for c in self.names.shadowed)
        frames = f"(SELECT * RENAME ({renamed}) FROM frames)" if renamed else "frames"
        return f"{frames} JOIN labelled_episodes USING (episode_index)"

    @cached_property
    def names(self) -> Names:
        return Names(self.parameters, self.columns("episodes"), self.dataset.value_columns)


def open_catalog(name: str | Path, progress: Progress = unreported) -> Catalog:
    """Raises AuditError only if the job cannot be done at all. Damage is in `reading_findings`."""
    return Catalog(open_dataset(name, progress))
