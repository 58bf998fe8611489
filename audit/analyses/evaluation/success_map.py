"""Success over one or two factors, with the training data's density in the same cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dr_audit.audit.analyses.bins import cut
from dr_audit.audit.analyses.coverage import Axis
from dr_audit.audit.analyses.evaluation.limits import Limit, column_of
from dr_audit.audit.analyses.evaluation.policy import JUDGED, TASK
from dr_audit.audit.analyses.evaluation.report import Evaluation
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.arrays import Integers

_BINS = 5

Place = tuple[int, int]


@dataclass(frozen=True)
class SuccessMap:
    """Arrays are indexed by the bin across and the bin up."""

    axes: list[Axis]
    successes: dict[str, Integers]
    """By policy. One that does not record the factors is absent."""
    judged: dict[str, Integers]
    training: Integers | None
    """Episodes. None without training data, or if it does not record the factors."""

    def rate(self, policy: str, place: Place) -> float | None:
        judged = self.judged[policy][place]
        return float(self.successes[policy][place] / judged) if judged else None

    def place(self, place: Place) -> str:
        return ", ".join(
            f"{axis.name} {axis.bins[at].label}" for axis, at in zip(self.axes, place, strict=False)
        )

    def condition(self, place: Place, catalog: Catalog) -> str:
        bins = zip(self.axes, place, strict=False)
        return " AND ".join(axis.bins[at].condition(column_of(axis.name, catalog)) for axis, at in bins)


def factors(evaluation: Evaluation) -> list[str]:
    """All that vary: those of the weak regions first."""
    weak = [limit.parameter for region in evaluation.report.weak_regions for limit in region.limits]
    drawn = [
        p.name for each in evaluation.policies for p in each.conditions if f"draw.{p.name}" in each.varying
    ]
    tasks = [TASK for each in evaluation.policies if TASK in each.varying]
    return list(dict.fromkeys([*weak, *drawn, *tasks]))


def leading_factors(evaluation: Evaluation) -> list[str]:
    """At most two, and if possible ones that every policy records."""
    varying = factors(evaluation)
    common = [
        name for name in varying if all({name, f"draw.{name}"} & p.marks.keys() for p in evaluation.policies)
    ]
    return (common or varying)[:2]


def leading_map(evaluation: Evaluation) -> SuccessMap | None:
    by = leading_factors(evaluation)
    return success_map(evaluation, by) if by else None


def success_map(evaluation: Evaluation, by: Sequence[str]) -> SuccessMap:
    """`by` is one or two of `factors`."""
    axes = [_axis(evaluation, name) for name in by]
    policies = [policy for policy in evaluation.policies if all(_has(policy.catalog, axis) for axis in axes)]
    data = evaluation.training
    return SuccessMap(
        axes,
        {policy.name: _counts(policy.catalog, axes, "outcome = 'success'") for policy in policies},
        {policy.name: _counts(policy.catalog, axes, JUDGED) for policy in policies},
        _counts(data.catalog, axes, data.trained)
        if data and all(_has(data.catalog, a) for a in axes)
        else None,
    )


def _axis(evaluation: Evaluation, name: str) -> Axis:
    found = [
        (next((p for p in catalog.parameters if p.name == name), None), catalog)
        for catalog in (policy.catalog for policy in evaluation.policies)
        if name == TASK or any(p.name == name and p.has_draws for p in catalog.parameters)
    ]
    columns = [each.table(f"SELECT {column_of(name, each)} FROM attempts").column(0) for _, each in found]
    values = pa.chunked_array(
        [chunk for each in columns if each.type == columns[0].type for chunk in each.chunks]
    )
    return Axis(name=name, expression=name, bins=cut(values, _BINS, found[0][0]).bins)


def _has(catalog: Catalog, axis: Axis) -> bool:
    names = [value for value in axis.bins[0].values or () if isinstance(value, str)]
    return Limit(parameter=axis.name, categories=names).is_recorded(catalog)


def _counts(catalog: Catalog, axes: list[Axis], among: str) -> Integers:
    def place(axis: Axis) -> str:
        column = column_of(axis.name, catalog)
        cases = (f"WHEN {each.condition(column)} THEN {at}" for at, each in enumerate(axis.bins))
        return f"CASE {' '.join(cases)} END"

    counts = np.zeros([*(len(axis.bins) for axis in axes), 1][:2], np.int64)
    x, y = [*map(place, axes), "0"][:2]
    for row in catalog.rows(
        f"SELECT {x} AS across, {y}::INT AS up, count(*) AS n FROM attempts WHERE {among} GROUP BY 1, 2"
    ):
        if row["across"] is not None and row["up"] is not None:
            counts[row["across"], row["up"]] = row["n"]
    return counts
