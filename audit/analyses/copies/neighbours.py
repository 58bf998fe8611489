"""Approximate nearest neighbours by sorting: points that are close mostly sort next to each other."""

import numpy as np

from dr_audit.audit.analyses.copies.tracks import Floats, Integers

_AXES, _BITS = 4, 15
_BIT = np.arange(_BITS)
_SPREAD_BITS = (((np.arange(2**_BITS)[:, None] >> _BIT) & 1) << (_BIT * _AXES)).sum(axis=1)


def nearest(points: Floats, seed: int, window: int = 3) -> Integers:
    """For each of two or more points, the closest of those within `window` places of it on a Z-order curve.

    Each seed lays another curve, so what one of them separates, another finds.
    """
    rng = np.random.default_rng(seed)
    axes = points @ rng.normal(size=(points.shape[1], _AXES)).astype(points.dtype)
    low, high = np.quantile(axes[:: len(axes) // 512 + 1], [0.02, 0.98], axis=0)
    cells = (axes - low) / (np.max(high - low) or 1) * 2 ** (_BITS - 3) + rng.uniform(0, 2**_BITS, _AXES)
    order = np.argsort(_SPREAD_BITS[cells.astype(np.int64) % 2**_BITS] @ 2 ** np.arange(_AXES))
    ordered = points.take(order, axis=0)
    best, steps = np.full(len(points), np.inf), np.zeros(len(points), np.int64)
    for step in range(1, min(window, len(points) - 1) + 1):
        distances = squared(ordered[step:] - ordered[:-step])
        for part, towards in ((slice(None, -step), step), (slice(step, None), -step)):
            steps[part] = np.where(distances < best[part], towards, steps[part])
            best[part] = np.minimum(best[part], distances)
    partners = np.empty_like(order)
    partners[order] = order[np.arange(len(points)) + steps]
    return partners


def squared(vectors: Floats) -> Floats:
    """The squared length along the last axis."""
    lengths: Floats = np.einsum("...i,...i->...", vectors, vectors)
    return lengths
