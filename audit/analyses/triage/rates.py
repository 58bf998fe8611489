"""Shares with named intervals, and the tables of yield."""

import math
from typing import Literal, Self

import scipy  # it loads `scipy.stats`, which is slow, on first use

from dr_audit.audit.analyses.appearance_names import appearance_names
from dr_audit.audit.catalog import Catalog, identifier, literal
from dr_audit.audit.foundation.text import percent
from dr_audit.schemas import APPEARANCE
from dr_audit.schemas.base import Model

# For an episode that a merge repeats, `relink` repeats the record. The attempt was still made only once.
TRIED = "run_id NOT IN (SELECT run_id FROM runs WHERE copy_of NOT NULL)"
# A crashed attempt gave no episode, so it counts as failed. A running one counts as nothing yet.
FINISHED = f"outcome NOT IN ('running', 'unknown') AND {TRIED}"
FAILED = "outcome IN ('failure', 'crashed')"

MAX_ROWS = 50
_UNEVEN = 0.001
_Z = 1.959963984540054  # 97.5% of the normal law lie below it


class Rate(Model):
    count: int
    """How many of `total` are counted."""
    total: int
    """How many there are in all."""
    rate: float | None
    """`count` divided by `total`. Null if `total` is 0, as are the ends of its interval."""
    low: float | None
    """The lower end of the rate's interval."""
    high: float | None
    """Its upper end."""
    interval: Literal["95% Wilson"] = "95% Wilson"
    """The kind of interval that it is."""

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        if not total:
            return cls(count=0, total=0, rate=None, low=None, high=None)
        # Written out, since SciPy's comes with a second of imports.
        rate, scale = count / total, 2 * (total + _Z**2)
        centre = (2 * total * rate + _Z**2) / scale
        reach = _Z / scale * math.sqrt(4 * total * rate * (1 - rate) + _Z**2)
        low, high = centre - reach if count else 0.0, centre + reach if count < total else 1.0
        return cls(count=count, total=total, rate=rate, low=low, high=high)

    @property
    def span(self) -> str:
        return "-" if self.rate is None else f"{percent(self.low)} to {percent(self.high)}"

    def __str__(self) -> str:
        counted = f"{self.count:,} of {self.total:,}"
        return (
            counted if self.rate is None else f"{counted} ({percent(self.rate)}; {self.interval} {self.span})"
        )


class YieldRow(Model):
    value: str | None
    """The value of the table's column. Null for attempts that have none."""
    name: str | None = None
    """Of an appearance group that has one, such as `oak`."""
    share: Rate
    """What the table `measures`, for this value."""
    condition: str
    """A filter on `attempts` that selects its attempts."""

    @property
    def title(self) -> str:
        return "not recorded" if self.value is None else f"{self.value} {self.name or ''}".strip()


class YieldTable(Model):
    by: str
    """The column of `attempts` that it is divided by."""
    measures: Literal["successes among attempts", "share of failures"]
    """What each row's `share` is."""
    rows: list[YieldRow]
    """One for each value of the column."""
    omitted: int
    """Of more than 50 rows, those with the fewest failures are left out."""


def overall_yield(catalog: Catalog, among: str = "true") -> Rate:
    (row,) = catalog.rows(f"""
        SELECT count(*) FILTER (outcome = 'success') AS count, count(*) AS total
        FROM attempts WHERE {FINISHED} AND {among}
    """)
    return Rate.of(**row)


def uneven_groups(catalog: Catalog) -> list[int]:
    """The appearance groups that fail far more often than the others, by Fisher's test, corrected for all."""
    counted = catalog.table(f"""
        SELECT appearance, count(*) AS attempts, count(*) FILTER ({FAILED}) AS failures
        FROM attempts WHERE {FINISHED} AND appearance NOT NULL GROUP BY ALL
    """)
    groups, attempts, failures = (column.to_numpy() for column in counted.columns)
    if len(groups) < 2:
        return []
    chances = scipy.stats.hypergeom.sf(failures - 1, attempts.sum(), failures.sum(), attempts)
    return [int(group) for group in groups[chances * len(groups) < _UNEVEN]]


def yield_tables(catalog: Catalog) -> list[YieldTable]:
    """By failure reason and phase, then by task, group, stage, level and run where there are several."""
    groups = [name for name in catalog.columns("attempts") if name.startswith("groups.")]
    tables = [_failures_by(catalog, column) for column in ("failure_reason", "failure_phase")]
    tables = [table for table in tables if any(row.value is not None for row in table.rows)]
    for column in ("task", APPEARANCE, *groups, "stage", "level", "run_id"):
        if column in (APPEARANCE, *groups) and _has_a_group_each(catalog, column):
            continue
        if len((table := _yield_by(catalog, column)).rows) > 1:
            tables.append(table)
    return tables


def _has_a_group_each(catalog: Catalog, column: str) -> bool:
    """Whether each episode has a group to itself and a retry or two, so that its yield says nothing."""
    return bool(
        catalog.value(f"""
        SELECT max(successes) <= 1 AND avg(tried) < 3 FROM (
            SELECT count(*) FILTER (outcome = 'success') AS successes, count(*) AS tried
            FROM attempts WHERE {FINISHED} GROUP BY {identifier(column)}
        )
    """)
    )


def _yield_by(catalog: Catalog, column: str) -> YieldTable:
    # Stages and runs read best in the order in which they happened.
    order = "first" if column in ("stage", "run_id") else "value"
    counted = f"""
        SELECT {identifier(column)} AS value, count(*) FILTER (outcome = 'success') AS count,
            count(*) AS total, min(attempt) AS first, count(*) OVER () AS values
        FROM attempts WHERE {FINISHED} GROUP BY 1 ORDER BY total - count DESC, first LIMIT {MAX_ROWS}
    """
    return _table(catalog, column, "successes among attempts", f"FROM ({counted}) ORDER BY {order}")


def _failures_by(catalog: Catalog, column: str) -> YieldTable:
    query = f"""
        SELECT {column} AS value, count(*) AS count, sum(count(*)) OVER () AS total,
            count(*) OVER () AS values
        FROM attempts WHERE {FAILED} GROUP BY 1 ORDER BY count DESC, value LIMIT {MAX_ROWS}
    """
    failed = FAILED.replace("outcome", catalog.names.spelling("outcome", "attempts"))
    return _table(catalog, column, "share of failures", query, f" AND {failed}")


def _table(
    catalog: Catalog,
    column: str,
    measures: Literal["successes among attempts", "share of failures"],
    query: str,
    among: str = "",
) -> YieldTable:
    found = catalog.rows(query)
    name = identifier(column) if column.startswith("groups.") else catalog.names.spelling(column, "attempts")
    rows = [
        YieldRow(
            value=None if row["value"] is None else str(row["value"]),
            name=appearance_names(catalog).get(row["value"]) if column == APPEARANCE else None,
            share=Rate.of(row["count"], row["total"]),
            condition=(f"{name} IS NULL" if row["value"] is None else f"{name} = {literal(row['value'])}")
            + among,
        )
        for row in found
    ]
    return YieldTable(
        by=column, measures=measures, rows=rows, omitted=found[0]["values"] - len(rows) if rows else 0
    )
