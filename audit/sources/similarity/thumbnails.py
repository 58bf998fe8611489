"""Thumbnails, and a measure for each question that is asked of two of them. A pixel of one is a cell."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

LUMA = np.array([0.3, 0.59, 0.11], np.float32)
# Codecs keep brightness far better than colour, so a cell is its brightness and a third of each channel.
_WEIGHTS = np.column_stack([LUMA, np.eye(3) / 3]).astype(np.float32)
# From one frame to the next, a whole picture flickers by up to this many levels.
_FLICKER = 3
# Re-encoding shifts a whole frame by a level or two, and a patch of cells by far more.
_CODEC_SHIFT, _BRIGHTENED = 3.5, 12
_CODEC_PEAK, _IN_DOUBT = 17, 4


class Likeness(IntEnum):
    DIFFERENT = 0
    UNREAD = 1
    UNCLEAR = 2
    SAME = 3
    IDENTICAL = 4


def thumbnail(rgb: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """The mean colour of each cell of a grid of (width, height)."""
    return np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BOX))


def difference(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> NDArray[np.float32]:
    """How much the whole picture moved: the mean difference beyond flicker. Leading axes broadcast."""
    gaps = (np.maximum(a, b) - np.minimum(a, b)).clip(np.uint8(_FLICKER), np.uint8(255))
    gaps = gaps.reshape(*gaps.shape[:-3], -1)
    return np.asarray(gaps.sum(axis=-1, dtype=np.uint32) / gaps.shape[-1] - _FLICKER, np.float32)


def cells(thumbnails: NDArray[Any]) -> NDArray[np.float32]:
    """The numbers to compare, with the last three axes made one."""
    weighted = thumbnails.reshape(-1, 3).astype(np.float32) @ _WEIGHTS
    return np.asarray(weighted.reshape(*thumbnails.shape[:-3], -1))


def cell_change(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Whether anything moved, however small: the largest change of a cell. Compare with `codec_noise`."""
    return float(np.abs(cells(a) - cells(b)).max())


def codec_noise(sizes: set[tuple[int, int]]) -> float:
    """The most that LeRobot's lossy settings change a cell. It averages out over the cell's pixels."""
    pixels = min((width * height for width, height in sizes), default=1) / 16**2
    return 3 + 50 / math.sqrt(max(pixels, 4))


def likeness(these: NDArray[Any], those: NDArray[Any]) -> Likeness:
    """Whether one is a copy of the other. Each is a few frames of a camera, as floats."""
    if np.array_equal(these, those):
        return Likeness.IDENTICAL
    shift = np.median(these - those, axis=(0, 1, 2))
    if np.ptp(shift) > _CODEC_SHIFT + 1 or np.abs(shift).max() > _BRIGHTENED:
        return Likeness.DIFFERENT
    change = these - those - shift
    # A codec's errors cancel over a few cells, and lie all over the picture. A real change is in one place.
    patches = sliding_window_view(change, (2, 2), axis=(1, 2)).mean(axis=(-1, -2))
    peak = np.median(np.abs(patches).max(axis=(1, 2, 3)))
    allowed = min(7 + 5 * np.quantile(np.abs(change), 0.9), _CODEC_PEAK)
    if peak > allowed + _IN_DOUBT:
        return Likeness.DIFFERENT
    return Likeness.SAME if peak <= allowed and np.abs(shift).max() <= _CODEC_SHIFT else Likeness.UNCLEAR


def backdrop_distance(these: NDArray[Any], those: NDArray[Any]) -> float:
    """Whether two scenes differ plainly: how far half of the picture is off, on the camera where most is."""
    return float(np.median(np.abs(these - those).max(axis=-1), axis=(1, 2)).max())


def appearance_distance(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.int16]:
    """Whether two scenes differ even in part: how far a fifth of the picture is off, in the closest view.

    A nudged camera or a small object does not count.
    """
    side = a.shape[-2]
    inner = a[..., 1:-1, 1:-1, :].astype(np.int16)
    nearest = None
    for y, x in np.ndindex(3, 3):
        red, green, blue = np.moveaxis(np.abs(inner - b[..., y : y + side - 2, x : x + side - 2, :]), -1, 0)
        off = np.maximum(np.maximum(red, green), blue)
        nearest = off if nearest is None else np.minimum(nearest, off)
    grid = np.asarray(nearest)
    cells = grid.reshape(*grid.shape[:-2], -1)
    return np.asarray(np.sort(cells)[..., cells.shape[-1] * 4 // 5].min(axis=-1))
