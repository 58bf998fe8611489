"""The text of `relink`."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType

from dr_audit.audit.analyses.relink.report import RelinkReport
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.audit.reports.console import finding_lines, grid, indented, plain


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
