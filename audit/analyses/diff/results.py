"""What `diff` reports."""

from typing import Literal

from dr_audit.audit.foundation.document import Document
from dr_audit.schemas.base import Model

Section = Literal["format", "features", "cameras", "contract", "randomization", "provenance", "statistics"]
Kind = Literal["dataset", "contract", "policy"]


class Difference(Model):
    section: Section
    subject: str
    a: str | None
    """Null where that side does not have it."""
    b: str | None
    note: str = ""


class NotCompared(Model):
    subject: str
    reason: str
    blocking: bool = False
    """It should have been compared, so the two cannot be called the same."""


Outcome = Difference | NotCompared


class Pair(Model):
    """An episode of A and its counterpart in B."""

    a: int
    b: int


class Changed(Pair):
    what: list[str]
    """Feature and camera keys, `task` or `length`."""
    frame: int | None = None
    """The first frame whose pixels differ."""


class EpisodeChanges(Model):
    same: int
    """How many have equal content, those renumbered or re-encoded included."""
    removed: list[int]
    """Indices in A."""
    added: list[int]
    """Indices in B."""
    changed: list[Changed]
    renumbered: list[Pair]
    reencoded: list[Pair]


class DrawSummary(Model):
    count: int
    text: str
    low: float | None = None
    median: float | None = None
    high: float | None = None


class Drawn(Model):
    """What each side drew of a parameter."""

    parameter: str
    a: DrawSummary
    b: DrawSummary
    p_value: float
    """Of the two coming from one distribution."""


class Diff(Document):
    """What `diff` gives: how two datasets, or a dataset and a deployment, differ."""

    a: str
    """The dataset."""
    b: str
    """What it was compared with."""
    b_kind: Kind
    verdict: Literal["same", "different", "unverified"]
    exit_status: Literal[0, 1, 2]
    differences: list[Difference]
    episodes: EpisodeChanges | None
    """Null if B is a file."""
    drawn: list[Drawn]
    """The parameters whose draws are not the very same, by chance or not."""
    not_compared: list[NotCompared]
