"""A parameter over the course of the recording: what was drawn, and the range in force at the time."""

from dataclasses import dataclass

from dr_audit.audit.analyses.triage import Point
from dr_audit.audit.analyses.triage.rates import FINISHED
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.schemas.distributions import Bounds

_POINTS = 2000


@dataclass(frozen=True)
class Stretch:
    """The attempts of one run and stage."""

    first: int
    last: int
    stage: str | None
    bounds: Bounds | None


@dataclass(frozen=True)
class History:
    points: list[Point]
    """With the attempt as `x`. Of many attempts, a fair sample."""
    stretches: list[Stretch]


def history_of(catalog: Catalog, parameter: DrawnParameter) -> History:
    if not parameter.has_draws:
        return History([], [])
    known = f"{parameter.sql} IS NOT NULL" if parameter.is_categorical else f"isfinite({parameter.sql})"
    points = catalog.rows(f"""
        SELECT attempt, attempt AS x, {parameter.sql} AS y, outcome = 'success' AS succeeded
        FROM attempts WHERE {FINISHED} AND {known} ORDER BY hash(attempt) LIMIT {_POINTS}
    """)
    stretches = []
    for row in catalog.rows(f"""
        SELECT run_id, stage, min(attempt) AS first, max(attempt) AS last
        FROM attempts GROUP BY ALL ORDER BY first LIMIT {_POINTS}
    """):
        distribution = parameter.distribution(row["run_id"], row["stage"])
        stretches.append(
            Stretch(row["first"], row["last"], row["stage"], distribution.bounds() if distribution else None)
        )
    return History([Point(**row) for row in points], stretches)
