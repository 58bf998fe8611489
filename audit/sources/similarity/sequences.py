"""Episodes that can both be decoded: which goes with which, and whether they were only encoded again."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Integers
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import Picture
from dr_audit.audit.sources.frames.depth import DepthMap
from dr_audit.audit.sources.frames.footage import spread
from dr_audit.audit.sources.similarity.thumbnails import thumbnail

_CELL_PIXELS, _REGION_CELLS = 16, 4
# How far encoding again can move a mean, out of 255: a cell's brightness in one frame; and for several
# frames on end, the colour of a cell and of a region of cells.
_BRIGHTNESS_NOISE, _CELL_NOISE, _REGION_NOISE = 20.0, 12.0, 4.5
# Where much moves, AV1's fast presets paint blocks of a predicted frame in the wrong hue, and now and then
# leave a block of the frame before. The next keyframe ends both.
_LASTING, _GLITCH_SHARE = 3, 1 / 8
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SKETCH_GRID = 16, 12
# So many episodes' distances at a time: all of them could fill the memory, and could not be interrupted.
_BLOCK = 256

Frames = Callable[[int], Picture]
"""One camera's frames in one episode, by number. Raises UnreadableError."""


def first_change(a: Frames, b: Frames, frames: Sequence[int], exact: bool) -> int | None:
    """The first of `frames` at which `a` and `b` show different things."""
    lasting = min(_LASTING, len(frames))
    recent: deque[NDArray[np.float32]] = deque(maxlen=lasting)
    before, glitched = None, False
    for at, frame in enumerate(frames):
        ours, theirs = a(frame), b(frame)
        if (equal := _equal(ours, theirs, exact)) is not None:
            if not equal:
                return frame
            continue
        height, width = np.minimum(ours.rgb.shape[:2], theirs.rgb.shape[:2]).tolist()
        grid = max(width // _CELL_PIXELS, 1), max(height // _CELL_PIXELS, 1)
        means = thumbnail(ours.rgb, grid).astype(np.float32)
        cells = means - thumbnail(theirs.rgb, grid)
        off = _off_share(cells)
        moved = _off_share(means - before) if before is not None and before.shape == means.shape else 0.0
        if off > min(moved, _GLITCH_SHARE) or (off and glitched):
            return frames[at - 1] if glitched else frame
        before, glitched = means, off > 0
        recent.append(np.concatenate([cells.ravel() / _CELL_NOISE, _regions(cells).ravel() / _REGION_NOISE]))
        if len(recent) == lasting and (np.min(recent, axis=0).max() > 1 or np.max(recent, axis=0).min() < -1):
            return frames[at - lasting + 1]
    return None


def sketch(cameras: Sequence[Frames], length: int) -> NDArray[np.float64]:
    """The first and last frames, finely enough to show a small object that a frame signature would miss."""
    chosen = list(product(cameras, spread(length, 2)))
    cells = np.zeros((len(chosen), *_SKETCH_GRID[::-1], 3))
    for at, (frames, frame) in enumerate(chosen):
        with suppress(UnreadableError):
            cells[at] = thumbnail(frames(frame).rgb, _SKETCH_GRID)
    return cells.ravel()


def pair_off(a: NDArray[np.float64], b: NDArray[np.float64]) -> Iterator[tuple[int, int]]:
    """Rows of two stacks of sketches, one to one, however far apart."""
    norms, is_taken = (b**2).sum(axis=1), np.zeros(len(b), bool)

    def distances(rows: Integers) -> Iterator[NDArray[np.float64]]:
        for block in (a[rows[start : start + _BLOCK]] for start in range(0, len(rows), _BLOCK)):
            yield from (block**2).sum(axis=1)[:, None] + norms - 2 * block @ b.T

    # The closest first, so that one with no counterpart takes no other's.
    order = np.argsort([each.min() for each in distances(np.arange(len(a)))], kind="stable")[: len(b)]
    for row, each in zip(order.tolist(), distances(order), strict=True):
        column = int(np.where(is_taken, np.inf, each).argmin())
        is_taken[column] = True
        yield row, column


def _equal(a: Picture, b: Picture, exact: bool) -> bool | None:
    """None where a codec or a resize stands between the two, so that no two pixels need be equal."""
    if isinstance(a.content, DepthMap) and isinstance(b.content, DepthMap):
        return (
            _same_distances(a.content, b.content)
            if a.content.metres.shape == b.content.metres.shape
            else None
        )
    return np.array_equal(a.rgb, b.rgb) if exact and a.rgb.shape == b.rgb.shape else None


def _off_share(cells: NDArray[np.float32]) -> float:
    return float((np.abs(cells @ _LUMA) > _BRIGHTNESS_NOISE).mean())


def _regions(cells: NDArray[np.float32]) -> NDArray[np.float32]:
    for axis in (0, 1):
        parts = np.array_split(cells, min(max(cells.shape[axis] // _REGION_CELLS, 1), 4), axis)
        cells = np.stack([part.mean(axis) for part in parts], axis)
    return cells


def _same_distances(a: DepthMap, b: DepthMap) -> bool:
    ours, theirs = (np.minimum(depth.metres, min(a.limit, b.limit)) for depth in (a, b))
    # Each storage rounds to its own steps. Equal storages round alike.
    tolerance = 0 if a.resolution == b.resolution else (a.resolution + b.resolution) / 2
    return bool(np.allclose(ours, theirs, rtol=1e-5, atol=tolerance, equal_nan=True))
