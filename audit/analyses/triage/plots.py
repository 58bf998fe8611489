"""Success by bin of one parameter, and outcomes over two, as data to draw."""

from dataclasses import dataclass

from dr_audit.audit.analyses.bins import cut
from dr_audit.audit.analyses.triage.rates import FINISHED, Rate
from dr_audit.audit.catalog import Catalog, DrawnParameter


@dataclass(frozen=True)
class BinYield:
    label: str
    success: Rate
    condition: str
    """A filter on `attempts` that selects the bin."""


@dataclass(frozen=True)
class Point:
    attempt: int
    x: float | str
    y: float | str
    succeeded: bool


def success_by_bin(catalog: Catalog, parameter: DrawnParameter, bins: int = 8) -> list[BinYield]:
    if not parameter.has_draws:
        return []
    table = catalog.table(f"SELECT {parameter.sql}, outcome = 'success' FROM attempts WHERE {FINISHED}")
    binned = cut(table.column(0), bins, parameter)
    counts = zip(binned.bins, binned.counts(table.column(1).to_numpy()), binned.counts(), strict=True)
    return [
        BinYield(each.label, Rate.of(good, total), each.condition(parameter.sql))
        for each, good, total in counts
    ]


def scatter(catalog: Catalog, x: DrawnParameter, y: DrawnParameter, limit: int = 2000) -> list[Point]:
    """Finished attempts that have both draws. Of more than `limit`, a fair sample that is always the same."""
    if not (x.has_draws and y.has_draws):
        return []
    known = [f"{p.sql} IS NOT NULL" if p.is_categorical else f"isfinite({p.sql})" for p in (x, y)]
    rows = catalog.rows(f"""
        SELECT attempt, {x.sql} AS x, {y.sql} AS y, outcome = 'success' AS succeeded FROM attempts
        WHERE {FINISHED} AND {" AND ".join(known)} ORDER BY hash(attempt) LIMIT {limit:d}
    """)
    return [Point(**row) for row in rows]
