"""Comparing thumbnails, with allowance for what a lossy codec does to them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Codecs keep brightness far better than colour, so a cell is its brightness and a third of each channel.
_WEIGHTS = np.column_stack([[0.3, 0.59, 0.11], np.eye(3) / 3]).astype(np.float32)
# From one frame to the next, a whole picture flickers by up to this many levels.
_FLICKER = 3


def difference(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float32]:
    """The mean difference beyond flicker, in levels of 255. Leading axes broadcast."""
    gaps = np.maximum(np.abs(np.subtract(a, b, dtype=np.int16)), _FLICKER)
    gaps = gaps.reshape(*gaps.shape[:-3], -1)
    return np.asarray(gaps.sum(axis=-1, dtype=np.int32) / gaps.shape[-1] - _FLICKER, np.float32)


def cells(thumbnails: NDArray[Any]) -> NDArray[np.float32]:
    """The numbers to compare, with the last three axes made one."""
    weighted = thumbnails.reshape(-1, 3).astype(np.float32) @ _WEIGHTS
    return np.asarray(weighted.reshape(*thumbnails.shape[:-3], -1))


def cell_change(a: NDArray[Any], b: NDArray[Any]) -> float:
    return float(np.abs(cells(a) - cells(b)).max())


def codec_noise(sizes: set[tuple[int, int]]) -> float:
    """The most that LeRobot's lossy settings change a cell. It averages out over the cell's pixels."""
    pixels = min((width * height for width, height in sizes), default=1) / 16**2
    return 3 + 50 / math.sqrt(max(pixels, 4))
