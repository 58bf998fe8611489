"""The rows that `coverage` counts, from expressions that a user typed over attempts, episodes or frames."""

import re
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from dr_audit.audit.catalog import Catalog, QueryError
from dr_audit.audit.catalog.names import element_names, element_sql
from dr_audit.audit.foundation.text import suggestion

Unit = Literal["attempts", "episodes", "frames"]

_NAME = re.compile(r"\b[A-Za-z_]\w*(?:\.\w+)*")
_OVER_EPISODE = re.compile(r"\bover\s+episode\b", re.IGNORECASE)
_EPISODES = "labelled_episodes"


def coverage_columns(catalog: Catalog) -> list[str]:
    """What is worth offering as an axis: the draws, a few facts of attempts, and each recorded value."""
    facts = ["outcome", "task", "appearance", "failure_reason", "failure_phase", "stage", "level"]
    recorded = [name for name in facts if catalog.value(f"SELECT count({name}) FROM attempts")]
    values = [
        name if len(names) > 1 else key
        for key, names in element_names(catalog.dataset).items()
        for name in (f"{key}.{element}" for element in names)
    ]
    names = catalog.names
    draws = [
        f"draw.{p.name}" if p.name in names.shadowed else p.column for p in catalog.parameters if p.has_draws
    ]
    values = [f"frames.{name}" if name in names.shadowed else name for name in values]
    return [*draws, *map(names.spelling, [*recorded, "length"]), *values]


@dataclass
class Query:
    catalog: Catalog
    typed: list[str]
    where: str | None

    def __post_init__(self) -> None:
        order = next(
            (c for c in ("frame_index", "index") if c in self.catalog.columns("frames")), "timestamp"
        )
        window = f"""OVER (
            PARTITION BY episode_index ORDER BY "{order}"
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )"""
        *axes, wanted = (
            self.catalog.user_expression(_OVER_EPISODE.sub(window, text), with_frames=True)
            for text in (*self.typed, self.where or "true")
        )
        self._columns = (
            "".join(f"{sql} AS axis{i}, " for i, sql in enumerate(axes)) + f"{wanted}::BOOL AS wanted"
        )
        self._frames = f"(FROM {self.catalog.joined_frames})"
        self.needs_frames = not self._binds(_EPISODES)
        if self.needs_frames and not self._binds(self._frames):
            self._refuse_typos(
                [
                    *self.catalog.columns(self._frames),
                    *element_sql(self.catalog, self.catalog.dataset),
                    *self.catalog.names.dotted,
                    *self.catalog.names.qualified,
                ]
            )

    def is_about_episodes(self) -> bool:
        known = " AND ".join(f"axis{place} IS NOT NULL" for place in range(len(self.typed)))
        query = f"SELECT count(*) FROM (SELECT {self._columns} FROM {_EPISODES}) WHERE wanted AND {known}"
        about_failures = re.search(r"\b(outcome|failure_\w+)\b", self._columns)
        return (bool(self.catalog.value(query)) and not about_failures) or not self._binds(
            "labelled_attempts"
        )

    def points(self, unit: Unit, dataset: int) -> pa.Table:
        per_frame = self.needs_frames or unit == "frames"
        source = "labelled_attempts" if unit == "attempts" else self._frames if per_frame else _EPISODES
        # The filter comes last, so that a window still sees the frames that it leaves out.
        return self.catalog.table(f"""
            SELECT * EXCLUDE (wanted), {dataset}::TINYINT AS dataset
            FROM (SELECT episode_index::BIGINT AS episode, attempt, {self._columns} FROM {source})
            WHERE wanted
        """)

    def _refuse_typos(self, known: list[str]) -> None:
        """DuckDB takes a misspelt dotted name for a table, and says so."""
        for text in (*self.typed, self.where or ""):
            for word in _NAME.findall(re.sub("'[^']*'", "", text)):
                if word not in known and ("." in word or word == text.strip()):
                    raise QueryError(f"there is no column {word}{suggestion(word, known)}")

    def _binds(self, source: str) -> bool:
        try:
            self.catalog.columns(f"SELECT {self._columns} FROM {source}")
        except QueryError:
            return False
        return True


def first_element(catalog: Catalog, key: str) -> str:
    names = element_names(catalog.dataset).get(key.strip().strip('"'))
    return f"{key}.{names[0]}" if names else f"{key}[1]"
