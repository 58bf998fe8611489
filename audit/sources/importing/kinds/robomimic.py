"""robomimic's datasets, and MimicGen's, which add failures, source demos and counts of attempts."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from dr_audit.audit.foundation.text import count
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.importing import starts
from dr_audit.audit.sources.importing.demo_files import (
    DemoFileKind,
    Places,
    environment_of,
    failures_file,
    read_demos,
    stored_values,
)
from dr_audit.audit.sources.importing.pipeline import Demo, Foreign, demo_records, outcome_of, read_model
from dr_audit.audit.sources.source_records import SourceRecords
from dr_audit.schemas.base import Seed

_Tally = Annotated[int, Field(ge=0, le=10**6)]


class _Statistics(Foreign):
    num_success: _Tally
    num_failures: _Tally
    num_problematic: _Tally = 0


class _Experiment(Foreign):
    seed: Seed | None = None


class _Configuration(Foreign):
    experiment: _Experiment = _Experiment()


class _Problem(Foreign):
    language_instruction: str = ""


class Robomimic(DemoFileKind):
    name = "robomimic"
    is_general = True

    def claims_demo(self, data: hdf5.Node, demo: hdf5.Node) -> bool:
        return hdf5.member(demo, "actions") is not None

    def read_recording(self, path: Path, progress: Progress) -> SourceRecords:
        demos, places = read_demos(path, progress, _describe)
        statistics, configuration = path.with_name("important_stats.json"), path.with_name("mg_config.json")
        if failures_file(path).exists() or statistics.exists():
            for demo in demos:
                demo.outcome = demo.outcome or "success"
        notes = _add_uncounted(demos, statistics) if statistics.exists() else _judge_by_rewards(demos, places)
        if failures_file(path).exists() and not statistics.exists():
            notes.append(f"{statistics.name} is absent. MimicGen keeps few failures, so there may be more.")
        if configuration.exists():
            seed = read_model(_Configuration, configuration).experiment.seed
            for demo in demos:
                demo.seed, demo.seed_scope = seed, "run"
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


def _add_uncounted(demos: list[Demo], path: Path) -> list[str]:
    """MimicGen stops keeping failures after a few dozen, and never keeps an attempt that raised."""
    counted = read_model(_Statistics, path)
    failures = sum(demo.outcome == "failure" for demo in demos)
    if counted.num_success != len(demos) - failures or counted.num_failures < failures:
        return [f"{path.name} counts other demos than these and was not used, so there may be more failures."]
    unkept = counted.num_failures - failures
    demos += [Demo(f"unkept failure {n}", "failure") for n in range(unkept)]
    demos += [Demo(f"exception {n}", "crashed") for n in range(counted.num_problematic)]
    note = (
        f"MimicGen kept {failures:,} of {count(counted.num_failures, 'failure')}. The others have no draws, "
        "so the overall rate of failure is right, and the rate within a range of draws is too low."
    )
    return [note] if unkept else []
