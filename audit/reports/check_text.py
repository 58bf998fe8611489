"""The report of `check` for a terminal, and the wording that its other formats share."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from dr_audit.audit.foundation.text import count, index_list
from dr_audit.audit.reports.console import finding_lines, indented, plain
from dr_audit.audit.rules.verdict import CheckReport, Skipped
from dr_audit.audit.sources.dataset.locate import name_of

_VERDICT_STYLES = ("bold green", "bold red", "bold yellow")
_NAMED_RULES = 3


def subject_line(report: CheckReport) -> str:
    """What was checked."""
    name = name_of(Path(report.dataset))
    line = f"{name}: {count(report.episodes, 'episode')}, {count(report.attempts, 'attempt')}"
    if report.split:
        sides = "; ".join(
            f"{name} {index_list(episodes, 4)}" for name, episodes in report.split.sides.items()
        )
        line += f"; {sides}"
        line += f"; rollout seeds {report.split.eval_seeds}" if report.split.eval_seeds else ""
        line += f"; judged as {report.split.judged_as}" if report.split.claim else ""
    return line


def verdict_line(report: CheckReport) -> str:
    line = f"{report.headline} ({count(len(report.passed), 'rule')} passed)"
    if report.split is None:
        return f"{line}; leakage not checked: no split"
    return line if report.split.claim else f"{line}; only the rollout seeds were checked for leakage"


def omissions(report: CheckReport) -> list[tuple[str, bool]]:
    """A line for each reason that something was not checked, and whether it keeps the check from passing."""
    by_reason: dict[tuple[str, bool], list[Skipped]] = defaultdict(list)
    for skipped in sorted(report.skipped, key=lambda skipped: not skipped.blocking):
        by_reason[skipped.reason, skipped.blocking].append(skipped)
    lines = []
    for (reason, blocking), group in by_reason.items():
        names = list(dict.fromkeys(skipped.rule for skipped in group))
        more = f" and {len(names) - _NAMED_RULES} more" if names[_NAMED_RULES:] else ""
        lines.append((f"{', '.join(names[:_NAMED_RULES])}{more}: {reason}", blocking))
    return lines


def check_text(report: CheckReport) -> Iterator[RenderableType]:
    yield plain(subject_line(report), "bold")
    for finding in report.findings:
        yield ""
        yield from finding_lines(finding)
    if report.findings:
        yield ""
    for waived in report.waived:
        yield plain(f"waived {waived.finding.rule}: {waived.finding.message} ({waived.reason})", "dim")
    yield plain(verdict_line(report), _VERDICT_STYLES[report.exit_status])
    lines = omissions(report)
    yield Text("Not checked:" if lines else "Not checked: nothing that a rule covers.", "dim")
    for line, blocking in lines:
        yield indented(plain(f"cannot pass, {line}", "yellow") if blocking else plain(line, "dim"))
