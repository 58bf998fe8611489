"""Two attempts side by side: a success to compare with, the draws that differ, and where the motion parts.

The two may be of different datasets, as an attempt and its replay are.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dr_audit.audit.analyses.details import DrawnValue, attempt_row, drawn_values
from dr_audit.audit.analyses.series import Series, footage_series
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.footage import attempt_footage
from dr_audit.audit.foundation.document import NumberOrText
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.schemas.base import Model

# Two motions part where a value differs by this share of the ground that it covers.
PARTING_SHARE = 0.1
DRAW_TOLERANCE = 1e-9
_VISUAL = ("appearance", "sensor")

_VISUAL_WEIGHT = 0.1


@dataclass(frozen=True)
class AttemptIn:
    catalog: Catalog
    attempt: int


class Difference(Model):
    parameter: str
    """The parameter's name."""
    frame: int | None
    """For a draw made during the attempt: when."""
    first: NumberOrText | None
    """What the first attempt drew, which in a replay is the recorded one. Null if it has no such draw."""
    second: NumberOrText | None
    """What the second attempt drew. Null if it has no such draw."""
    unit: str | None
    """The parameter's unit, if it declares one."""
    size: float
    """As a share of the parameter's range; 1 for another category, or a draw that only one side has."""


class Parting(Model):
    frame: int | None
    """The first frame at which the two differ; null if they never do."""
    series: str | None
    """The value that differs there; null if one attempt merely ends first."""
    largest_gap: float
    """Over all values and shared frames."""
    frame_counts: tuple[int, int]
    """How many frames the first attempt has, and how many the second."""

    def __str__(self) -> str:
        if self.frame is None:
            return "the trajectories never part"
        if self.series is None:
            return f"the trajectories agree until one ends, after {self.frame} frames"
        return f"the trajectories part at frame {self.frame}, in {self.series}"


class Comparison(Model):
    differences: list[Difference]
    """The largest first."""
    parting: Parting | None
    no_parting_because: str | None


def most_similar_success(catalog: Catalog, attempt: int) -> int | None:
    """The nearest by draws, among those that can be watched and have the same task, if there are any."""
    (row,) = catalog.attempt_rows([attempt])
    draws = {p.name: row[p.column] for p in catalog.parameters if p.has_draws}
    visual = (p for p in catalog.parameters if p.declaration and p.declaration.category in _VISUAL)
    weights = {parameter.name: _VISUAL_WEIGHT for parameter in visual}
    others = f"outcome = 'success' AND attempt <> {attempt:d}"
    return most_similar(catalog, others, row["task"], draws, weights, attempt)


def most_similar(
    catalog: Catalog,
    among: str,
    task: str | None,
    draws: Mapping[str, float | str | None],
    weights: Mapping[str, float],
    near: int = 0,
) -> int | None:
    """Of the attempts that meet `among`: one with an episode and that task if it can, and the nearest draws.

    A weight is 1 unless given. Of attempts that are as similar, it is the one whose number is nearest `near`.
    """
    facts = "attempt, episode_index IS NULL, task IS DISTINCT FROM $task::TEXT"
    query = f"SELECT {facts} FROM attempts WHERE {among}"
    attempts, unkept, other_task = (column.to_numpy() for column in catalog.table(query, task=task).columns)
    rank = 2 * unkept + other_task
    attempts = attempts[rank == rank.min(initial=3)]
    distances, spreads = np.zeros(len(attempts)), _spreads(catalog)
    for parameter in (p for p in catalog.parameters if p.has_draws and p.name in draws):
        ours, theirs = draws[parameter.name], catalog.drawn(parameter, attempts)
        gaps = np.zeros(len(attempts))
        if parameter.is_categorical:
            gaps += theirs.to_numpy() != ours
        elif parameter.name in spreads and isinstance(ours, float):
            with np.errstate(all="ignore"):  # a missing draw is as far away as any
                gaps = np.fmin(((theirs.to_numpy() - ours) / spreads[parameter.name]) ** 2, 1)
        distances += weights.get(parameter.name, 1) * gaps
    best = np.lexsort((attempts, np.abs(attempts - near), distances))[:1]
    return int(attempts[best[0]]) if len(best) else None


