"""Which tracks are worth aligning, found without comparing all pairs.

A landmark is the place where a track crosses a fixed plane. Trimming and shifting do not move it, and noise
moves it little. Tracks with close landmarks are candidates, and the landmarks' times give their shift.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dr_audit.audit.analyses.copies.neighbours import nearest
from dr_audit.audit.analyses.copies.tracks import WIDTH, Floats, Integers, Tracks
from dr_audit.audit.foundation.work import in_parallel

# Each direction is another chance to find a copy. A small dataset can afford more of them.
_DIRECTIONS = (12, 32)
_PLANES_CROSSED = 4
_WHOLE_TRACK_CURVES = 4
_CHUNK_TRACKS = 1024


def candidates(tracks: Tracks) -> Integers:
    """Distinct rows of (first, second, shift): row `r` of the first may go with `r + shift` of the second."""
    found = [np.zeros((0, 3), np.int64), *_by_landmarks(tracks), *_as_wholes(tracks)]
    rows = np.concatenate(found)
    backwards = rows[:, 0] > rows[:, 1]
    rows[backwards] = rows[backwards][:, [1, 0, 2]] * [1, 1, -1]
    longest = int(tracks.lengths.max())
    keys = (rows[:, 0] * len(tracks) + rows[:, 1]) * (2 * longest + 1) + rows[:, 2] + longest
    keys.sort()  # `unique` hashes, which is several times slower
    pair, shift = np.divmod(keys[np.diff(keys, prepend=-1) > 0], 2 * longest + 1)
    return np.column_stack([*np.divmod(pair, len(tracks)), shift - longest])


def _as_wholes(tracks: Tracks) -> Iterator[Integers]:
    """These find the untrimmed, and those too short or too still to have a landmark."""
    rows = tracks.starts[:, None] + (tracks.lengths[:, None] * np.arange(1, 24, 2)) // 24
    outlines = tracks.at(rows).reshape(len(tracks), 4, 3, WIDTH).mean(axis=2).reshape(len(tracks), -1)
    # With few tracks there is time to look farther along the curve.
    window = max(3, min(32, 30_000 // len(tracks)))
    for curve in range(_WHOLE_TRACK_CURVES):
        partners = nearest(outlines, curve, window)
        yield np.column_stack([np.arange(len(tracks)), partners, np.zeros_like(partners)])
    # A track's next nearest tell how close its nearest would be by chance.
    for part in range(3):
        some = np.flatnonzero(np.arange(len(tracks)) % 3 != part)
        if len(some) > 1:
            partners = some[nearest(outlines[some], _WHOLE_TRACK_CURVES + part, window)]
            yield np.column_stack([some, partners, np.zeros_like(partners)])


def _by_landmarks(tracks: Tracks) -> Iterator[Integers]:
    rng = np.random.default_rng(0)
    count = int(np.clip(100_000 // len(tracks), *_DIRECTIONS))
    directions = rng.normal(size=(count, WIDTH)).astype(np.float32)
    sample = range(0, len(tracks), len(tracks) // 64 + 1)
    reach = np.median([np.ptp(tracks[track] @ directions.T, axis=0) for track in sample], axis=0)
    directions *= (_PLANES_CROSSED / np.maximum(reach, 1e-3))[:, None]
    lag = max(int(np.median(tracks.lengths)) // 12, 1)
    edges = [*range(0, len(tracks), _CHUNK_TRACKS), len(tracks)]
    planes = [(direction, rng.random(), rng.permutation(64)) for direction in directions]

    def across(seed: int) -> Integers:
        chunks = [_landmarks(tracks, slice(*part), *planes[seed], lag) for part in pairwise(edges)]
        owners, times = (np.concatenate(column) for column in zip(*chunks, strict=True))
        if len(owners) < 2:
            return np.zeros((0, 3), np.int64)
        rows = (tracks.starts[owners] + times.astype(np.int64))[:, None] + [-lag, 0, lag]
        before, share = tracks.at(rows), (times % 1).astype(np.float32)[:, None, None]
        shapes = before + share * (tracks.at(rows + 1) - before)
        partners = nearest(shapes.reshape(len(owners), -1), seed)
        return np.column_stack([owners, owners[partners], np.rint(times[partners] - times).astype(np.int64)])

    return in_parallel(across, range(count))


def _landmarks(
    tracks: Tracks, chunk: slice, direction: Floats, phase: float, ranks: Integers, lag: int
) -> tuple[Integers, Floats]:
    """Tracks and times. Of its crossings each track keeps one, chosen so that a copy chooses the same."""
    starts, lengths = tracks.starts[chunk] - tracks.starts[chunk][0], tracks.lengths[chunk]
    heights = tracks.points[tracks.starts[chunk][0] :][: lengths.sum()] @ direction + np.float32(phase)
    planes = np.floor(heights)
    rows = np.flatnonzero(planes[1:] != planes[:-1])
    owners = np.searchsorted(starts, rows, side="right") - 1
    inside = (rows - starts[owners] >= lag) & (rows - starts[owners] + lag + 1 < lengths[owners])
    rows, owners = rows[inside], owners[inside]
    if not len(rows):
        return owners, np.zeros(0)
    crossed = np.maximum(planes[rows], planes[rows + 1])
    climb = heights[rows + lag + 1] - heights[rows - lag]
    steep = np.abs(climb) / (1 + np.abs(climb))
    # Noise makes a still track cross a plane back and forth, so a real crossing outranks all of those.
    scores = ranks[(2 * crossed.astype(np.int64) + (climb > 0)) % 64] + steep + 64 * (steep > 0.15)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    best = np.repeat(np.maximum.reduceat(scores, firsts), np.diff(firsts, append=len(rows)))
    kept = np.flatnonzero(scores == best)
    kept = kept[np.diff(owners[kept], prepend=-1) > 0]
    rows, owners = rows[kept], owners[kept]
    share = (crossed[kept] - heights[rows]) / (heights[rows + 1] - heights[rows])
    return owners + chunk.start, rows - starts[owners] + share.clip(0, 0.999).astype(float)
