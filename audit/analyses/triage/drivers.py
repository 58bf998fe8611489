"""The drivers as people and programs read them."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import AliasChoices, ConfigDict, Field

from dr_audit.audit.analyses.triage.causes import Cause, Side
from dr_audit.audit.analyses.triage.rates import FAILED, FINISHED, Rate
from dr_audit.audit.analyses.triage.sample import Sample
from dr_audit.audit.analyses.triage.search import Found
from dr_audit.audit.catalog import Catalog, literal
from dr_audit.audit.foundation.document import NumberOrText
from dr_audit.schemas.base import Model
from dr_audit.schemas.distributions import truth

_LISTED_CATEGORIES = 6


class Interval(Model):
    low: float
    """Its lower end."""
    high: float
    """Its upper end."""
    interval: Literal["95% likelihood ratio"] = "95% likelihood ratio"
    """The kind of interval that it is."""


class Driver(Model):
    """A drawn parameter that goes with failure."""

    model_config = ConfigDict(serialize_by_alias=True)

    parameter: str
    """The parameter's name."""
    shape: Literal["threshold", "band", "category"]
    """Whether failure lies on one side of a value, in or around a range, or in some categories."""
    threshold: float | None = None
    """The value that divides failures from successes. Null for another shape."""
    fails: Literal["below", "above"] | None = None
    """The side of the threshold on which attempts fail."""
    threshold_interval: Interval | None = None
    """The thresholds that the attempts also allow."""
    gradual: bool = False
    """The failure rate rises over a stretch, and the threshold is where it is halfway."""
    band: tuple[float, float] | None = None
    """The two ends of the range. Null for another shape."""
    fails_in_band: bool | None = None
    """False if it is both ends of the range that fail."""
    categories: list[str] | None = None
    """Those that fail."""
    partner: str | None = Field(
        default=None, serialization_alias="with", validation_alias=AliasChoices("with", "partner")
    )
    """The earlier driver without which this one does not matter."""
    alternatives: list[str] = []
    """Parameters that move with it so closely that any of them may be the cause in its place."""
    reverses: bool = False
    """With both on their other sides, attempts fail too."""
    summary: str
    """Its whole cause in words. This and the fields down to `example` are the same for partners."""
    condition: str
    """The same as a filter on `attempts`."""
    failures_inside: Rate
    """Where this cause holds and no earlier one does, so that each attempt counts for one cause."""
    inside_condition: str
    """The filter on `attempts` for the region of `failures_inside`."""
    failures_outside: Rate
    """Where no cause holds."""
    outside_condition: str
    """The filter on `attempts` for the region of `failures_outside`."""
    usual_reason: str | None
    """The commonest reason of the failures inside."""
    example: int | None
    """A typical attempt that failed there."""
    safe_value: NumberOrText | None
    """A value to replay the example with: the nominal if that is on the good side, else a usual success's."""
    p_value: float
    """With the other drivers held still, and corrected for everything that was tried."""
    builds: int | None
    """For a parameter drawn at build: how many builds, not attempts, the evidence is."""


class Bystander(Model):
    parameter: str
    """The parameter's name."""
    moves_with: str
    """A driver, or the run, stage or level."""
    could_be_the_cause: bool
    """The attempts do not tell it apart from that driver."""


def describe_drivers(catalog: Catalog, sample: Sample, found: Found, causes: list[Cause]) -> Iterator[Driver]:
    conditions = [_condition(cause, catalog) for cause in causes]
    # An attempt that lacks a draw may lie in that cause's region, so it is not known to be elsewhere.
    known = dict.fromkeys(_is_finite(side, catalog) for cause in causes for side in _patchy(cause))
    outside = " AND ".join([*(f"NOT ({condition})" for condition in conditions), *known])
    for place, (cause, condition) in enumerate(zip(causes, conditions, strict=True)):
        inside = " AND ".join([condition, *(f"({earlier}) IS NOT TRUE" for earlier in conditions[:place])])
        shared: dict[str, Any] = {
            "summary": _summary(cause),
            "condition": condition,
            "failures_inside": _failures(catalog, f"{sample.among} AND {inside}"),
            "inside_condition": inside,
            "failures_outside": _failures(catalog, f"{sample.among} AND {outside}"),
            "outside_condition": outside,
        }
        shared["usual_reason"] = catalog.value(f"""
            SELECT failure_reason FROM attempts WHERE {FAILED} AND {sample.among} AND {inside}
            GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1
        """)
        others = conditions[:place] + conditions[place + 1 :]
        shared["example"] = _example(catalog, cause, others, shared["usual_reason"])
        for side in cause.sides:
            factor, first = side.part.factor, side is cause.sides[0]
            yield Driver(
                parameter=factor.name,
                partner=None if first else cause.sides[0].part.factor.name,
                alternatives=found.alternatives(factor),
                reverses=cause.or_on_neither and not first,
                safe_value=_safe_value(sample, side),
                p_value=math.exp(found.log_p[factor]),
                builds=int(factor.known.sum()) if factor.builds else None,
                **_shape(side),
                **shared,
            )


def describe_bystanders(sample: Sample, found: Found) -> list[Bystander]:
    return [
        Bystander(
            parameter=follower.factor.name,
            moves_with=follower.leader.name if follower.leader else "the " + " or ".join(sample.strata_names),
            could_be_the_cause=follower.could_be_the_cause,
        )
        for follower in found.followers
    ]


