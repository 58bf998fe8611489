"""RoboLab's episode results."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from dr_audit.audit.sources.rollouts.log import Log, LogFormat, LogRequest
from dr_audit.audit.sources.rollouts.rows import has_keys, logs_of
from dr_audit.audit.sources.tables import read_table

_FILES = ("episode_results.jsonl", "episode_results.json")
_FACTORS = ("background", "table_material", "lighting_")
# `reason` tells how far the task got, and is no harness error.
_ROLES = {
    "outcome": "success",
    "task": "task_name",
    "policy": "policy",
    "failure_reason": "reason",
    "frame_count": "episode_step",
    "scene": "env_name",
    "case": "case",
}


class RoboLab(LogFormat):
    name = "RoboLab's results"

    def recognizes(self, path: Path) -> bool:
        return has_keys(_file(path), "env_name", "task_name", "episode")

    def read(self, request: LogRequest) -> Iterator[Log]:
        table = read_table(_file(request.path))
        cells = dict(table.cells)
        if {"env_name", "episode"} <= cells.keys():
            cells["case"] = pc.binary_join_element_wise(cells["env_name"], cells["episode"], " #")
        draws = {name: name for name in cells if name.startswith(_FACTORS)}
        return logs_of(request.path, replace(table, cells=cells), _ROLES, draws, "robolab")


def _file(path: Path) -> Path:
    return next((path / name for name in _FILES if (path / name).is_file()), path)
