"""The rows that `coverage` counts, from expressions that a user typed over attempts, episodes or frames."""

import re
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from dr_audit.audit.analyses.series import MAX_WIDTH
from dr_audit.audit.catalog import Catalog, QueryError, identifier
from dr_audit.audit.catalog.names import quote_dotted
from dr_audit.audit.foundation.text import suggestion
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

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
        for key, names in _element_names(catalog).items()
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
        elements = _elements(self.catalog)
        order = next(
            (c for c in ("frame_index", "index") if c in self.catalog.columns("frames")), "timestamp"
        )
        window = f"""OVER (
            PARTITION BY episode_index ORDER BY "{order}"
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )"""
        *axes, wanted = (
            self.catalog.user_expression(
                _OVER_EPISODE.sub(window, quote_dotted(text, {name: name for name in elements})),
                with_frames=True,
            )
            for text in (*self.typed, self.where or "true")
        )
        self._columns = (
            "".join(f"{sql} AS axis{i}, " for i, sql in enumerate(axes)) + f"{wanted}::BOOL AS wanted"
        )
        used = "".join(
            f", {sql} AS {identifier(n)}" for n, sql in elements.items() if identifier(n) in self._columns
        )
        self._frames = f"(SELECT * {used} FROM {self.catalog.joined_frames})"
        self.needs_frames = not self._binds(_EPISODES)
        if self.needs_frames and not self._binds(self._frames):
            self._refuse_typos(
                [
                    *self.catalog.columns(self._frames),
                    *elements,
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


def _element_names(catalog: Catalog) -> dict[str, list[str]]:
    features = catalog.dataset.info.features
    return {
        key: features[key].element_names or [str(place) for place in range(features[key].shape[0])]
        for key in catalog.dataset.value_columns
        if key not in INDEX_COLUMNS and key in features and len(features[key].shape) == 1
        if features[key].shape[0] <= MAX_WIDTH
    }


def _elements(catalog: Catalog) -> dict[str, str]:
    """The SQL for each element of a vector, by its name and by its number from 0."""
    types = {row["column_name"]: row["column_type"] for row in catalog.rows("DESCRIBE frames")}
    return {
        f"{key}.{alias}": f"{identifier(key)}[{place + 1}]" if types[key].endswith("]") else identifier(key)
        for key, names in _element_names(catalog).items()
        for place, name in enumerate(names)
        for alias in (place, name)
        if f"{key}.{alias}" not in types
    }


def first_element(catalog: Catalog, key: str) -> str:
    names = _element_names(catalog).get(key.strip().strip('"'))
    return f"{key}.{names[0]}" if names else f"{key}[1]"
