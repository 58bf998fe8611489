"""The results of the vla-eval harness, merged or of one shard."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.rollouts.log import Log, LogFormat, LogRequest
from dr_audit.audit.sources.rollouts.rows import has_keys, logs_of
from dr_audit.audit.sources.tables import from_objects

_ROLES = {role: role for role in ("outcome", "task", "case", "error", "frame_count")}
_FACTORS = ("suite", "category", "difficulty_level")


class _Metrics(BaseModel):
    success: bool | None = None


class _Episode(_Metrics):
    episode_id: int | str
    metrics: _Metrics = _Metrics()
    failure_reason: str | None = None
    """Only a harness error has one. A policy that runs out of steps has none."""
    steps: int | None = None
    suite: str | None = None
    category: str | None = None
    difficulty_level: int | None = None


class _Task(BaseModel):
    task: str
    episodes: list[_Episode]


class _Merge(BaseModel):
    shards_missing: list[int] = []


class _Results(BaseModel):
    tasks: list[_Task]
    partial: bool = False
    merge_info: _Merge = _Merge()


class VlaEval(LogFormat):
    name = "vla-eval's results"

    def recognizes(self, path: Path) -> bool:
        return has_keys(path, "tasks", "episodes", "episode_id")

    def read(self, request: LogRequest) -> Iterator[Log]:
        results = _Results.model_validate(read_json(request.path))
        rows = [_row(task.task, episode) for task in results.tasks for episode in task.episodes]
        table = from_objects(rows, [f"episode {row['case']} of {row['task']}" for row in rows])
        missing = results.merge_info.shards_missing
        gaps = (
            [f"it lacks {named('shard', missing)}"]
            if missing
            else ["it is marked as partial"] * results.partial
        )
        draws = {name: name for name in _FACTORS if name in table.cells}
        return (replace(log, gaps=gaps) for log in logs_of(request.path, table, _ROLES, draws, "vla-eval"))


def _row(task: str, episode: _Episode) -> dict[str, Any]:
    return {name: getattr(episode, name) for name in _FACTORS} | {
        "task": task,
        "case": str(episode.episode_id).rpartition("_ep")[2],
        "outcome": episode.metrics.success if episode.success is None else episode.success,
        "error": episode.failure_reason,
        "frame_count": episode.steps,
    }
