"""Finding the groups of episodes that look alike, from a few thumbnails of each.

Episodes are joined by their shortest distances, and parted where that leaves tight groups which lie far
apart. Looks that vary smoothly from episode to episode leave no such groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Floats, Integers, short_median
from dr_audit.audit.foundation.sets import Sets
from dr_audit.audit.foundation.work import Progress, unreported

SIDE = 32
"""Of the thumbnails."""

Pictures = NDArray[Any]
"""(episode, frame, height, width, 3), from one camera."""

NoGroups = Literal["all alike", "all different"]

# Groups lie this many times further apart than they are wide.
_SEPARATION = 3
_CELLS = 8
_CAST_RANKS = [17, 32, 46]
_BRIGHTNESS = 128
_HUES = np.array([[2, -1, -1], [1, 1, -2], [-1, 2, -1], [-2, 1, 1], [-1, -1, 2], [1, -2, 1]]) / 3
_OBJECT_CELLS = 6
# Episodes in one step, which is then quick to interrupt and stays in the processor's cache.
_BLOCK = 256


@dataclass(frozen=True)
class _Measure:
    describe: Callable[[Pictures], Floats]
    distance: Callable[[Floats, Floats], Floats]
    """From differences of descriptions, in 8-bit levels."""
    noise: float
    """Episodes that are this close always look the same."""
    most: float
    """Episodes that are further apart never do."""


def _backdrop(pictures: Pictures) -> Floats:
    """(episode, 3, cell), without what moves."""
    step = SIDE // _CELLS
    grid = short_median(np.moveaxis(pictures, 1, -1).astype(np.float32, order="C"))
    cells = grid.reshape(-1, _CELLS, step, _CELLS, step, 3).transpose(0, 5, 1, 3, 2, 4)
    return short_median(cells.reshape(len(pictures), 3, _CELLS**2, -1))


def _unlit_backdrop(pictures: Pictures) -> Floats:
    cells = _backdrop(pictures)
    return np.asarray(cells * _BRIGHTNESS / cells.mean(axis=(1, 2), keepdims=True).clip(1))


def _unrest(pictures: Pictures) -> Floats:
    return _pattern(_backdrop(pictures[:, :1]), _backdrop(pictures[:, -1:]))


def _described(describe: Callable[[Pictures], Floats], pictures: Pictures, progress: Progress) -> Floats:
    parts = []
    for start in range(0, len(pictures), _BLOCK):
        progress("Measuring pictures", start, len(pictures))
        parts.append(describe(pictures[start : start + _BLOCK]))
    return np.concatenate(parts)


def _strongest_hues(pictures: Pictures) -> Floats:
    """For each of six hues, how strong it is where it is strongest: the colours of small objects."""
    strengths = (each.reshape(-1, 3) @ _HUES.T for each in pictures)
    return np.array([np.sort(each, axis=0)[-_OBJECT_CELLS:].mean(axis=0) for each in strengths])


def _cast(these: Floats, that: Floats) -> Floats:
    """How far a third or more of the picture is off in one direction. A moved camera cancels out."""
    ranked = np.sort(these - that)
    low, middle, high = (ranked[..., rank] for rank in _CAST_RANKS)
    return np.asarray(np.maximum(np.abs(middle), np.abs(low + high) / 2).max(axis=1))


def _pattern(these: Floats, that: Floats) -> Floats:
    """How far a fifth of the picture is off."""
    ranked, (rank, beyond) = np.sort(np.abs(these - that).max(axis=1)), divmod(0.8 * (_CELLS**2 - 1), 1)
    return np.asarray(ranked[:, int(rank) : int(rank) + 2] @ [1 - beyond, beyond])


_COLOUR = _Measure(_backdrop, _cast, 3, 8)
_PART = _Measure(_backdrop, _pattern, 8, 16)
_COLOUR_IN_ANY_LIGHT = _Measure(_unlit_backdrop, _cast, 2, 4)
_OBJECTS = _Measure(_strongest_hues, lambda these, that: np.abs(these - that).max(axis=1), 6, 12)


def look_groups(cameras: list[Pictures], progress: Progress = unreported) -> Integers | NoGroups:
    """Each episode's group, numbered by first appearance, or why there are none."""
    groups = np.zeros(len(cameras[0]), np.int64)
    unrest = [float(np.median(_described(_unrest, pictures, progress))) for pictures in cameras]
    steadiest = [cameras[at] for at in np.argsort(unrest, kind="stable")]
    still = [pictures for pictures, moved in zip(cameras, unrest, strict=True) if moved <= _PART.noise]
    for measure, usable in ((_COLOUR, steadiest), (_PART, still)):
        for pictures in usable:
            groups = _parted(groups, measure, pictures, progress)
    backdrops = _described(_backdrop, steadiest[0], progress)
    are_alike = np.median(_cast(backdrops, np.median(backdrops, axis=0))) <= _COLOUR.noise
    # Light that is drawn at each reset leaves episodes without a group, and so do looks of small objects.
    for pictures in steadiest:
        if _ungrouped(groups) > max(1, len(groups) / 10):
            measure = _OBJECTS if are_alike else _COLOUR_IN_ANY_LIGHT
            other = _parted(np.zeros_like(groups), measure, pictures, progress)
            groups = other if _ungrouped(other) < _ungrouped(groups) - 1 else groups
    return groups if groups.any() else "all alike" if are_alike else "all different"


