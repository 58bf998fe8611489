"""The four provenance records. The Arrow schemas and the format reference follow from these models."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, JsonValue

from dr_audit.schemas.base import Count, Model, Seed
from dr_audit.schemas.contract import Contract
from dr_audit.schemas.distributions import Distribution

APPEARANCE = "appearance"

RunId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$")]
RunStatus = Literal["recording", "complete", "incomplete", "crashed"]
Category = Literal["appearance", "sensor", "geometry", "physics", "actuation", "disturbance", "task"]
When = Literal["build", "reset", "step", "event"]
Operation = Literal["absolute", "scale", "add"]
SeedScope = Literal["attempt", "batch", "run"]
Outcome = Literal["success", "failure", "crashed", "running", "unknown"]
Tie = Literal["content", "index"]
EpisodeStatus = Literal["saved", "never_saved", "pending", "removed", "lost"]


class Schedule(Model):
    """How a collector derives its seeds."""

    seed: Seed | None = None
    """Attempt `i` has the seed `seed + i`."""
    appearance_seed: Seed | None = None
    """Appearance group `k` has the seed `appearance_seed + k`."""
    rebuild_every: Annotated[int, Field(gt=0)] | None = None
    """The appearance group advances after this many kept successes."""


class Addition(Model):
    """What `import` took from the dataset's own episodes, and added to a run that lacked it."""

    kind: str
    """`columns` or `pixels`."""
    inferred: bool = False
    """It was worked out, and not written down by the collector."""
    fields: list[str] = []
    """Of `Attempt`."""
    parameters: list[str] = []
    groups: list[str] = []
    """Kinds of group."""


class Import(Model):
    """Where `import` read a run."""

    kind: str
    source: str
    """The name of the file or folder, without its path."""
    additions: list[Addition] = []


class Run(Model):
    """One start of a collector. It holds no user name, host name, absolute path or environment."""

    run_id: RunId
    """Unique; also the name of the run's folder."""
    started_at: datetime | None = None
    """In UTC."""
    status: RunStatus = "recording"
    """`incomplete` closed early or short of its target; `crashed` never closed."""
    resumes: RunId | None = None
    """The run that this one continues."""
    collector: str
    """The program that made the attempts. With a seed, it identifies a scene."""
    collector_version: str | None = None
    command: list[str] = []
    """The command line."""
    repo_id: str | None = None
    """The LeRobot repo id that the run wrote to."""
    settings: dict[str, JsonValue] = {}
    """The collector's full settings."""
    schedule: Schedule | None = None
    """The base seeds, if the collector follows a schedule."""
    target_episodes: Count | None = None
    """How many successes were asked for."""
    max_attempts: Count | None = None
    libraries: dict[str, str] = {}
    """Library versions, by name."""
    backend: str | None = None
    """Where the simulation ran, such as `cpu` or `cuda`."""
    git_commit: str | None = None
    asset_hashes: dict[str, str] = {}
    """SHA-256 of each asset, by name."""
    contract: Contract | None = None
    """What the numbers of each feature mean."""
    fps: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """Frames a second, which its clips have too."""
    top_level: Count | None = None
    """The highest difficulty level that an environment can reach."""
    copy_of: RunId | None = None
    """Set by `relink`: this run only repeats attempts of that one, whose episodes the dataset holds again."""
    imported: Import | None = None
    """Set by `import`. Null for a run that was recorded."""


class Stage(Model):
    """A step of a curriculum: from here on, a parameter is drawn from another distribution."""

    name: str
    start_step: Count | None = None
    """The training step at which the stage should begin."""
    distribution: Distribution


