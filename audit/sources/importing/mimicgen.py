"""What MimicGen writes beside the demos that it generates, for robomimic's tasks or RoboCasa's."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from dr_audit.audit.foundation.text import count
from dr_audit.audit.sources.importing.demo_files import failures_file
from dr_audit.audit.sources.importing.pipeline import Demo, Foreign, read_model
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


def add_mimicgen_run(demos: list[Demo], path: Path) -> list[str]:
    """Give the demos of `path` their outcome and seed, and add those only counted. Returns notes."""
    statistics, configuration = path.with_name("important_stats.json"), path.with_name("mg_config.json")
    notes = []
    if statistics.exists() or failures_file(path).exists():
        for demo in demos:
            demo.outcome = demo.outcome or "success"
        absent = f"{statistics.name} is absent. MimicGen keeps few failures, so there may be more."
        notes = _add_unkept(demos, statistics) if statistics.exists() else [absent]
    if configuration.exists():
        seed = read_model(_Configuration, configuration).experiment.seed
        for demo in demos:
            demo.seed, demo.seed_scope = seed, "run"
    return notes


def _add_unkept(demos: list[Demo], path: Path) -> list[str]:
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
