"""Where a plan must not ask for anything: what is held out, and where the expert cannot succeed."""

from collections.abc import Iterator

from dr_audit.audit.analyses.evaluation import Training
from dr_audit.audit.analyses.evaluation.causes import expert_fails
from dr_audit.audit.analyses.plan.boxes import Space
from dr_audit.audit.analyses.triage import Rate, overall_yield
from dr_audit.audit.analyses.triage.report import drivers_of
from dr_audit.audit.catalog import Catalog

# A gradual cause is cut where the yield is halfway, so it takes a few more looks to reach its far end.
_CLOSER_LOOKS = 2


def held_out(training: Training, space: Space) -> Iterator[str]:
    """Conditions. A held-out appearance needs none, since each new one has a seed of its own."""
    split = training.split
    if split.hold_out is not None:
        yield split.hold_out
    for axis in space.axes.values() if split.by_group else ():
        if axis.even is None and split.group.removeprefix("draw.") == axis.name:
            for side, episodes in split.eval_sides.items():
                catalog = split.catalog_of(side, training.catalog)
                query = f"SELECT DISTINCT {catalog.user_expression(axis.sql)} FROM episodes"
                seen = catalog.column(f"{query} WHERE episode_index IN $chosen", chosen=sorted(episodes))
                yield from (
                    axis.condition(cell) for cell in axis.cells if cell.values and cell.values[0] in seen
                )


def hopeless(catalog: Catalog) -> Iterator[str]:
    """Conditions, from triage's drivers."""

    def search(within: str | None, usual: float | None, looks: int) -> Iterator[str]:
        for driver in drivers_of(catalog, within):
            if driver.partner is None:
                condition = f"{within} AND {driver.condition}" if within else driver.condition
                elsewhere = 1 - (driver.failures_outside.rate or 0) if usual is None else usual
                there = yield_where(catalog, condition)
                if not there.count or expert_fails(there.total, there.count, elsewhere):
                    yield condition
                elif looks:
                    yield from search(condition, elsewhere, looks - 1)

    return search(None, None, _CLOSER_LOOKS)


def yield_where(catalog: Catalog, condition: str) -> Rate:
    return overall_yield(catalog, catalog.user_expression(condition))
