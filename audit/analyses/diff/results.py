"""What `diff` reports."""

from typing import Literal

from dr_audit.audit.foundation.document import Document
from dr_audit.schemas.base import Model

Section = Literal["format", "features", "cameras", "contract", "randomization", "provenance", "statistics"]
Kind = Literal["dataset", "contract", "policy"]


class Difference(Model):
    section: Section
    """The part of the report that it belongs to."""
    subject: str
    """What differs, such as a feature or a setting."""
    a: str | None
    """Null where that side does not have it."""
    b: str | None
    """What B has. Null where it does not have it."""
    note: str = ""
    """More about the difference. It may be empty."""


class NotCompared(Model):
    subject: str
    """What was not compared."""
    reason: str
    """Why not."""
    blocking: bool = False
    """It should have been compared, so the two cannot be called the same."""


Outcome = Difference | NotCompared


class Pair(Model):
    """An episode of A and its counterpart in B."""

    a: int
    """The episode's index in A."""
    b: int
    """Its counterpart's index in B."""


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
    """Episodes that both have, but with other content."""
    renumbered: list[Pair]
    """Episodes with equal content and another index in B."""
    reencoded: list[Pair]
    """Episodes whose frames look the same, but are not stored the same."""


class DrawSummary(Model):
    count: int
    """How many draws were compared."""
    text: str
    """Their range and median, or their categories, in words."""
    low: float | None = None
    """The least of them. Null for categories."""
    median: float | None = None
    """Their median. Null for categories."""
    high: float | None = None
    """The greatest of them. Null for categories."""


class Drawn(Model):
    """What each side drew of a parameter."""

    parameter: str
    """The parameter's name."""
    a: DrawSummary
    """The draws of A."""
    b: DrawSummary
    """The draws of B."""
    p_value: float
    """Of the two coming from one distribution."""


class Diff(Document):
    """What `diff` gives: how two datasets, or a dataset and a deployment, differ."""

    a: str
    """The dataset."""
    b: str
    """What it was compared with."""
    b_kind: Kind
    """What sort of thing B is."""
    verdict: Literal["same", "different", "unverified"]
    """`unverified` if nothing differs, but something that should have been compared was not."""
    exit_status: Literal[0, 1, 2]
    """0 for `same`, 1 for `different` and 2 for `unverified`."""
    differences: list[Difference]
    """What differs besides the episodes, in the order of the sections."""
    episodes: EpisodeChanges | None
    """Null if B is a file."""
    drawn: list[Drawn]
    """The parameters whose draws are not the very same, by chance or not."""
    not_compared: list[NotCompared]
    """What was not compared, and why."""