def _failures(catalog: Catalog, condition: str) -> Rate:
    (row,) = catalog.rows(f"""
        SELECT count(*) FILTER ({FAILED}) AS count, count(*) AS total
        FROM attempts WHERE {FINISHED} AND {condition}
    """)
    return Rate.of(**row)


def _shape(side: Side) -> dict[str, Any]:
    part = side.part
    if part.factor.categories:
        return {"shape": "category", "categories": _failing_categories(side)}
    if part.cuts[1:]:
        return {"shape": "band", "band": part.cuts, "fails_in_band": side.fails_inside}
    return {
        "shape": "threshold",
        "threshold": part.cuts[0],
        "gradual": side.is_gradual,
        "fails": "above" if side.fails_inside else "below",
        "threshold_interval": side.plausible and Interval(low=side.plausible[0], high=side.plausible[1]),
    }


def _failing_categories(side: Side) -> list[str]:
    chosen, names = set(side.part.categories), side.part.factor.categories or []
    return sorted(name for code, name in enumerate(names) if (code in chosen) == side.fails_inside)


def _summary(cause: Cause) -> str:
    def words(side: Side) -> str:
        name, cuts = side.part.factor.name, [f"{cut:.4g}" for cut in side.part.cuts]
        declared = side.part.factor.parameter and side.part.factor.parameter.declaration
        # Under `scale`, the unit is the nominal value's and the draw is a ratio.
        unit = f" {declared.unit}" if declared and declared.unit and declared.operation != "scale" else ""
        if not cuts:
            failing = _failing_categories(side)
            more = f" or {len(failing) - _LISTED_CATEGORIES} more" if failing[_LISTED_CATEGORIES:] else ""
            return f"{name} is {' or '.join(failing[:_LISTED_CATEGORIES])}{more}"
        if side.part.factor.parameter and side.part.factor.parameter.is_boolean:
            return f"{name} is {truth(side.fails_inside)}"
        if not cuts[1:]:
            return f"{name} is {'above' if side.fails_inside else 'below'} {cuts[0]}{unit}"
        where = "between {} and {}" if side.fails_inside else "below {} or above {}"
        return f"{name} is {where.format(*cuts)}{unit}"

    return " and ".join(map(words, cause.sides)) + ", or neither is" * cause.or_on_neither


def _column(side: Side, catalog: Catalog) -> str:
    factor = side.part.factor
    return factor.parameter.sql if factor.parameter else catalog.names.spelling(factor.name, "attempts")


def _condition(cause: Cause, catalog: Catalog) -> str:
    def sql(side: Side) -> str:
        column, cuts = _column(side, catalog), side.part.cuts
        if not cuts:
            return f"{column} IN ({', '.join(map(literal, _failing_categories(side)))})"
        if not cuts[1:]:
            return f"{column} {'>' if side.fails_inside else '<='} {cuts[0]!r}"
        return f"{column} {'' if side.fails_inside else 'NOT '}BETWEEN {cuts[0]!r} AND {cuts[1]!r}"

    conditions = [sql(side) for side in cause.sides]
    if cause.or_on_neither:
        conditions = ["({}) = ({})".format(*conditions)]
    return " AND ".join([*conditions, *(_is_finite(side, catalog) for side in _patchy(cause))])


def _patchy(cause: Cause) -> list[Side]:
    """Those whose number some attempts lack."""
    return [side for side in cause.sides if side.part.cuts and not side.part.factor.known.all()]


def _is_finite(side: Side, catalog: Catalog) -> str:
    # To SQL, NaN is above every number.
    return f"isfinite({_column(side, catalog)})"


def _example(catalog: Catalog, cause: Cause, others: list[str], reason: str | None) -> int | None:
    """One that can be watched, that no other cause explains, and that lies well inside this one."""
    column = _column(cause.sides[0], catalog)
    example: int | None = catalog.value(
        f"""
        SELECT attempt FROM attempts
        WHERE {FAILED} AND {_condition(Cause(cause.sides), catalog)}
        ORDER BY
            episode_index IS NULL
                AND attempt NOT IN (SELECT attempt FROM recorded_attempts WHERE trace NOT NULL),
            ({" OR ".join(f"({other})" for other in others) or "1 = 0"}) IS TRUE,
            outcome = 'crashed', failure_reason IS DISTINCT FROM $reason,
            abs(percent_rank() OVER (ORDER BY {column}) - 0.5), attempt
        LIMIT 1
        """,
        reason=reason,
    )
    return example


def _safe_value(sample: Sample, side: Side) -> float | str | None:
    factor = side.part.factor
    values = factor.per_attempt(factor.values)
    good = np.sort(values[~side.attempts & ~sample.failed & ~np.isnan(values)])
    if factor.parameter is None or not len(good):
        return None
    declared = factor.parameter.declaration
    nominal = declared.nominal_draw if declared else None
    if factor.categories:
        safe = set(factor.categories) - set(_failing_categories(side))
        return nominal if nominal in safe else factor.categories[np.bincount(good.astype(int)).argmax()]
    if isinstance(nominal, float) and (np.searchsorted(side.part.cuts, nominal) == 1) != side.fails_inside:
        return nominal
    return float(f"{good[len(good) // 2]:.4g}")
