"""Which draws their declared distribution could not have given."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.recorder.declarations import Column
from dr_audit.schemas import Choice, Constant, Distribution, Mixture, Parameter

# A draw made in float32 may pass a bound written in float64 by a rounding error.
_TOLERANCE = 1e-6


def strays(
    parameter: Parameter, drawn: Column, stages: Column, buckets: Column
) -> Iterator[tuple[NDArray[np.intp], str]]:
    """Positions of the draws outside the distribution in force, with that distribution in words."""
    by_stage = {stage.name: stage.distribution for stage in parameter.stages}
    cases: dict[tuple[str | None, str | None], Any] = {(None, None): slice(None)}
    if by_stage or any(buckets):
        cases = {}
        for position, case in enumerate(zip(stages, buckets, strict=True)):
            cases.setdefault(case, []).append(position)
    values = np.array(drawn, dtype=float if set(map(type, drawn)) == {float} else object)
    for (stage, bucket), positions in cases.items():
        candidates = [by_stage.get(stage or "", parameter.distribution)]
        if stage is None and by_stage:
            # With no stage named, any of them may be the one in force.
            candidates += by_stage.values()
        if not (known := [candidate for candidate in candidates if candidate is not None]):
            continue
        allowed = np.any([_allows(candidate, values[positions], bucket) for candidate in known], axis=0)
        if not allowed.all():
            where = (f" in stage {stage}" if stage in by_stage else "") + (
                f", bucket {bucket}" if bucket else ""
            )
            yield np.arange(len(values))[positions][~allowed], " or ".join(map(str, known)) + where


def _allows(distribution: Distribution, values: NDArray[Any], bucket: str | None) -> NDArray[np.bool_]:
    allowed = np.zeros(len(values), bool)
    if isinstance(distribution, Mixture):
        for case in distribution.buckets:
            if bucket in (None, case.name):
                allowed |= _allows(case.distribution, values, None)
        return allowed
    numbers = values
    if values.dtype == object:
        allowed |= [value is None for value in values]
        numbers = np.array([value if isinstance(value, float) else np.nan for value in values])
    if isinstance(distribution, Choice | Constant):
        for option in distribution.options if isinstance(distribution, Choice) else [distribution.value]:
            allowed |= values == option if isinstance(option, str) else _within(numbers, option, option)
        return allowed
    bounds = distribution.bounds()
    return allowed | (np.isfinite(numbers) if bounds is None else _within(numbers, *bounds))


def _within(numbers: NDArray[Any], low: float, high: float) -> NDArray[np.bool_]:
    return (numbers >= low - _TOLERANCE * abs(low)) & (numbers <= high + _TOLERANCE * abs(high))
