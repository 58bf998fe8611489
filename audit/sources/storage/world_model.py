"""What the formats of stable-worldmodel share: one table with a row for each step, and no other metadata."""

import re
from abc import ABC
from pathlib import Path

import pyarrow as pa

from dr_audit.audit.sources.dataset.info import Feature
from dr_audit.audit.sources.dataset.storage import Storage

VARIATION = "variation."


class WorldModelStorage(Storage, ABC):
    # No action follows an episode's last observation, and no reward comes before its first.
    placeholders = {"action": -1, "reward": 0}

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.folder = root.parent

    def row_files(self) -> list[str]:
        return [self.root.name]


def is_goal(name: str) -> bool:
    """A picture of the goal is repeated in every row. It is not a camera, and would pass for a frozen one."""
    return bool(re.match(r"goal($|[._])", name))


def feature_of(kind: pa.DataType) -> Feature:
    """Of a column that is not a camera."""
    is_vector = pa.types.is_fixed_size_list(kind)
    element = kind.value_type if is_vector else kind
    dtype = f"float{element.bit_width}" if pa.types.is_floating(element) else str(element)
    return Feature(dtype=dtype, shape=[kind.list_size if is_vector else 1])
