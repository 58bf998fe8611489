"""Whether two tracks are closer than chance would bring them in this dataset.

If episodes vary in `m` dimensions, a track's nearest neighbour is within a share `r` of the distance to its
third nearest with a probability of at most `2 r^m`. That, times the number of tracks that had such a chance,
is how many such pairs a healthy dataset would have.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dr_audit.audit.analyses.copies.alignment import (
    NEIGHBOURS,
    Alignments,
    align_nearest,
    measure,
    neighbour_ranks,
)
from dr_audit.audit.analyses.copies.candidates import candidates
from dr_audit.audit.analyses.copies.tracks import Floats, Integers, Tracks


class Closeness(IntEnum):
    NEAR = 1
    """Only frames can tell."""
    DOUBTFUL = 2
    FAR_CLOSER = 3


# The most pairs that chance may be expected to give, for each closeness.
_CHANCE = {Closeness.NEAR: 1e-2, Closeness.DOUBTFUL: 1e-3, Closeness.FAR_CLOSER: 1e-4}
# A kind of difference that the dataset's other neighbours do not have is evidence too, worth this factor.
_ALTERED, _FAINT = 50, 5
_OTHER_DIMENSIONS = 2.5
# Among more tracks than this, some come so close by chance that only the dataset's own noise parts them.
_TOO_FEW_TO_COINCIDE = 200
# In spreads of the values: float rounding, and the most that is a slight change.
EQUAL, _SLIGHT = 2e-6, 0.2
# Bounds on the distance between neighbours; the upper one also stands in where there are none.
_USUAL_DISTANCE = (1e-3, 0.4)


@dataclass(frozen=True)
class Link:
    first: int
    second: int
    shift: int
    closeness: Closeness
    difference: float
    usual: float
    """How far the tracks' other neighbours are."""


def close_tracks(tracks: Tracks) -> list[Link]:
    """Closest first."""
    if len(tracks) < 2:
        return []
    pairs, glance = align_nearest(tracks, candidates(tracks))
    if not len(pairs):
        return []
    ranks = neighbour_ranks(pairs)
    distances = np.full((len(tracks), NEIGHBOURS), np.nan)
    listed = ranks < NEIGHBOURS
    distances[pairs[:, :2][listed], ranks[listed]] = np.column_stack([glance, glance])[listed]
    third = np.fmin(distances[:, -1], _USUAL_DISTANCE[1])
    # A track's closest pair, and any other that is clearly closer than its neighbours.
    local = third[pairs[:, :2]].min(axis=1)
    chosen = (glance < _SLIGHT * 1.5) & ((ranks == 0).any(axis=1) | (glance < local / 2))
    found = measure(tracks, pairs[chosen])
    ordinary = measure(tracks, pairs[:: len(pairs) // 512 + 1])

    closeness, usual = _closeness(found, ordinary, local[chosen], third, _dimensions(distances))
    return [
        Link(first, second, shift, Closeness(closeness[i]), float(found.difference[i]), float(usual[i]))
        for i in np.flatnonzero(closeness)
        for first, second, shift in [found.pairs[i].tolist()]
    ]


def _dimensions(distances: Floats) -> float:
    """A cautious estimate. It leaves out the nearest neighbour, which may be a copy."""
    second, third = distances[distances[:, -1] > 0, -2:].T
    if len(third) < 8:
        return 2.0
    ratio = np.clip(np.median(second / third), 0.1, 0.99)
    return float(np.clip(0.9 * np.log(0.5) / (2 * np.log(ratio)), 1, 4))


def _closeness(
    found: Alignments, ordinary: Alignments, local: Floats, third: Floats, dimensions: float
) -> tuple[Integers, Floats]:
    """Each pair's closeness, or 0, and the distance between neighbours that it was judged against."""
    noisy = found.noise > 0.55 * found.difference
    least_noise, usual_noise = np.quantile(ordinary.noise, [0.1, 0.5])
    # Noise that was added is in every row, also where the episodes themselves are calm.
    steady = np.where(found.calm > found.noise / 2, found.noise, found.calm)
    added_noise = noisy & (steady > 2 * np.median(ordinary.calm))
    # Where episodes set out from one pose, two that differ as much there as later are offset or scaled.
    one_home = np.median(ordinary.opening / np.maximum(ordinary.difference, EQUAL)) < 0.15
    offset = one_home & (found.opening > np.maximum(0.4 * found.difference, 4 * found.noise))
    offset &= ~noisy & (found.pairs[:, 2] == 0)
    altered = added_noise | offset

    # An episode copied many times has only its copies for neighbours.
    usual = np.maximum(local, np.where(altered, np.median(third), noisy * _USUAL_DISTANCE[0]))
    share = found.distance / np.maximum(usual, EQUAL)
    # These differences leave the few directions in which the episodes themselves vary.
    own_noise = (usual_noise < 1.5 * least_noise) & (found.noise > least_noise / 2)
    faint = noisy & ~own_noise & (share < 0.015) & (len(third) <= _TOO_FEW_TO_COINCIDE)
    foreign = altered | faint
    each = 2 * share ** np.where(foreign, max(dimensions, _OTHER_DIMENSIONS), dimensions)
    # Only as noisy a track could have made so noisy a pair.
    as_noisy = len(each) - np.searchsorted(np.sort(steady), steady / 2)
    expected = (
        each
        * np.where(added_noise, as_noisy, len(third))
        / np.select([altered, faint], [_ALTERED, _FAINT], 1)
    )
    for kind in (noisy, offset, ~noisy & ~offset):
        expected[kind] = _borne_out(expected[kind])
    closeness = np.sum([expected < most for most in _CHANCE.values()], axis=0) * (share < 1 / 3)
    rare = (added_noise & (as_noisy <= max(len(third) // 20, 4))) | (offset & (offset.sum() <= 4))
    closeness = np.maximum(closeness, rare & (share < 2)) * (found.difference < _SLIGHT)
    # A copy is near its original's neighbours too.
    least = np.full(len(third), np.inf)
    np.minimum.at(least, found.pairs[:, :2], found.distance[:, None])
    closeness *= (found.distance < 1.25 * least[found.pairs[:, :2]].max(axis=1)) | (share < 0.02)
    return np.where(found.difference < EQUAL, Closeness.FAR_CLOSER, closeness), usual


def _borne_out(expected: Floats) -> Floats:
    """Many unlikely pairs support each other, as in Benjamini and Hochberg's procedure."""
    order = np.argsort(expected)
    adjusted = np.empty_like(expected)
    adjusted[order] = np.minimum.accumulate((expected[order] / np.arange(1, len(order) + 1))[::-1])[::-1]
    return adjusted
