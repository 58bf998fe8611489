"""Which draws their declared distribution could not have given."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.recorder.declarations import Column
from dr_audit.schemas import Distribution, LogUniform, Parameter, Uniform
from dr_audit.schemas.parts import can_give, in_bucket, parts_of


def strays(
    parameter: Parameter, drawn: Column, stages: Column, buckets: Column
) -> Iterator[tuple[NDArray[np.intp], str]]:
    """Positions of the draws outside the distribution in force, with that distribution in words."""
    if len(drawn) == 1 and not parameter.stages and _plainly_inside(parameter.distribution, drawn[0]):
        return
    by_stage = {stage.name: stage.distribution for stage in parameter.stages}
    cases: dict[tuple[str | None, str | None], Any] = {(None, None): range(len(drawn))}
    if by_stage or any(buckets):
        cases = {}
        for position, case in enumerate(zip(stages, buckets, strict=True)):
            cases.setdefault(case, []).append(position)
    for (stage, bucket), positions in cases.items():
        candidates = [by_stage.get(stage or "", parameter.distribution)]
        if stage is None and by_stage:
            # With no stage named, any of them may be the one in force.
            candidates += by_stage.values()
        if not (known := [candidate for candidate in candidates if candidate is not None]):
            continue
        parts = in_bucket([part for candidate in known for part in parts_of(candidate)], bucket)
        allowed = can_give(parts, [drawn[at] for at in positions] if len(cases) > 1 else drawn)
        if not allowed.all():
            where = (f" in stage {stage}" if stage in by_stage else "") + (
                f", bucket {bucket}" if bucket else ""
            )
            yield np.array(positions)[~allowed], " or ".join(map(str, known)) + where


def _plainly_inside(distribution: Distribution | None, value: Any) -> bool:
    """The usual case, for which arrays of one number would take longer than writing it down."""
    if not isinstance(distribution, Uniform | LogUniform):
        return False
    return isinstance(value, float) and distribution.low <= value <= distribution.high
