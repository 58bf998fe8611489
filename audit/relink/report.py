"""What `relink` did, as a document and as text."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType

from dr_audit.audit.findings import Document, Finding
from dr_audit.audit.reports.console import finding_lines, grid, indented, plain
from dr_audit.audit.text import count, index_list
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


def relink_text(report: RelinkReport, *, dry_run: bool) -> Iterator[RenderableType]:
    matched = f"{len(report.links):,} of {count(report.episodes, 'episode')} matched"
    yield plain(f"{Path(report.dataset).name}: {matched}", "bold red" if report.exit_status else "bold green")
    if report.runs:
        rows = [
            (
                run.run_id,
                Path(run.source).name,
                f"{run.attempts:,}",
                f"{run.removed:,}",
                index_list(run.episodes, 6),
            )
            for run in report.runs
        ]
        yield indented(grid(rows, ("run", "from", "attempts", "removed", "episodes"), right=(2, 3)))
    for finding in report.findings:
        yield ""
        yield from finding_lines(finding)
    yield ""
    if dry_run or not report.links:
        yield plain("Nothing was written.")
    else:
        yield plain("Wrote the provenance." if report.written else "The provenance was already up to date.")
    if report.clips or report.labels:
        yield plain(
            f"Carried over {count(report.clips, 'clip or trace file')} and {count(report.labels, 'label')}."
        )
