"""For a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from dr_audit.audit.reports.console import finding_lines, indented, plain
from dr_audit.audit.reports.verdict import Verdict

_VERDICT_STYLES = ("bold green", "bold red", "bold yellow")


def render(verdict: Verdict) -> Iterator[RenderableType]:
    yield plain(verdict.subject, "bold")
    yield from verdict.body
    for finding in verdict.findings:
        yield ""
        yield from finding_lines(finding)
    if verdict.findings or verdict.body:
        yield ""
    for waived in verdict.waived:
        yield plain(f"waived {waived.finding.rule}: {waived.finding.message} ({waived.reason})", "dim")
    yield plain(verdict.conclusion, _VERDICT_STYLES[verdict.exit_status])
    yield plain("Not checked:" if verdict.skipped else "Not checked: nothing that a rule covers.", "dim")
    for line, blocking in verdict.omissions:
        yield indented(plain(f"cannot pass, {line}", "yellow") if blocking else plain(line, "dim"))
