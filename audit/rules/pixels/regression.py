"""Least squares over episodes in order, for the rules that hold pictures against draws."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Integers

_CUTS = 64


def best_cut(size: int, misfit: Callable[[Integers], Floats]) -> int:
    """How many episodes come before the cut with the least misfit. Among many, it closes in by stages."""
    low, high = 1, size - 1
    while True:
        cuts = np.unique(np.linspace(low, high, _CUTS).round().astype(np.int64))
        best = int(misfit(cuts).argmin())
        if high - low < _CUTS:
            return int(cuts[best])
        low, high = cuts[max(best - 1, 0)], cuts[min(best + 1, len(cuts) - 1)]


def sums_before(design: Floats, measured: Floats, cuts: Integers) -> list[Floats]:
    """What `unexplained` needs, of the episodes before each cut and then of all.

    `design` is (episode, row, term) and `measured` is (episode, row, measure).
    """
    parts = []
    for start, stop in pairwise([0, *cuts, len(design)]):
        terms, values = (each[start:stop].reshape(-1, each.shape[-1]) for each in (design, measured))
        parts.append((terms.T @ terms, terms.T @ values, np.square(values).sum(axis=0)))
    return [np.cumsum(each, axis=0) for each in zip(*parts, strict=True)]


def unexplained(gram: Floats, moments: Floats, squares: Floats) -> Floats:
    """Each measure's sum of squared residuals. Leading axes broadcast."""
    fitted = np.linalg.solve(gram + 1e-7 * np.eye(gram.shape[-1]), moments)
    return np.asarray((squares - (fitted * moments).sum(axis=-2)).clip(0))


def residuals(design: Floats, measured: Floats) -> Floats:
    """What a linear fit leaves of (row, measure)."""
    return np.asarray(measured - design @ (np.linalg.pinv(design, 1e-8) @ measured))
