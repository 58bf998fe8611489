"""A finding: one thing that is wrong, or worth knowing, with its place and its remedy."""

from collections.abc import Iterable
from typing import Literal

from pydantic import field_validator

from dr_audit.schemas.base import Model

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Document(Model):
    """The base of every JSON document that a command prints."""

    format_version: Literal[1] = 1


class Finding(Model):
    rule: str
    severity: Severity = "error"
    message: str
    episodes: list[int] = []
    attempts: list[int] = []
    """Values of the `attempt` column."""
    files: list[str] = []
    """Relative to the dataset."""
    evidence: list[str] = []
    """Short lines with the numbers behind the message."""
    remedy: str = ""

    @field_validator("episodes", "attempts")
    @classmethod
    def _ordered(cls, indices: list[int]) -> list[int]:
        return sorted(set(indices))


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
