"""What `relink` did."""

from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.findings import Finding
from dr_audit.schemas.base import Model


class RelinkedRun(Model):
    run_id: str
    """The run's id, which also names its folder."""
    source: str
    """The folder that it came from."""
    attempts: int
    """How many attempts it has."""
    episodes: list[int]
    """The episodes of the edited dataset that it made."""
    removed: int
    """Its attempts whose episodes are not in this dataset."""


class Link(Model):
    episode_index: int
    """The episode's index in the edited dataset."""
    run_id: str
    """The run of the attempt that made it."""
    attempt_index: int
    """That attempt's number within its run."""


class RelinkReport(Document):
    """What `relink` gives: which attempt each episode was matched to."""

    dataset: str
    """The folder of the edited dataset."""
    episodes: int
    """How many episodes it has."""
    links: list[Link]
    """One for each episode that was matched."""
    runs: list[RelinkedRun]
    """The runs that its provenance is made of."""
    findings: list[Finding]
    """An error for each reason that episodes were left unmatched, and what else is worth knowing."""
    written: bool = False
    """False for a dry run, if nothing matched, or if the provenance was already the same."""
    clips: int = 0
    """Clip and trace files copied."""
    labels: int = 0
    """How many labelled attempts were carried over."""

    @property
    def exit_status(self) -> int:
        return int(any(finding.severity == "error" for finding in self.findings))
