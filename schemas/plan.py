"""The plan file: what `dr-audit plan` asks a collector to record next."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from dr_audit.schemas.base import Count, Model, Seed
from dr_audit.schemas.distributions import Choice, LogUniform, Uniform

Cause = Literal["never_attempted", "expert_failed", "thin", "covered", "held_out"]
Planned = Annotated[Uniform | LogUniform | Choice, Field(discriminator="kind")]


class Seeds(Model):
    """From `start` up to, but not including, `stop`."""

    start: Seed
    """The first seed."""
    stop: Seed
    """One more than the last seed."""

    def __len__(self) -> int:
        return max(self.stop - self.start, 0)


class PlannedRegion(Model):
    """A part of the parameters' ranges, and what to collect there."""

    condition: str
    """A filter on `attempts`."""
    episodes: Count
    """How many to collect. It is 0 where collecting would not help, or is not allowed."""
    attempts: Count
    """How many that should take, at the expert's yield."""
    cause: Cause
    """What the training data holds there."""
    reason: str
    """Why it gets these episodes, or none, in sentences."""
    stage: str | None = None
    """The stage that its attempts are recorded in."""
    distributions: dict[str, Planned] = {}
    """What to draw these parameters from. The collector draws the others as it always does."""
    tasks: list[str] = []
    """The tasks to take in turn. If there are none, the collector chooses."""
    seeds: Seeds | None = None
    """One for each attempt. The region is given up when they run out."""
    appearance_seeds: Seeds | None = None
    """One for each new appearance group."""

    @model_validator(mode="after")
    def _can_be_collected(self) -> Self:
        if self.episodes and not (self.stage and self.seeds and len(self.seeds) >= self.episodes):
            raise ValueError("a region with episodes needs a stage, and at least a seed for each episode")
        return self


class PlanFile(Model):
    format_version: Literal[1] = 1
    """The version of this JSON's layout."""
    dataset: str
    """The folder of the dataset that it was planned for."""
    basis: Literal["coverage", "rollouts"]
    """What chose the regions that get episodes."""
    episodes: Count
    """Of all regions."""
    attempts: Count
    """Of all regions."""
    regions: list[PlannedRegion]
    """Those that get episodes come first."""
    notes: list[str] = []
    """What the plan assumes, and what it cannot do."""
    collector: str | None = None
    """The program that made the dataset's last run."""
    settings: dict[str, JsonValue] = {}
    """That run's settings, with which a top-up in a new folder can be merged into the dataset."""

    @model_validator(mode="after")
    def _apart(self) -> Self:
        regions = [region for region in self.regions if region.episodes]
        if len({region.stage for region in regions}) < len(regions):
            raise ValueError("two regions have the same stage")
        return self
