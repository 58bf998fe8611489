"""What `relink` did."""

from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.findings import Finding
from dr_audit.schemas.base import Model


class RelinkedRun(Model):
    run_id: str
    source: str
    """The folder that it came from."""
    attempts: int
    episodes: list[int]
    removed: int
    """Its attempts whose episodes are not in this dataset."""


class Link(Model):
    episode_index: int
    run_id: str
    attempt_index: int


class RelinkReport(Document):
    """What `relink` gives: which attempt each episode was matched to."""

    dataset: str
    episodes: int
    links: list[Link]
    runs: list[RelinkedRun]
    findings: list[Finding]
    """An error for each reason that episodes were left unmatched, and what else is worth knowing."""
    written: bool = False
    """False for a dry run, if nothing matched, or if the provenance was already the same."""
    clips: int = 0
    """Clip and trace files copied."""
    labels: int = 0

    @property
    def exit_status(self) -> int:
        return int(any(finding.severity == "error" for finding in self.findings))
