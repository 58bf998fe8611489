"""Carrying out what `dr-audit plan` wrote."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dr_audit.recorder.core import Recorder
from dr_audit.recorder.declarations import Declarations
from dr_audit.recorder.fields import Row
from dr_audit.recorder.outlines import outline_runs
from dr_audit.recorder.problems import explain, log
from dr_audit.recorder.values import plain
from dr_audit.schemas import Choice, LogUniform, Stage
from dr_audit.schemas.distributions import normalized
from dr_audit.schemas.plan import PlanFile, Planned, PlannedRegion
from dr_audit.schemas.store import DamagedFileError, RunOutline, read_run

_PROGRESS = ["stage", "seed", "seed_scope", "outcome", "episode_status"]


class PlanError(ValueError):
    """A plan cannot be read, or does not fit the recorder. The message is one line for the user."""


@dataclass(frozen=True)
class Case:
    """The next attempt that a plan asks for."""

    seed: int
    appearance_seed: int | None
    """Build the scene from this. It is None if the dataset has no appearance groups."""
    task: str | None
    """None if the plan leaves the task to you."""
    region: PlannedRegion
    declarations: Declarations = field(repr=False)

    @property
    def draws(self) -> dict[str, float | str]:
        """The values that the plan decides, by the names of single numbers, such as `pos.x`."""
        return {name: self._draw(name, each) for name, each in self.region.distributions.items()}

    def steer(self, draws: Mapping[str, Any]) -> dict[str, Any]:
        """Your own draws, with the plan's in their place: inside vectors and dicts too."""
        waiting = self.draws
        return {name: self._steered(name, value, waiting) for name, value in draws.items()} | waiting

    def _steered(self, name: str, value: Any, waiting: dict[str, float | str]) -> Any:
        if isinstance(value, Mapping):
            return {key: self._steered(f"{name}.{plain(key)}", item, waiting) for key, item in value.items()}
        names = [scalar for scalar, _ in self.declarations.flatten(name, value, None)]
        if waiting.keys().isdisjoint(names):
            return value
        items = np.array(plain(value), dtype=object)
        for position, scalar in enumerate(names):
            if (planned := waiting.pop(scalar, None)) is not None:
                is_count = isinstance(items.flat[position], int) and not isinstance(planned, str)
                items.flat[position] = int(planned) if is_count and planned == int(planned) else planned
        return np.array(items.tolist()) if isinstance(value, np.ndarray) else items.tolist()

    def _draw(self, name: str, distribution: Planned) -> float | str:
        declared = self.declarations.find(name)
        built = self.appearance_seed if declared and declared.when == "build" else None
        # A stream of its own, unrelated to what the collector draws from the same seed.
        random = np.random.default_rng([self.seed if built is None else built, zlib.crc32(name.encode()), 1])
        if isinstance(distribution, Choice):
            shares = distribution.weights and normalized(distribution.weights)
            return distribution.options[random.choice(len(distribution.options), p=shares)]
        low, high, share = distribution.low, distribution.high, random.random()
        if isinstance(distribution, LogUniform):
            return float(low ** (1 - share) * high**share)
        return low * (1 - share) + high * share


class Plan:
    """The plan in a file that `dr-audit plan` wrote. Raises PlanError if it cannot be read."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        try:
            self.file = PlanFile.model_validate(json.loads(self.path.read_bytes()))
        except (OSError, ValueError, RecursionError) as error:
            raise PlanError(f"cannot read the plan {self.path}: {explain(error)}") from None
        self.regions = [region for region in self.file.regions if region.episodes]
        self.attempts, self.episodes = Counter[str | None](), Counter[str | None]()
        """By stage: what has been recorded of this plan so far, in earlier runs too."""

    @property
    def short(self) -> list[PlannedRegion]:
        """The regions that do not have all their episodes."""
        return [region for region in self.regions if self.episodes[region.stage] < region.episodes]

    @property
    def episodes_made(self) -> int:
        return sum(self.episodes[region.stage] for region in self.regions)

    def cases(self, recorder: Recorder) -> Iterator[Case]:
        """Make and end one attempt for each. They stop once every region has its episodes, or no seed left.

        Each region is declared as a stage of the parameters that it narrows, and its attempts are put in that
        stage. What the recorder's folder already holds of this plan is not asked for again.
        """
        declarations = recorder.declarations
        self.catch_up(recorder.root)
        for name in dict.fromkeys(name for region in self.regions for name in region.distributions):
            if declarations.find(name) is None:
                raise PlanError(f"{self.path} draws {name}, so the recorder needs a Param for it")
        for region in self.regions:
            for name, distribution in region.distributions.items():
                declarations.add_stage(name, Stage(name=str(region.stage), distribution=distribution))
        while case := self.next_case(declarations):
            with recorder.staged(str(case.region.stage)) as started:
                yield case
            self.attempts[case.region.stage] += max(len(started), 1)
            self.episodes[case.region.stage] += sum(_is_episode(entry.row) for entry in started)
        for region in self.short:
            made, tries = self.episodes[region.stage], self.attempts[region.stage]
            what = "dr-audit: gave up where %r: %d attempts made %d of %d episodes"
            log.warning(what, region.condition, tries, made, region.episodes)

    def catch_up(self, root: Path) -> None:
        """Count what the folder holds of this plan."""
        self.attempts, self.episodes = Counter(), Counter()
        outlines, damaged = outline_runs(root)
        folders = [*damaged, *(folder for folder, run in outlines.items() if self._concerns(run))]
        try:
            runs = [records for records in map(read_run, folders) if not records.run.copy_of]
        except DamagedFileError as error:
            raise PlanError(f"cannot tell how much of {self.path} is done: {error}") from None
        for row in (row for records in runs for row in records.attempts.select(_PROGRESS).to_pylist()):
            self.attempts[row["stage"]] += 1
            self.episodes[row["stage"]] += _is_episode(row)
            for region in self.regions if row["seed"] is not None and row["seed_scope"] == "attempt" else ():
                if region.seeds and region.seeds.start <= row["seed"] < region.seeds.stop:
                    if row["stage"] != region.stage:
                        raise PlanError(f"{root} has used the seeds of {self.path} since: make a new plan")
                    used = row["seed"] - region.seeds.start + 1
                    self.attempts[region.stage] = max(self.attempts[region.stage], used)

    def _concerns(self, run: RunOutline) -> bool:
        """Whether it may have attempts of this plan, or may have used its seeds."""
        least, greatest = run.seeds or (0, -1)
        return any(
            region.stage in run.stages
            or (region.seeds and region.seeds.start <= greatest and least < region.seeds.stop)
            for region in self.regions
        )

    def next_case(self, declarations: Declarations) -> Case | None:
        for region in self.short:
            tries, made = self.attempts[region.stage], self.episodes[region.stage]
            if region.seeds and tries < len(region.seeds):
                looks = region.appearance_seeds
                look = looks.start + made * len(looks) // region.episodes if looks else None
                task = region.tasks[made % len(region.tasks)] if region.tasks else None
                return Case(region.seeds.start + tries, look, task, region, declarations)
        return None


def _is_episode(attempt: Row) -> bool:
    return attempt["outcome"] == "success" and attempt["episode_status"] not in ("lost", "removed")