class Parameter(Model):
    """One randomized number or category. A vector is one parameter per element: `pos.x`, `pos.y`, `pos.z`."""

    run_id: RunId
    name: Annotated[str, Field(min_length=1)]
    unit: str | None = None
    category: Category
    when: When = "reset"
    """When a new value is drawn."""
    operation: Operation = "absolute"
    """Whether a draw replaces, multiplies or is added to the nominal value."""
    nominal: FiniteFloat | str | None = None
    """The value without randomization."""
    distribution: Distribution | None = None
    """What draws were asked to follow; null if that was not declared."""
    stages: list[Stage] = []
    """A curriculum. An attempt's `stage` names the one in force."""

    @property
    def nominal_draw(self) -> float | str | None:
        """The draw that leaves it as it would be without randomization."""
        return {"scale": 1.0, "add": 0.0}.get(self.operation, self.nominal)


def array_name(parameter: str) -> str:
    """The name with `*` for its indices, which all elements of an array share: `height.*`, `rocks.*.x`."""
    return re.sub(r"(?:\.\d+)+(?=\.|$)", ".*", parameter)


class Group(Model):
    """Attempts that share something built once, such as an appearance."""

    name: str = APPEARANCE
    """What kind of group it is."""
    index: Count | None = None
    """Its number within the run."""
    seed: Seed | None = None
    """The seed that built it."""
    label: str | None = None
    """A name that identifies it where no seed does, such as `kitchen`."""


class Phase(Model):
    """A named part of an attempt, lasting until the next one starts."""

    name: str
    """Such as `reach` or `lift`."""
    start_frame: Count
    """Its first frame."""


class Attempt(Model):
    """One try at the task, whatever came of it."""

    run_id: RunId
    attempt_index: Count
    """Unique within the run."""
    env_index: Count | None = None
    """Which of several parallel environments ran it."""
    seed: Seed | None = None
    """The runtime seed."""
    seed_scope: SeedScope = "attempt"
    """What the seed belongs to. Only a seed of `attempt` scope identifies a scene."""
    groups: list[Group] = []
    stage: str | None = None
    """The curriculum stage in force."""
    step: Count | None = None
    """The training step at which it started."""
    level: Count | None = None
    """The environment's difficulty level."""
    task: str | None = None
    outcome: Outcome
    """`running` is read as `crashed` once its recorder is gone. An imported source may leave it `unknown`."""
    failure_reason: str | None = None
    failure_phase: str | None = None
    failure_frame: Count | None = None
    """The first frame where it went wrong."""
    phases: list[Phase] = []
    metrics: dict[str, float] = {}
    frame_count: Count | None = None
    fingerprint: str | None = None
    """A hash of the recorded values. The attempt's episode is the one with the same hash."""
    frame_signature: dict[str, bytes] = {}
    """A tiny picture from each camera, to tell apart episodes with equal fingerprints."""
    episode_index: Count | None = None
    """The episode's index when it was saved; only a hint, since edits renumber episodes."""
    episode_status: EpisodeStatus = "never_saved"
    """`pending` was handed to LeRobot but not closed; `removed` by an edit; `lost` in a crash."""
    clips: dict[str, str] = {}
    """For an attempt without an episode: a small video per camera key, relative to the dataset."""
    trace: str | None = None
    """For an attempt without an episode: a Parquet file of its values, a row per frame."""
    clip_note: str | None = None
    """Why no clip was kept."""
    source_name: str | None = None
    """Set by `import`: what its source calls it, such as `demo_10` or `line 7`."""
    tied_by: Tie | None = None
    """Set by `import`: whether its values or its stated index showed which episode it made."""


class Draw(Model):
    """One value of one parameter in one attempt. A build-time draw repeats in each attempt of the build."""

    run_id: RunId
    attempt_index: Count
    parameter: str
    frame: Count | None = None
    """For a draw made during the attempt: when. Null at build or reset."""
    value: float | None = None
    """The number drawn: a factor under `scale`, an offset under `add`."""
    label: str | None = None
    """The category drawn, for a parameter that is not a number."""
    bucket: str | None = None
    """The mixture bucket that it came from."""
    read_back: float | None = None
    """What the simulator reported after the reset, in the same terms as `value`."""
