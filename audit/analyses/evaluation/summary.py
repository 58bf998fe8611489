"""One policy's results: overall, by task and by factor."""

from collections.abc import Iterator

from dr_audit.audit.analyses.bins import cut
from dr_audit.audit.analyses.evaluation.estimates import Arm, rate_interval, spread
from dr_audit.audit.analyses.evaluation.limits import column_of
from dr_audit.audit.analyses.evaluation.policy import JUDGED, Policy
from dr_audit.audit.analyses.triage import Driver
from dr_audit.audit.analyses.triage.rates import MAX_ROWS
from dr_audit.audit.catalog import literal
from dr_audit.audit.foundation.arrays import Mask
from dr_audit.schemas.base import Model

_BINS = 5
_MOST_FACTORS = 24


class Score(Model):
    """How some rollouts went."""

    rollouts: int
    """With the harness errors."""
    successes: int
    """How many of them succeeded."""
    errors: int
    """Rollouts that the harness did not finish. They are neither successes nor failures."""
    rate: float | None
    """Successes among the rollouts without an error. Null if there are none."""
    interval: tuple[float, float] | None
    """At 95%: Wilson's, made wider where rollouts are not independent."""


class PartScore(Score):
    """The rollouts of one task, or of some values of one factor."""

    value: str
    """The task's text, or the factor's range or category."""
    condition: str
    """A filter on `attempts`."""


class PolicyResult(Score):
    """One policy, over all its training seeds."""

    name: str
    """The name that it was given, or else that of its file or folder."""
    sources: list[str]
    """Its logs, one for each training seed."""
    rates_by_training_seed: list[float | None]
    """The success rate in each of `sources`. Null for one with no finished rollout."""
    clusters: dict[str, int]
    """What its rollouts share, such as an appearance, and how many of each there are."""
    error_reasons: dict[str, int]
    """How many harness errors had each reason, the commonest first."""
    by_task: list[PartScore]
    """The worst first, and at most 50."""
    by_factor: dict[str, list[PartScore]]
    """For the drawn parameters that vary: the drivers first, and at most 24."""
    drivers: list[Driver]
    """As in `triage`."""


def score(policy: Policy, rows: Mask) -> Score:
    judged, successes = rows & policy.judged, int((rows & policy.succeeded).sum())
    total, counted = int(rows.sum()), int(judged.sum())
    return Score(
        rollouts=total,
        successes=successes,
        errors=total - counted,
        rate=successes / counted if counted else None,
        interval=rate_interval(policy, judged) if counted else None,
    )


def policy_result(policy: Policy, drivers: list[Driver]) -> PolicyResult:
    errors = policy.catalog.rows(f"""
        SELECT coalesce(failure_reason, outcome) AS reason, count(*) AS n FROM attempts WHERE NOT {JUDGED}
        GROUP BY 1 ORDER BY n DESC, 1 LIMIT {MAX_ROWS}
    """)
    seeds = [policy.succeeded[policy.judged & (policy.training_seeds == n)] for n in range(len(policy.logs))]
    return PolicyResult(
        name=policy.name,
        sources=[str(log.path) for log in policy.logs],
        rates_by_training_seed=[float(each.mean()) if len(each) else None for each in seeds],
        clusters=spread(Arm.of(policy, policy.judged, policy.cases)).clusters if policy.judged.any() else {},
        error_reasons={row["reason"]: row["n"] for row in errors},
        by_task=list(_by_task(policy)),
        by_factor=dict(_by_factor(policy, [driver.parameter for driver in drivers])),
        drivers=drivers,
        **dict(score(policy, policy.everything)),
    )


def _by_task(policy: Policy) -> Iterator[PartScore]:
    column = policy.catalog.names.spelling("task", "attempts")
    for row in policy.catalog.rows(f"""
        SELECT task, hash(task) AS key FROM attempts WHERE task NOT NULL GROUP BY ALL
        ORDER BY avg((outcome = 'success')::INT) FILTER ({JUDGED}), task LIMIT {MAX_ROWS}
    """):
        own = score(policy, policy.tasks == row["key"])
        yield PartScore(value=row["task"], condition=f"{column} = {literal(row['task'])}", **dict(own))


def _by_factor(policy: Policy, first: list[str]) -> Iterator[tuple[str, list[PartScore]]]:
    catalog, shown = policy.catalog, 0
    for parameter in sorted(catalog.parameters, key=lambda parameter: parameter.name not in first):
        if parameter.has_draws and shown < _MOST_FACTORS:
            values = catalog.drawn(parameter)
            binned, column = cut(values, _BINS, parameter), column_of(parameter.name, catalog)
            filled = [
                (place, each) for place, each in enumerate(binned.bins) if (binned.index == place).any()
            ]
            if filled[1:]:
                shown += 1
                yield (
                    parameter.name,
                    [
                        PartScore(
                            value=each.label,
                            condition=each.condition(column),
                            **dict(score(policy, binned.index == place)),
                        )
                        for place, each in filled
                    ],
                )
