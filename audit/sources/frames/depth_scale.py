"""The colours in which depth is shown: near is light, far is dark, and no reading is hatched."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.sources.frames.depth import DepthMap

INVALID_COLOUR = (230, 40, 140)
"""With black, the stripes over invalid pixels. The scale has no red in it."""

_STEPS = 256
_STRIPES = 40

# Björn Ottosson's Oklab: from its coordinates to cube roots of cone responses, and from those to linear sRGB.
_OKLAB_TO_CONES = [[1, 0.39633778, 0.21580376], [1, -0.10556135, -0.06385417], [1, -0.08948418, -1.29148555]]
_CONES_TO_RGB = [
    [4.07674166, -3.30771159, 0.23096993],
    [-1.26843800, 2.60975740, -0.34131940],
    [-0.00419609, -0.70341861, 1.70761470],
]


@dataclass(frozen=True)
class DepthScale:
    """In metres. Anything nearer or farther has the colour of that end."""

    near: float
    far: float

    @classmethod
    def spanning(cls, maps: Iterable[DepthMap]) -> "DepthScale":
        """Round numbers around nearly all the readings. Stray pixels and the sky do not stretch it."""
        lows, highs = [], []
        for depth in maps:
            stride = max(min(depth.metres.shape) // 96, 1)
            metres = depth.metres[::stride, ::stride]
            if (readings := metres[metres < depth.limit]).size:
                low, high = np.quantile(readings, [0.002, 0.998]).tolist()
                # A renderer gives its far plane for the sky: one value, far behind the rest.
                before = readings[readings < high]
                lows.append(low)
                highs.append(float(before.max()) if before.size and high > 4 * before.max() else high)
        if not lows:
            return cls(0.0, 1.0)
        near, far = min(lows), max(highs)
        step = 10.0 ** math.floor(math.log10(max(far - near, far / 20) / 2))
        first, last = math.floor(near / step + 0.05), math.ceil(far / step - 0.05)
        return cls(float(f"{first * step:.6g}"), float(f"{max(last, first + 1) * step:.6g}"))

    def render(self, metres: NDArray[np.float32]) -> NDArray[np.uint8]:
        share = (metres - np.float32(self.near)) * np.float32((_STEPS - 1) / (self.far - self.near))
        invalid = np.isnan(share)
        rgb = _palette().take(np.where(invalid, 0, share.clip(0, _STEPS - 1) + 0.5).astype(np.uint8), axis=0)
        if invalid.any():
            height, width = metres.shape
            rgb[invalid] = hatching(height, width, max(width // _STRIPES // 2, 2))[invalid]
        return rgb

    def bar(self, length: int) -> NDArray[np.uint8]:
        """(length, 3): the colours from `near` to `far`, for a legend."""
        return _palette().take(np.linspace(0, _STEPS - 1, length).round().astype(np.intp), axis=0)

    def ticks(self, count: int = 3) -> list[tuple[float, str]]:
        """Labels for the bar, each with its place from 0 to 1."""
        shares = np.linspace(0, 1, count).tolist()
        return [(share, f"{self.near + share * (self.far - self.near):.4g} m") for share in shares]


def hatching(height: int, width: int, stripe: int) -> NDArray[np.uint8]:
    stripes = (np.arange(height)[:, None] + np.arange(width)) // stripe % 2
    return np.array([INVALID_COLOUR, (0, 0, 0)], np.uint8).take(stripes, axis=0)


@cache
def _palette() -> NDArray[np.uint8]:
    """Yellow through green and teal to indigo, in equal steps of perceived lightness."""
    share = np.linspace(0, 1, _STEPS)
    lightness, hue = 0.95 - 0.68 * share, np.radians(100 + 185 * share)
    chroma = 0.12 - 0.035 * np.sin(np.pi * share**1.5)
    cones = (_OKLAB_TO_CONES @ np.stack([lightness, chroma * np.cos(hue), chroma * np.sin(hue)])) ** 3
    linear = (_CONES_TO_RGB @ cones).T.clip(0, 1)
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.ascontiguousarray((255 * encoded).round(), dtype=np.uint8)
