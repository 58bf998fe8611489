"""Tracks whose rows are all among another's, in order: a short piece of it, or the same at another rate."""

from collections import Counter
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.copies.tracks import Floats, Integers, Tracks
from dr_audit.audit.foundation.work import in_parallel

_FEWEST_ROWS, _SHARE = 8, 0.9
_SAMPLED_ROWS = 32
# A row that more tracks have is a home pose or a scripted opening.
_MOST_OWNERS = 4
_CHUNK = 2**17
# The projection may differ in its last bits from one batch to the next.
_KEPT_BITS = np.uint64(0xFFFFFFF0_FFFFFFF0)
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def contained_tracks(tracks: Tracks) -> list[tuple[int, int]]:
    """Pairs of a track and a longer one that has its rows."""
    if len(tracks) < 2:
        return []
    # Rows are sampled by their values, so that a copy samples the same ones.
    limit = np.uint64((2**64 - 1) // max(int(np.median(tracks.lengths)) // _SAMPLED_ROWS, 1))

    def sampled_rows(start: int) -> Integers:
        return start + np.flatnonzero(_keys(tracks.points[start : start + _CHUNK]) <= limit)

    rows = np.concatenate(list(in_parallel(sampled_rows, range(0, len(tracks.points), _CHUNK))))
    keys, owners = _keys(tracks.at(rows)), np.searchsorted(tracks.starts, rows, side="right") - 1
    order = np.argsort(keys, kind="stable")
    keys, owners = keys[order], owners[order]
    fresh = np.ones(len(keys), bool)
    fresh[1:] = (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1])
    keys, owners = keys[fresh], owners[fresh]
    _, firsts, sizes = np.unique(keys, return_index=True, return_counts=True)
    rare = (sizes > 1) & (sizes <= _MOST_OWNERS)
    shared = Counter(
        pair
        for first, size in zip(firsts[rare].tolist(), sizes[rare].tolist(), strict=True)
        for pair in combinations(owners[first : first + size].tolist(), 2)
    )
    sampled = np.bincount(owners, minlength=len(tracks))
    found = []
    for pair, common in sorted(shared.items()):
        short, long = sorted(pair, key=lambda track: tracks.lengths[track])
        if 2 * common >= sampled[short] and _is_among(_keys(tracks[short]), _keys(tracks[long])):
            found.append((short, long))
    return found


def _keys(points: Floats) -> NDArray[np.uint64]:
    bits = np.ascontiguousarray(points[:, :2], np.float32).view(np.uint64)[:, 0] & _KEPT_BITS
    keys: NDArray[np.uint64] = (bits ^ (bits >> np.uint64(29))) * _SCRAMBLE
    return keys


def _is_among(short: NDArray[np.uint64], long: NDArray[np.uint64]) -> bool:
    _, here, there = np.intersect1d(short, long, return_indices=True)
    in_order = (np.diff(there[np.argsort(here)]) > 0).sum() + 1
    return bool(in_order >= max(_FEWEST_ROWS, _SHARE * len(np.unique(short))))
