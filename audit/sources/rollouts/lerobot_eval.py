"""The `eval_info.json` of `lerobot-eval`, in the shapes of 0.3, of 0.4 to 0.6, and of 0.7."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.sources.rollouts.log import Log, LogFormat, LogRequest
from dr_audit.audit.sources.rollouts.rows import has_keys, logs_of
from dr_audit.audit.sources.tables import from_objects

_FILE = "eval_info.json"
_ROLES = {role: role for role in ("outcome", "seed", "task", "video")}
_UNSEEDED = (
    "This version of lerobot-eval records no seeds, so its cases are unknown. "
    "Give the seed that it was run with, which is 1000 by default, as --seed."
)


class _Episode(BaseModel):
    success: bool | None = None
    seed: int | None = None
    draws: dict[str, Any] = {}
    """Added by `dr_audit.recorder.lerobot_eval`."""


class _Results(BaseModel):
    successes: list[bool] | None = None
    per_episode: list[_Episode] = []
    video_paths: list[str] = []


class _Task(BaseModel):
    task_group: str
    task_id: int
    metrics: _Results


class _Overall(BaseModel):
    n_episodes: int | None = None


class _Info(_Results):
    per_task: list[_Task] = []
    overall: _Overall = _Overall()


class LeRobotEval(LogFormat):
    name = f"lerobot-eval's {_FILE}"

    def recognizes(self, path: Path) -> bool:
        return has_keys(
            path / _FILE if path.is_dir() else path,
            "per_task|per_group|episode_ix",
            "(avg_)?sum_rewards?|success(es)?",
        )

    def read(self, request: LogRequest) -> Iterator[Log]:
        path = request.path
        info = _Info.model_validate(read_json(path / _FILE if path.is_dir() else path))
        tasks: list[tuple[str | None, _Results]] = [
            (f"{t.task_group}_{t.task_id}", t.metrics) for t in info.per_task
        ]
        rows = [
            row for task, results in tasks or [(None, info)] for row in _rows(task, results, request.seed)
        ]
        if info.overall.n_episodes not in (None, len(rows)):
            raise UnreadableError(
                f"it lists {len(rows):,} episodes, and its total is {info.overall.n_episodes}"
            )
        if rows:
            table = from_objects(rows, [f"episode {number}" for number in range(len(rows))])
            draws = {name.removeprefix("draws."): name for name in table.cells if name.startswith("draws.")}
            notes = [_UNSEEDED] * ("seed" not in table.cells)
            yield from logs_of(path, replace(table, notes=notes), _ROLES, draws, "lerobot-eval")


def _rows(task: str | None, results: _Results, first_seed: int | None) -> Iterator[dict[str, Any]]:
    successes = (
        [each.success for each in results.per_episode] if results.successes is None else results.successes
    )
    episodes = results.per_episode or [_Episode()] * len(successes)
    if len(episodes) != len(successes):
        raise UnreadableError(f"{task} has {len(successes)} outcomes for {len(episodes)} episodes")
    videos = dict(enumerate(results.video_paths))
    for number, (success, episode) in enumerate(zip(successes, episodes, strict=True)):
        seed = first_seed + number if episode.seed is None and first_seed is not None else episode.seed
        yield {
            "task": task,
            "outcome": success,
            "seed": seed,
            "video": videos.get(number),
            "draws": episode.draws,
        }
