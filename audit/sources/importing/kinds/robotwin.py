"""RoboTwin 2's folder `<task>/<config>`: the seeds that worked, and their textures, clutter and joints."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import JsonValue, RootModel

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.importing.pipeline import (
    Demo,
    Draws,
    Foreign,
    PipelineKind,
    demo_records,
    read_model,
    reading,
    reading_hdf5,
    reported,
)
from dr_audit.audit.sources.source_records import RecordedValues, SourceRecords

_SEEDS, _SCENES = "seed.txt", "scene_info.json"
_JOINTS = ("left_arm", "left_gripper", "right_arm", "right_gripper")
# An expert that fails this often in a row is less likely than a list that someone chose.
_LONGEST_GAP = 100
_SHORT_GAP = 5


class _Clutter(Foreign):
    object_type: str


class _Scene(Foreign):
    texture_info: dict[str, str | None] = {}
    cluttered_table_info: list[_Clutter] | None = None
    info: dict[str, JsonValue] | None = None


class RoboTwin(PipelineKind):
    name = "robotwin"
    patterns = (_SEEDS, f"*/{_SEEDS}", f"*/*/{_SEEDS}")

    def claims(self, path: Path) -> bool:
        others = (path.with_name(_SCENES), _episode_file(path.parent, 0))
        return path.name in (_SEEDS, _SCENES) and any(each.is_file() for each in others)

    def main_file(self, path: Path) -> Path:
        return path.with_name(_SEEDS)

    def read_recording(self, path: Path, progress: Progress) -> SourceRecords:
        folder, seeds = path.parent, _read_seeds(path)
        described = folder / _SCENES
        scenes = read_model(RootModel[dict[str, _Scene]], described).root if described.exists() else {}
        if f"episode_{len(seeds)}" in scenes or _episode_file(folder, len(seeds)).exists():
            raise AuditError(
                f"cannot read {path}: it has {count(len(seeds), 'seed')}, and there are more episodes"
            )
        demos, files, notes = [], {}, []
        gaps = _skipped(seeds)
        for number, seed in enumerate(reported(seeds, folder, progress)):
            demos += [Demo(f"seed {each}", "failure", seed=each) for each in (gaps[number] if gaps else ())]
            demo = Demo(f"episode{number}", "success", seed=seed)
            if scene := scenes.get(f"episode_{number}"):
                demo.draws = _draws(scene)
            if (arrays := _episode_file(folder, number)).exists():
                files[len(demos)] = arrays
                with reading_hdf5(arrays) as file:
                    demo.frame_count = len(hdf5.array(file, f"joint_action/{_JOINTS[0]}"))
            demos.append(demo)
        if not gaps:
            notes.append(f"The seeds in {_SEEDS} were not counted up, so failed attempts are not known.")
        elif skipped := len(demos) - len(seeds):
            notes.append(
                f"Each seed that {_SEEDS} skips is taken for a failure, without draws: {skipped:,} in all."
            )
        if absent := len(seeds) - len(files):
            notes.append(
                f"There is no HDF5 file for {count(absent, 'seed')}, and so nothing to tie episodes by."
            )
        return demo_records(
            " ".join([self.name, *folder.resolve().parts[-2:]]),
            demos,
            categories={"texture": "appearance", "clutter": "geometry"},
            values=(lambda: _joint_values(files)) if files else None,
            notes=notes,
        )


def _episode_file(folder: Path, number: int) -> Path:
    return folder / "data" / f"episode{number}.hdf5"


def _read_seeds(path: Path) -> list[int]:
    with reading(path):
        words = path.read_text(encoding="utf-8-sig").split()
        for word in (word for word in words if not word.isdecimal() or int(word) >= 2**64):
            raise ValueError(f"{word[:30]} is not a seed")
    return list(map(int, words))


def _skipped(seeds: list[int]) -> list[range] | None:
    """The seeds that failed before each that worked. None for a list that the collector did not count up."""
    steps = [after - before for before, after in pairwise(seeds)]
    if not seeds or not all(0 < step <= _LONGEST_GAP for step in steps):
        return None
    # It starts at 0, unless someone changed that: then far more would be missing there than anywhere else.
    start = 0 if seeds[0] <= max(steps, default=0) + _SHORT_GAP else seeds[0]
    return [range(before + 1, after) for before, after in pairwise([start - 1, *seeds])]


def _draws(scene: _Scene) -> Draws:
    draws: Draws = {
        f"texture.{name.removesuffix('_texture')}": texture or "plain"
        for name, texture in scene.texture_info.items()
    }
    if scene.cluttered_table_info is not None:
        draws["clutter.count"] = len(scene.cluttered_table_info)
    # SQL ignores the case of a name, which is all that tells an object's slot `{A}` from an arm's `{a}`.
    for slot, value in (scene.info or {}).items():
        if isinstance(value, str):
            draws[f"{'arm' if slot.islower() else 'object'}.{slot.strip('{}')}"] = value
    return draws


def _joint_values(files: dict[int, Path]) -> RecordedValues:
    for row, path in files.items():
        with reading_hdf5(path) as file:
            joints = np.hstack([hdf5.rows(file, f"joint_action/{part}") for part in _JOINTS])
        yield row, {"joint_action": joints}
