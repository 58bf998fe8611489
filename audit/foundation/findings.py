"""A finding: one thing that is wrong, or worth knowing, with its place and its remedy."""

from collections.abc import Iterable
from typing import Literal

from pydantic import field_validator

from dr_audit.audit.foundation.text import count
from dr_audit.schemas.base import Model

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
EVIDENCE_LINES = 6
"""The most that a finding lists."""


class Pair(Model):
    """Two episodes that share something, to be shown together."""

    train: int
    """The index of the training episode."""
    eval: int
    """The index of the eval episode."""
    in_eval_dataset: bool = False
    """Whether `eval` is an episode of the eval dataset."""
    shift: int = 0
    """Frame `f` of `train` goes with frame `f + shift` of `eval`."""


class CitedFrame(Model):
    """A frame to look at before believing a finding."""

    episode: int
    """The index of its episode."""
    camera: str
    """Its key, such as `observation.images.top`."""
    frame: int
    """Its number within the episode, from 0."""


class Finding(Model):
    """One thing that is wrong or worth knowing, with its place and its remedy."""

    rule: str = ""
    """A rule leaves this out: it is filled in, and so is the remedy, from the rule's docstring."""
    severity: Severity = "error"
    """How serious it is."""
    message: str
    """What was found, in one line."""
    episodes: list[int] = []
    """The episodes that it concerns."""
    attempts: list[int] = []
    """Values of the `attempt` column."""
    eval_episodes: list[int] = []
    """Episodes of the eval dataset, if there is one. It has its own numbering."""
    pairs: list[Pair] = []
    """The training and eval episodes that share something."""
    cohorts: list[list[int]] = []
    """Sets of episodes that disagree, where the data cannot tell which of them is right."""
    frames: list[CitedFrame] = []
    """The frames in question, and those to compare them with. The TUI and the HTML report show them."""
    files: list[str] = []
    """Relative to the dataset."""
    evidence: list[str] = []
    """Short lines with the numbers behind the message."""
    remedy: str = ""
    """What to do about it."""

    @field_validator("episodes", "attempts", "eval_episodes")
    @classmethod
    def _ordered(cls, indices: list[int]) -> list[int]:
        return sorted(set(indices))


class Skipped(Model):
    """A rule that could not judge some or all of what it is about."""

    rule: str
    """The rule's name."""
    reason: str
    """What it could not judge, or why."""
    blocking: bool = False
    """The rule crashed or a claim could not be verified, so the check cannot pass."""


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def headline(
    exit_status: int, findings: Iterable[Finding], skipped: Iterable[Skipped], waived: int = 0
) -> str:
    """Such as `FAIL: 1 error, 2 warnings, 3 not checked`."""
    severities = [finding.severity for finding in findings]
    parts = [count(severities.count(name), name) for name in ("error", "warning") if name in severities]
    parts = parts or ["no errors"]
    if waived:
        parts.append(f"{waived} waived")
    if unchecked := {each.rule for each in skipped}:
        parts.append(f"{len(unchecked)} not checked")
    return f"{('PASS', 'FAIL', 'UNVERIFIED')[exit_status]}: {', '.join(parts)}"
