"""Laying candidate tracks over each other, and measuring what is left between them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.copies.neighbours import squared
from dr_audit.audit.analyses.copies.tracks import WIDTH, Floats, Integers, Tracks
from dr_audit.audit.foundation.work import in_parallel

NEIGHBOURS = 3

_GLANCE_ROWS, _MEASURED_ROWS = 8, 32
_CHUNK = 2048


@dataclass(frozen=True)
class Alignments:
    """Parallel arrays, with one entry for each pair of tracks. Sizes are root mean squares."""

    pairs: Integers
    """Rows of (first, second, shift)."""
    difference: Floats
    noise: Floats
    """The part of the difference that changes from each row to the next."""
    calm: Floats
    """The same in the calmest rows, where sensor noise is not hidden by a change of speed."""
    distance: Floats
    """The difference without its noise, but no less than the noise could hide."""
    opening: Floats
    """The difference in the first common row."""


def align_nearest(tracks: Tracks, pairs: Integers) -> tuple[Integers, Floats]:
    """The pairs that join each track to its few nearest, each at its best shift, and their distances."""
    pairs = pairs[_overlap_enough(tracks, pairs)]
    glance = _difference(tracks, pairs, _GLANCE_ROWS)
    order = np.argsort(glance, kind="stable")
    pairs, glance = pairs[order], glance[order]
    best = np.sort(np.unique(pairs[:, 0] * len(tracks) + pairs[:, 1], return_index=True)[1])
    kept = best[(neighbour_ranks(pairs[best]) < NEIGHBOURS).any(axis=1)]
    return pairs[kept], glance[kept]


def neighbour_ranks(pairs: Integers) -> Integers:
    """For pairs in order of distance: how many closer pairs each of the two tracks is in."""
    ends = pairs[:, :2].ravel()
    order = np.argsort(ends, kind="stable")
    counts = np.bincount(ends)
    ranks = np.empty_like(ends)
    ranks[order] = np.arange(len(ends)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks.reshape(-1, 2)


def measure(tracks: Tracks, pairs: Integers) -> Alignments:
    """Noise blurs the shift that landmarks give, so each pair first slides for as long as that helps."""
    pairs = pairs.copy()
    least = _difference(tracks, pairs, _MEASURED_ROWS)
    for step in (1, -1):
        sliding = np.flatnonzero(least > 0)
        while len(sliding):
            slid: Integers = pairs[sliding] + np.array([0, 0, step])
            fits = _overlap_enough(tracks, slid)
            sliding, slid = sliding[fits], slid[fits]
            difference = _difference(tracks, slid, _MEASURED_ROWS)
            better = difference < 0.98 * least[sliding]
            sliding = sliding[better]
            pairs[sliding], least[sliding] = slid[better], difference[better]
    parts = list(in_parallel(lambda chunk: _split_difference(tracks, chunk), _chunks(pairs)))
    return Alignments(pairs, *np.concatenate(parts, axis=1))


def overlap(first_length: Any, second_length: Any, shift: Any) -> tuple[Any, Any]:
    """Where in the first track the rows common to both start, and how many they are."""
    start = np.maximum(-shift, 0)
    return start, np.minimum(first_length, second_length - shift) - start


def _overlap_enough(tracks: Tracks, pairs: Integers) -> NDArray[np.bool_]:
    # Any less, and two episodes could match on a scripted opening alone.
    lengths = tracks.lengths[pairs[:, :2]].T
    rows = overlap(lengths[0], lengths[1], pairs[:, 2])[1]
    enough: NDArray[np.bool_] = (
        (rows >= 3) & (2 * rows >= lengths.min(axis=0)) & (4 * rows >= lengths.max(axis=0))
    )
    return enough


def _chunks(pairs: Integers) -> list[Integers]:
    return np.array_split(pairs, len(pairs) // _CHUNK + 1)


def _residuals(tracks: Tracks, pairs: Integers, places: int, run: int) -> tuple[Floats, Integers]:
    """Differences as (pair, place, row of the run, WIDTH), spread over the overlap; and its length."""
    first, second, shift = pairs.T
    start, count = overlap(tracks.lengths[first], tracks.lengths[second], shift)
    offsets = start[:, None] + (count[:, None] - run + 1) * np.arange(1, 2 * places, 2) // (2 * places)
    rows = (tracks.starts[first, None] + offsets)[:, :, None] + np.arange(run)
    apart = tracks.starts[second] + shift - tracks.starts[first]
    return tracks.at(rows) - tracks.at(rows + apart[:, None, None]), count


def _difference(tracks: Tracks, pairs: Integers, places: int) -> Floats:
    def total(chunk: Integers) -> Floats:
        return squared(_residuals(tracks, chunk, places, 1)[0].reshape(len(chunk), places * WIDTH))

    totals: Floats = np.concatenate(list(in_parallel(total, _chunks(pairs))))
    return np.sqrt(totals / places)


def _split_difference(tracks: Tracks, pairs: Integers) -> Floats:
    """Two different episodes drift apart smoothly. What a copy adds, rounding or noise, is rough."""
    residuals, count = _residuals(tracks, pairs, _MEASURED_ROWS, 3)
    before, here, after = np.moveaxis(residuals, 2, 0)
    total = squared(residuals).mean(axis=(1, 2))
    # The median leaves out the few rows where a gripper switches.
    noise, calm = np.quantile(squared(before - 2 * here + after), [0.5, 0.1], axis=1) / [[5], [2]]
    lasting = np.einsum("ptw,ptw->p", here, before + after) / (2 * _MEASURED_ROWS)
    hidden = total / np.sqrt(WIDTH * np.minimum(count, 2 * _MEASURED_ROWS))
    distance = np.minimum(np.maximum(lasting, total - 1.5 * noise).clip(0) + hidden, total)
    first, second, shift = pairs.T
    opening = tracks.at(tracks.starts[first] - shift.clip(max=0)) - tracks.at(
        tracks.starts[second] + shift.clip(0)
    )
    return np.sqrt([total, noise, calm, distance, squared(opening)])
