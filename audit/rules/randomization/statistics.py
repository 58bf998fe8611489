"""Tests of a sample. Each gives a p-value that errs on the high side, so that false alarms stay in budget.

SciPy is slow to import, so it is asked only where a normal approximation has raised a suspicion.
"""

import math
import zlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Floats

_SUSPICIOUS_Z = 2.5
_EXACT_UP_TO = 60


def least(*p_values: float) -> float:
    """One p-value for several tests of the same sample (Bonferroni)."""
    return min(min(p_values, default=1.0) * len(p_values), 1.0) if p_values else 1.0


def binomial(hits: int, trials: int, share: float) -> float:
    """Two-sided: that `hits` of `trials` came from this share."""
    expected = trials * share
    if share >= 1 or abs(hits - expected) <= _SUSPICIOUS_Z * math.sqrt(expected * (1 - share)):
        return 1.0
    from scipy.special import bdtr, bdtrc

    return min(
        2 * float(bdtr(hits, trials, share) if hits < expected else bdtrc(hits - 1, trials, share)), 1.0
    )


def uniformity(shares: Floats) -> float:
    """That sorted values are independent and uniform from 0 to 1: by centre, spread, span and shape."""
    if len(shares) < 2:
        return 1.0
    # Both means are of uniform values, whose sum has lighter tails than a normal one.
    scale = math.sqrt(12 * len(shares))
    centre, spread = shares.mean() - 0.5, np.abs(2 * shares - 1).mean() - 0.5
    steps = np.arange(len(shares) + 1) / len(shares)
    distance = max((steps[1:] - shares).max(), (shares - steps[:-1]).max())
    return least(
        _two_sided(centre * scale),
        _two_sided(spread * scale),
        span(float(shares[-1] - shares[0]), len(shares)),
        largest_distance(distance, len(shares)),
    )


def span(share: float, size: int) -> float:
    """That `size` uniform draws cover no more than this share of their range."""
    return 1.0 if share >= 1 else share ** (size - 1) * (size - (size - 1) * share)


def largest_distance(distance: float, size: int) -> float:
    """That a sample's distribution function strays this far from the true one (the DKW bound)."""
    return min(2 * math.exp(-2 * size * max(distance, 0) ** 2), 1.0)


def ranks(values: Floats) -> NDArray[np.intp]:
    """Ties are broken at random, which keeps every rank test exact. The values seed it, so reports repeat."""
    order = np.argsort(values)
    if not np.diff(values[order]).all():
        shuffle = np.random.default_rng(zlib.crc32(values.tobytes())).permutation(len(values))
        order = shuffle[np.argsort(values[shuffle])]
    ranked = np.empty(len(values), np.intp)
    ranked[order] = np.arange(len(values))
    return ranked


def correlation(first: NDArray[np.generic], second: NDArray[np.generic]) -> float:
    a, b = (each.astype(float) - each.astype(float).mean() for each in (first, second))
    norm = math.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum() / norm) if norm else 0.0


def trend(ranked: NDArray[np.intp]) -> float:
    """That values neither rise nor fall with their position: Kendall's exact test, or Spearman's."""
    size = len(ranked)
    if size > _EXACT_UP_TO:
        return _two_sided(correlation(ranked, np.arange(size)) * math.sqrt(size - 1))
    inversions = int(np.triu(ranked[:, None] > ranked).sum())
    return min(2 * float(_inversions_cdf(size)[min(inversions, size * (size - 1) // 2 - inversions)]), 1.0)


def smoothness(ranked: NDArray[np.intp]) -> float:
    """That each value is no nearer to the one before than to any other (Bartels' rank test)."""
    n = len(ranked)
    ratio = float(np.square(np.diff(ranked), dtype=float).sum()) / max(n * (n * n - 1) / 12, 1)
    if n < 10 or (2 - ratio) * math.sqrt(n) / 2 < _SUSPICIOUS_Z:
        return 1.0
    from scipy.special import betainc

    shape = 5 * n * (n + 1) * (n - 1) ** 2 / (2 * (n - 2) * (5 * n * n - 2 * n - 9)) - 0.5
    return float(betainc(shape, shape, ratio / 4))


def _two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


@cache
def _inversions_cdf(size: int) -> Floats:
    chances = np.ones(1)
    for length in range(2, size + 1):
        chances = np.convolve(chances, np.full(length, 1 / length))
    return np.cumsum(chances)
