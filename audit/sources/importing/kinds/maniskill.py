"""ManiSkill's `RecordEpisode`: `NAME.json` has seeds and outcomes, and `NAME.h5` actions and scenes."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.importing import starts
from dr_audit.audit.sources.importing.demo_files import stored_values
from dr_audit.audit.sources.importing.pipeline import (
    Demo,
    Draws,
    Foreign,
    PipelineKind,
    demo_records,
    opening,
    outcome_of,
    read_model,
    reading_hdf5,
    reported,
)
from dr_audit.audit.sources.source_records import SourceRecords
from dr_audit.schemas.base import Count, Seed

# A pose and two velocities. An articulation's joint positions follow, and then as many velocities.
_ROOT_WIDTH = 13


class _Reset(Foreign):
    seed: int | list[int] | None = None
    options: dict[str, Any] | None = None


class _Episode(Foreign):
    episode_id: Count
    episode_seed: Seed | None = None
    elapsed_steps: Count
    reset_kwargs: _Reset = _Reset()
    success: bool | None = None
    fail: bool | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Those of the reset that may change the scene."""
        given = self.reset_kwargs.options or {}
        return {name: value for name, value in given.items() if name not in ("env_idx", "reconfigure")}


class _Environment(Foreign):
    env_id: str = ""


class _Trajectories(Foreign):
    env_info: _Environment | None = None
    episodes: list[_Episode]


class ManiSkill(PipelineKind):
    name = "maniskill"
    patterns = ("*.h5", "*.json")

    def claims(self, path: Path) -> bool:
        if path.suffix == ".h5" and not self.main_file(path).is_file():
            with reading_hdf5(path) as file:
                return hdf5.is_group(hdf5.member(file, "traj_0"))
        start = opening(self.main_file(path)) if path.suffix in (".h5", ".json") else b""
        return all(key in start for key in (b'"episodes"', b'"episode_id"', b'"reset_kwargs"'))

    def main_file(self, path: Path) -> Path:
        return path.with_suffix(".json")

    def read_recording(self, path: Path, progress: Progress) -> SourceRecords:
        recorded, arrays = read_model(_Trajectories, path), path.with_suffix(".h5")
        ambiguous = _seeds_of_several_scenes(recorded.episodes)
        demos = [_demo(episode, episode.episode_seed in ambiguous) for episode in recorded.episodes]
        if len({demo.name for demo in demos}) < len(demos):
            raise AuditError(f"cannot read {path}: two episodes have one episode_id")
        notes = []
        if stale := sum(demo.seed_scope == "run" for demo in demos):
            notes.append(
                f"The reset of {count(stale, 'attempt')} has no seed of its own, to identify the scene."
            )
        if arrays.exists():
            _add_scenes(demos, arrays, progress)
        else:
            notes.append(
                f"{arrays.name} is absent, so there are no draws, and no actions to tie episodes by."
            )
        places = {row: (arrays, demo.name) for row, demo in enumerate(demos)}
        return demo_records(
            f"{self.name} {recorded.env_info.env_id if recorded.env_info else ''}",
            demos,
            values=(lambda: stored_values(places)) if arrays.exists() else None,
            notes=notes,
        )


def _seeds_of_several_scenes(episodes: list[_Episode]) -> set[int | None]:
    """The same seed with other options, such as another object, is another scene."""
    resets = {(each.episode_seed, json.dumps(each.options, sort_keys=True)) for each in episodes}
    return {seed for seed, times in Counter(seed for seed, _ in resets).items() if times > 1}


def _demo(episode: _Episode, is_ambiguous: bool) -> Demo:
    # A reset without a seed leaves the last one in the file.
    is_seeded = episode.reset_kwargs.seed in (episode.episode_seed, [episode.episode_seed])
    is_failed = episode.fail and not episode.success
    return Demo(
        f"traj_{episode.episode_id}",
        outcome="failure" if is_failed else outcome_of(episode.success),
        failure_reason="the task's condition of failure was met" if is_failed else None,
        seed=episode.episode_seed,
        seed_scope="attempt" if is_seeded and not is_ambiguous else "run",
        frame_count=episode.elapsed_steps,
        draws={
            f"options.{name}": value for name, value in episode.options.items() if type(value) in (int, float)
        },
    )


def _add_scenes(demos: list[Demo], path: Path, progress: Progress) -> None:
    with reading_hdf5(path) as file:
        if unmatched := {demo.name for demo in demos} ^ {n for n in map(str, file) if n.startswith("traj_")}:
            raise ValueError(f"{min(unmatched)} is in only one of it and its JSON file")
        for demo in reported(demos, path, progress):
            group = hdf5.member(file, demo.name)
            actions = hdf5.member(group, "actions")
            if not hdf5.is_group(actions) and len(hdf5.array(group, "actions")) != demo.frame_count:
                raise ValueError(f"{demo.name} does not have the {demo.frame_count} steps of its JSON file")
            demo.draws |= _scene(group)


def _scene(group: hdf5.Node) -> Draws:
    draws: Draws = {}
    for kind in ("actors", "articulations"):
        for name, states in hdf5.members(group, f"env_states/{kind}"):
            state = hdf5.first_row(states)
            joints = state[_ROOT_WIDTH:]
            draws |= starts.pose(name, state[:7]) | starts.elements(
                f"{name}.joint", joints[: len(joints) // 2]
            )
    return draws