def _ungrouped(groups: Integers) -> int:
    return int((np.bincount(groups) == 1).sum()) if groups.any() else len(groups)


def _parted(groups: Integers, measure: _Measure, pictures: Pictures, progress: Progress) -> Integers:
    """The groups, parted further if this measure plainly shows more."""
    described = _described(measure.describe, pictures, progress)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    edges = [edge for own in members for edge in _shortest_joins(own, described, measure, progress)]
    if not edges:
        return groups
    nearest = np.full(len(groups), np.inf)
    for distance, *ends in edges:
        nearest[ends] = np.minimum(nearest[ends], distance)
    reach = np.clip(3 * np.median(nearest), measure.noise, measure.most)
    sets = Sets([episode] for episode in range(len(groups)))
    for _, first, second in (edge for edge in edges if edge[0] <= reach):
        sets.join(first, second)
    shared = [part for part in sets.all() if part[1:]]
    gaps = [distance for distance, _, _ in edges if distance > reach]
    if not gaps or 2 * sum(map(len, shared)) < len(groups):
        return groups
    # Single episodes stray for many reasons, such as an arm before the camera.
    only_strays = len(shared) <= len({groups[part[0]] for part in shared})
    if only_strays and (groups.any() or measure is not _COLOUR or min(gaps) < _SEPARATION * measure.most):
        return groups
    widths = [measure.distance(described[part], described[part[0]]).max() for part in shared]
    width = max(np.quantile(widths, 0.9), measure.noise / 2)
    if width > 1.5 * measure.most or np.median(gaps) < _SEPARATION * width:
        return groups
    parted = np.empty_like(groups)
    for number, part in enumerate(sorted(sets.all(), key=min)):
        parted[part] = number
    return parted


def _shortest_joins(
    members: Integers, described: Floats, measure: _Measure, progress: Progress
) -> list[tuple[float, int, int]]:
    """The minimum spanning tree, by Prim's method, which needs no table of all distances."""
    edges: list[tuple[float, int, int]] = []
    latest, outside = members[0], members[1:]
    nearest, partner = np.full(len(outside), np.inf), np.zeros_like(outside)
    while len(outside):
        blocks = (outside[start : start + _BLOCK] for start in range(0, len(outside), _BLOCK))
        distances = np.concatenate([measure.distance(described[each], described[latest]) for each in blocks])
        partner, nearest = np.where(distances < nearest, latest, partner), np.minimum(distances, nearest)
        at = np.argmin(nearest)
        edges.append((float(nearest[at]), int(partner[at]), int(latest := outside[at])))
        outside, nearest, partner = (np.delete(each, at) for each in (outside, nearest, partner))
        progress("Comparing episodes", len(edges), len(members) - 1)
    return edges
