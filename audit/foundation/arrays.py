"""The kinds of NumPy array that the analyses pass around."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_WORTH_RELEASING = 500_000


def is_unbroken(rising: Integers) -> bool:
    return bool(len(rising)) and int(rising[-1]) - int(rising[0]) == len(rising) - 1


def places(rising: Integers, wanted: Integers) -> Integers:
    """Where each wanted number stands among the rising ones."""
    return np.asarray(wanted - rising[0]) if is_unbroken(rising) else np.searchsorted(rising, wanted)


def short_median(values: NDArray[Any]) -> Floats:
    """Along the last axis, of values that are not NaN. For a few, NumPy's own takes ten times as long."""
    ranked, count = np.sort(values), values.shape[-1]
    return np.asarray((ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2)


def compact(values: NDArray[Any]) -> NDArray[Any]:
    """The same array, which takes no memory if it holds one value throughout."""
    same = len(values) and ((values == values[0]).all() or (values != values).all())
    return np.broadcast_to(values[:1].copy(), values.shape) if same else values


def release_memory(rows: int) -> None:
    """After work on so many rows. Otherwise each thread keeps what it has freed, for itself alone."""
    if rows >= _WORTH_RELEASING:
        pa.system_memory_pool().release_unused()
