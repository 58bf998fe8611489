"""Python, NumPy and torch values brought to one form, without importing torch."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(value: Any) -> NDArray[Any]:
    """The value as an array, which may share its memory."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        # NumPy has no bfloat16.
        return np.asarray((tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy())
    return np.asarray(value)


def plain(value: Any) -> Any:
    """Arrays, tensors, tuples and enums as lists, numbers and storable text, at any depth."""
    if value is None or type(value) in (int, float, bool):
        return value
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, Mapping):
        return {plain(str(plain(key))): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        items = value.tolist()
        return plain(items) if isinstance(value, np.ndarray) and value.dtype.kind in "OU" else items
    return value


def per_attempt(value: Any, count: int) -> list[Any]:
    """One item for each of `count` attempts, from one value for all or a value each."""
    items = plain(value)
    if not isinstance(items, list):
        return [items] * count
    if len(items) != count:
        raise ValueError(f"{len(items)} values for {count} attempts")
    # Simulators often keep a scalar per environment as a column of shape (n, 1).
    if items and isinstance(items[0], list) and len(items[0]) == 1:
        return [item for (item,) in items]
    return items