def compare(first: AttemptIn, second: AttemptIn, tolerance: float | None = None) -> Comparison:
    """With a `tolerance`, any value that differs by more parts the trajectories; else only a visible gap."""
    differences = differing_draws(first, second)
    try:
        parting = find_parting(_series(first), _series(second), tolerance)
    except UnreadableError as error:
        return Comparison(differences=differences, parting=None, no_parting_because=str(error))
    return Comparison(differences=differences, parting=parting, no_parting_because=None)


def differing_draws(first: AttemptIn, second: AttemptIn) -> list[Difference]:
    ours, theirs = _draws(first), _draws(second)
    spreads = _spreads(first.catalog)
    differences = []
    for key, draw in (theirs | ours).items():
        one, other = (side[key].value if key in side else None for side in (ours, theirs))
        size = float(one != other)
        if isinstance(one, float) and isinstance(other, float):
            if math.isclose(one, other, rel_tol=DRAW_TOLERANCE) or repr(one) == repr(other):
                continue
            spread = spreads.get(draw.parameter) or max(abs(one), abs(other))
            size = abs(one - other) / spread if math.isfinite(one - other) else 1
        if size:
            differences.append(
                Difference(parameter=key[0], frame=key[1], first=one, second=other, unit=draw.unit, size=size)
            )
    return sorted(differences, key=lambda difference: -difference.size)


def find_parting(first: list[Series], second: list[Series], tolerance: float | None = None) -> Parting:
    """Raises UnreadableError if the two have no value in common."""
    theirs = {(series.feature, series.position): series for series in second}
    pairs = [(ours, theirs[key]) for ours in first if (key := (ours.feature, ours.position)) in theirs]
    if not pairs or not min(counts := (len(pairs[0][0].values), len(pairs[0][1].values))):
        raise UnreadableError("the two attempts have no recorded value in common")
    shared = min(counts)
    one, other = (np.column_stack([pair[side].values[:shared] for pair in pairs]) for side in (0, 1))
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    with np.errstate(invalid="ignore"):
        gaps = np.where(same, 0, np.nan_to_num(np.abs(one - other), nan=np.inf, posinf=np.inf))
    excess = gaps / np.maximum(_visible_gaps(pairs) if tolerance is None else tolerance, 1e-12)
    apart = np.flatnonzero((excess > 1).any(axis=1))
    frame, name = None if counts[0] == counts[1] else shared, None
    if len(apart):
        frame = int(apart[0])
        series = pairs[excess[frame].argmax()][0]
        name = series.feature if series.label == series.feature else f"{series.feature}.{series.label}"
    return Parting(frame=frame, series=name, largest_gap=gaps.max(), frame_counts=counts)


def _visible_gaps(pairs: list[tuple[Series, Series]]) -> list[float]:
    """A value that hardly moves is judged by its neighbours' motion, or its noise would count."""
    covered, widest = [], defaultdict[str, float](float)
    for ours, theirs in pairs:
        values = np.concatenate([ours.values, theirs.values])
        finite = values[np.isfinite(values)]
        covered.append(float(np.ptp(finite)) if len(finite) else 0.0)
        widest[ours.group] = max(widest[ours.group], covered[-1])
    return [
        PARTING_SHARE * max(ground, widest[ours.group] * (0.01 if ours.is_gripper else 0.5))
        for (ours, _), ground in zip(pairs, covered, strict=True)
    ]


def _series(side: AttemptIn) -> list[Series]:
    series = footage_series(side.catalog, attempt_footage(side.catalog, side.attempt))
    if not series:
        raise UnreadableError(f"attempt {side.attempt} has no recorded trajectory")
    return series


def _draws(side: AttemptIn) -> dict[tuple[str, int | None], DrawnValue]:
    values = drawn_values(side.catalog, attempt_row(side.catalog, side.attempt))
    return {(value.parameter, value.frame): value for value in values}


def _spreads(catalog: Catalog) -> dict[str, float]:
    numbers = [p for p in catalog.parameters if p.has_draws and not p.is_categorical]
    ends = {p.name: p.bounds or catalog.extremes(p) for p in numbers}
    spreads = {name: high - low for name, (low, high) in ends.items() if low is not None}
    return {name: spread for name, spread in spreads.items() if spread and math.isfinite(spread)}
