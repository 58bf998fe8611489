"""Depth in metres, from each of the ways in which datasets store it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.frames.conversion import ONE_THREAD

METRES_PER_UNIT = {"m": 1.0, "mm": 0.001}

_TOP_CODE = 4095
# What LeRobot assumes where the metadata is silent.
_DEFAULTS = {"depth_min": 0.01, "depth_max": 10.0, "shift": 3.5, "use_log": True}


@dataclass(frozen=True)
class DepthMap:
    metres: NDArray[np.float32]
    """(height, width). NaN where the camera has no reading."""
    limit: float
    """The farthest that the storage can hold. A pixel at it is at least that far."""
    resolution: float
    """The coarsest step between two values that the storage can hold; 0 for floats."""
    bits: int


def declared_unit(camera: Camera) -> str | None:
    """`m` or `mm`: the two that LeRobot understands."""
    unit = camera.feature.detail("depth_unit")
    return unit if isinstance(unit, str) and unit in METRES_PER_UNIT else None


def depth_from_video(frame: VideoFrame, camera: Camera) -> DepthMap | None:
    """None for an 8-bit picture of depth that says nothing of its scale."""
    bits = frame.format.components[0].bits
    if bits == 12 or camera.feature.detail("depth_min") is not None:
        declared = {name: camera.feature.detail(name) for name in _DEFAULTS}
        table = _code_table(*(v if isinstance(v, int | float) else _DEFAULTS[k] for k, v in declared.items()))
        metres = table.take(
            np.asarray(frame.to_ndarray(format="gray12le", **ONE_THREAD), np.uint16), mode="clip"
        )
        return DepthMap(metres, float(table[-1]), float(table[-1] - table[-2]), bits)
    if bits > 12:
        return depth_from_values(frame.to_ndarray(format="gray16le", **ONE_THREAD), camera)
    return None


def depth_from_values(values: NDArray[Any], camera: Camera) -> DepthMap | None:
    """From (height, width). None for 8 bits, which hold no metres."""
    if values.dtype.itemsize == 1:
        return None
    whole = values.dtype.kind != "f"
    # LeRobot's own guess, where no unit is declared.
    unit = METRES_PER_UNIT[declared_unit(camera) or ("mm" if whole else "m")]
    with np.errstate(over="ignore", invalid="ignore"):
        metres = values.astype(np.float32) * np.float32(unit)
    metres[~((metres > 0) & np.isfinite(metres))] = np.nan
    limit = float(np.float32(np.iinfo(values.dtype).max) * np.float32(unit)) if whole else math.inf
    return DepthMap(metres, limit, unit if whole else 0.0, 8 * values.dtype.itemsize)


@lru_cache(maxsize=16)
def _code_table(near: float, far: float, shift: float, use_log: float) -> NDArray[np.float32]:
    if not (abs(shift) < 1e9 and -1e9 < near < far < 1e9) or (use_log and near + shift <= 0):
        raise UnreadableError("the depth range in meta/info.json is not valid")
    codes = _TOP_CODE + 1
    metres = (
        np.geomspace(near + shift, far + shift, codes) - shift if use_log else np.linspace(near, far, codes)
    )
    # The encoder clips, so an invalid 0 is stored as the near limit, where no real reading lies.
    metres[0] = np.nan
    return metres.astype(np.float32)
