"""Why a region is weak, as far as the training data can tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dr_audit.audit.analyses.coverage.report import SPARSE_BELOW
from dr_audit.audit.analyses.evaluation.limits import Limit, column_of, condition
from dr_audit.audit.analyses.evaluation.policy import JUDGED, Policy
from dr_audit.audit.analyses.evaluation.training import Training
from dr_audit.audit.analyses.triage.rates import FINISHED
from dr_audit.audit.catalog import Catalog, Row
from dr_audit.audit.foundation.text import count, percent

Cause = Literal["never_attempted", "expert_failed", "thin", "covered"]

# Against the rest of the domain: a region with this share of its density is covered, and with less than
# this share of its yield, the expert fails there.
_DENSE, _YIELD = 0.5, 0.25
# A region's edge is only estimated, so about a fifth of it along the edge decides nothing.
_MARGIN = 0.4
_MOST = 2 / 3


@dataclass(frozen=True)
class Support:
    training_attempts: int | None = None
    training_episodes: int | None = None
    cause: Cause | None = None
    explanation: str | None = None


def support(limits: list[Limit], weak: Sequence[list[Limit]], policy: Policy, training: Training) -> Support:
    """What the training data holds within `limits`, against what it holds outside all `weak` regions."""
    data, rollouts = training.catalog, policy.catalog
    if why := _unknown(limits, policy, data):
        return Support(explanation=why)
    core = [_core(limit, condition(limits, rollouts), rollouts) for limit in limits]
    others = [each for each in weak if not _unknown(each, policy, data)]

    def tally(catalog: Catalog, counts: str, among: str) -> list[Row]:
        outside = " AND ".join(f"({condition(each, catalog)}) IS FALSE" for each in others)
        places = (condition(limits, catalog), condition(core, catalog), outside)
        return [catalog.rows(f"SELECT {counts} FROM attempts WHERE {among} AND {each}")[0] for each in places]

    counts = f"""
        count(*) AS attempts, count(*) FILTER ({training.trained}) AS episodes,
        count(*) FILTER ({data.kept} AND outcome = 'success') AS kept,
        count(*) FILTER ({training.trained} AND outcome = 'success') AS shown
    """
    whole, inside, rest = tally(data, counts, FINISHED)
    _, asked, asked_elsewhere = (row["n"] for row in tally(rollouts, "count(*) AS n", JUDGED))
    found = Support(whole["attempts"], whole["episodes"])
    there = f"{count(whole['episodes'], 'training episode')} from {count(whole['attempts'], 'attempt')}"
    due = rest["shown"] * asked / max(asked_elsewhere, 1)
    usual_yield = rest["kept"] / rest["attempts"] if rest["attempts"] else 1
    cause: Cause
    if not inside["attempts"] or _beyond_reach(limits, rollouts, data) > _MOST:
        edge = ", short of where most rollouts fail" * bool(whole["attempts"])
        cause, why = "never_attempted", f"It has {there}{edge}. Widen the range."
    elif inside["shown"] >= max(_DENSE * due, SPARSE_BELOW):
        cause, why = "covered", f"It has {there}, about as dense as elsewhere. More is unlikely to help."
    elif expert_fails(inside["attempts"], inside["kept"], usual_yield):
        cause = "expert_failed"
        why = f"It has {there}, against a yield of {percent(usual_yield)} elsewhere. Mend the expert."
    elif inside["kept"] >= SPARSE_BELOW and not inside["shown"]:
        cause, why = "never_attempted", f"It has {there}: the split keeps the others out of training."
    else:
        dense = (
            f", which is {percent(inside['shown'] / due)} of the density elsewhere"
            if inside["shown"] < due
            else ""
        )
        cause, why = "thin", f"It has {there}{dense}. Collect more."
    return replace(found, cause=cause, explanation=why)


def expert_fails(attempts: int, kept: int, usual_yield: float) -> bool:
    hoped = usual_yield * attempts
    return hoped >= SPARSE_BELOW and kept < _YIELD * hoped


def _unknown(limits: list[Limit], policy: Policy, data: Catalog) -> str | None:
    for limit in limits:
        if not limit.is_recorded(data):
            return f"The training data does not record {limit.parameter}."
        if limit.categories:
            ours, theirs = (
                set(each.column(f"SELECT DISTINCT {column_of(limit.parameter, each)} FROM attempts")) - {None}
                for each in (policy.catalog, data)
            )
            if not ours & theirs:
                return f"The training data has other names for every {limit.parameter} than the rollouts."
    return None


def _core(limit: Limit, region: str, rollouts: Catalog) -> Limit:
    if limit.categories:
        return limit
    column = column_of(limit.parameter, rollouts)
    depth = f"least({', '.join(f'abs({column} - {cut!r})' for cut in limit.cuts)})"
    margin = _MARGIN * (rollouts.value(f"SELECT median({depth}) FROM attempts WHERE {region}") or 0)
    low, high = (
        None if cut is None else cut + step for cut, step in ((limit.low, margin), (limit.high, -margin))
    )
    return Limit(parameter=limit.parameter, low=low, high=high)


def _beyond_reach(limits: list[Limit], rollouts: Catalog, data: Catalog) -> float:
    """The share of the region's failures that lie outside all that training drew, or was asked to."""
    beyond = ["false"]
    for parameter in data.parameters:
        if any(limit.parameter == parameter.name and limit.cuts for limit in limits):
            drawn = data.extremes(parameter)
            if reach := [end for end in (*drawn, *(parameter.bounds or ())) if end is not None]:
                column = f"comparable({column_of(parameter.name, rollouts)})"
                beyond.append(
                    f"{column} NOT BETWEEN comparable({min(reach)!r}) AND comparable({max(reach)!r})"
                )
    share: float | None = rollouts.value(f"""
        SELECT avg((({" OR ".join(beyond)}) IS TRUE)::INT) FROM attempts
        WHERE outcome = 'failure' AND {condition(limits, rollouts)}
    """)
    return share or 0
