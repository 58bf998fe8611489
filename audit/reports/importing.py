"""The text of `import`."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType

from dr_audit.audit.analyses.importing.report import ImportedSource, ImportReport
from dr_audit.audit.foundation.text import count, some
from dr_audit.audit.reports.console import facts, finding_lines, heading, indented, plain


def import_text(report: ImportReport, *, dry_run: bool) -> Iterator[RenderableType]:
    attempts = count(sum(source.attempts for source in report.sources), "attempt")
    tied = f"{report.tied:,} of {count(report.episodes, 'episode')} tied"
    result = tied if report.episodes else f"{attempts}, in a folder without episodes"
    yield plain(f"{Path(report.dataset).name}: {result}", "bold red" if report.exit_status else "bold green")
    for source in report.sources:
        yield heading(f"{source.source}, as {source.kind}")
        yield indented(facts((name, value) for name, value in _facts(source) if value))
        yield from (indented(plain(note, "yellow")) for note in source.notes)
    for finding in report.findings:
        yield ""
        yield from finding_lines(finding)
    yield ""
    if report.replaced:
        yield plain(
            f"This {'would replace' if dry_run else 'replaces'} the import of {some(report.replaced)}."
        )
    if dry_run:
        yield plain("Nothing was written.")
    else:
        yield plain("Wrote the provenance." if report.written else "The provenance was already up to date.")
    if report.labels:
        yield plain(f"Kept the labels of {count(report.labels, 'attempt')}.")


def _facts(source: ImportedSource) -> Iterator[tuple[str, str]]:
    outcomes = ", ".join(f"{n:,} {outcome}" for outcome, n in source.outcomes.items())
    known = f" ({outcomes})" if source.outcomes.keys() != {"unknown"} else ", with no outcomes"
    yield "attempts", f"{source.attempts:,}{known}"
    yield "tied", ", ".join(f"{n:,} by {by}" for by, n in source.tied_by.items())
    yield "seeds", f"{source.seeds:,}" if source.seeds else "none"
    yield "draws", some(source.parameters, 12) or "none"
    yield (
        "groups",
        ", ".join(f"{n:,} of {name}{', inferred' * source.inferred}" for name, n in source.groups.items()),
    )
