"""What `import` did."""

from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.findings import Finding
from dr_audit.schemas.base import Model


class ImportedSource(Model):
    source: str
    """The path of its file or folder."""
    kind: str
    """What it was read as, by the name that `--as` takes."""
    inferred: bool
    """What it gives was worked out, and not written down by the collector."""
    attempts: int
    """How many attempts it holds."""
    outcomes: dict[str, int]
    """How many of them ended in each way."""
    seeds: int
    """How many of its attempts have a seed."""
    parameters: list[str]
    """The names of the parameters that it has draws of."""
    groups: dict[str, int]
    """How many there are of each kind."""
    tied_by: dict[str, int]
    """How many attempts were tied to an episode by `content`, and how many by `index`."""
    notes: list[str]
    """What was left out or cannot be trusted, in sentences."""


class ImportReport(Document):
    """What `import` gives: what each source held, and which episodes could not be tied to an attempt."""

    dataset: str
    """The dataset's folder."""
    episodes: int
    """0 for a folder of attempts alone."""
    tied: int
    """The episodes that now have an attempt."""
    untied: list[int]
    """The episodes that have no attempt."""
    sources: list[ImportedSource]
    """What each source held."""
    replaced: list[str]
    """The sources of the earlier imports that this one takes the place of."""
    findings: list[Finding]
    """An error for each reason that episodes or attempts were left untied, and what else is worth knowing."""
    written: bool = False
    """False for a dry run, or if the provenance was already the same."""
    labels: int = 0
    """How many labelled attempts were carried over from the runs that were replaced."""

    @property
    def exit_status(self) -> int:
        return int(any(finding.severity == "error" for finding in self.findings))
