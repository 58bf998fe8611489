"""What links an attempt to its episode. The recorder and the audit must compute these identically."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# LeRobot derives these, and its edit tools rewrite them.
INDEX_COLUMNS = frozenset({"index", "episode_index", "frame_index", "task_index", "timestamp"})

SIGNATURE_GRID = 8


def fingerprint(values: Mapping[str, ArrayLike]) -> str:
    """Hash one episode's numeric features (no cameras), each given with a row per frame."""
    digest = hashlib.sha256()
    with np.errstate(over="ignore"):
        for name in sorted(values.keys() - INDEX_COLUMNS):
            column = np.ascontiguousarray(values[name], dtype="<f4")
            digest.update(f"{name}\0{len(column)}\0{column.size}\0".encode() + column.tobytes())
    return digest.hexdigest()[:32]


def signature_frames(frame_count: int) -> tuple[int, int, int]:
    """The frames that a signature is made of: first, middle and last."""
    return 0, frame_count // 2, frame_count - 1


def frame_signature(frames: Sequence[NDArray[Any]]) -> bytes:
    """Mean colours of a coarse grid over each 8-bit RGB frame. It survives re-encoding and resizing."""
    return b"".join(_grid_means(frame).tobytes() for frame in frames)


def _grid_means(frame: NDArray[Any]) -> NDArray[np.uint8]:
    # Eight samples a cell in each direction: enough to average out codec noise, at any frame size.
    samples = SIGNATURE_GRID * 8
    rows, columns = (((np.arange(samples) + 0.5) * size / samples).astype(int) for size in frame.shape[:2])
    cells = frame[rows].take(columns, axis=1).reshape(SIGNATURE_GRID, 8, SIGNATURE_GRID, 8, -1)
    return np.asarray((cells.sum(axis=1, dtype=float).sum(axis=2) / 64).round(), dtype=np.uint8)
