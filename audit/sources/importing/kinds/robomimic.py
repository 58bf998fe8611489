"""robomimic's datasets, and MimicGen's, which add failures, objects' poses and source demos."""

from pathlib import Path

from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.importing import starts
from dr_audit.audit.sources.importing.demo_files import (
    DemoFileKind,
    Places,
    environment_of,
    read_demos,
    stored_values,
)
from dr_audit.audit.sources.importing.mimicgen import add_mimicgen_run
from dr_audit.audit.sources.importing.pipeline import Demo, Foreign, demo_records, outcome_of
from dr_audit.audit.sources.source_records import SourceRecords


class _Problem(Foreign):
    language_instruction: str = ""


class Robomimic(DemoFileKind):
    name = "robomimic"
    is_general = True

    def claims_demo(self, data: hdf5.Node, demo: hdf5.Node) -> bool:
        return hdf5.member(demo, "actions") is not None

    def read_recording(self, path: Path, progress: Progress) -> SourceRecords:
        demos, places = read_demos(path, progress, _describe)
        notes = add_mimicgen_run(demos, path) + _judge_by_rewards(demos, places)
        name, task = environment_of(path).env_name, demos[0].task if demos else None
        return demo_records(
            " ".join(filter(None, [self.name, name, task])),
            demos,
            values=lambda: stored_values(places, ("actions", "actions_abs")),
            notes=notes,
        )


def _describe(group: hdf5.Node, demo: Demo) -> None:
    for name, poses in hdf5.members(group, "datagen_info/object_poses"):
        demo.draws |= starts.pose(name, hdf5.first_row(poses))
    states = hdf5.member(group, "states")
    if not demo.draws and states is not None and not hdf5.is_group(states) and hdf5.array(states).size:
        demo.draws |= starts.mujoco_state(hdf5.first_row(states), hdf5.text(group, "model_file"))
    if (sources := hdf5.member(group, "src_demo_inds")) is not None:
        demo.outcome = "success"  # MimicGen keeps its failures apart
        demo.draws |= {f"source_demo.{n}": f"{index:g}" for n, index in enumerate(hdf5.rows(sources).flat)}
    if problem := hdf5.text(group.parent, "problem_info"):  # LIBERO's original release
        demo.task = _Problem.model_validate_json(problem).language_instruction or None


def _judge_by_rewards(demos: list[Demo], places: Places) -> list[str]:
    """Only a sparse reward tells: 1 while the task is done, and otherwise 0."""
    if any(demo.outcome for demo in demos):
        return []
    rewards = {
        row: set(arrays["rewards"].ravel().tolist())
        for row, arrays in stored_values(places, ["rewards"])
        if "rewards" in arrays
    }
    if set().union(*rewards.values()) != {0, 1}:
        return []
    for row, earned in rewards.items():
        demos[row].outcome = outcome_of(1 in earned)
    return ["The file states no outcomes. A demo counts as a success if it earned the sparse reward."]
