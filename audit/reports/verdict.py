"""A verdict and its findings: what every report format is about, whichever command gave them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import RenderableType

from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.findings import SEVERITIES, Finding, Severity, Skipped
from dr_audit.audit.foundation.text import count, index_list, printable
from dr_audit.audit.rules import all_rules
from dr_audit.audit.rules.verdict import CheckReport, Waived
from dr_audit.audit.sources.dataset.locate import name_of

if TYPE_CHECKING:
    from dr_audit.audit.analyses.evaluation import Evaluation

_NAMED_RULES = 3


@dataclass(frozen=True)
class Verdict:
    document: Document
    folder: Path
    """What was judged. The files of findings are relative to it."""
    subject: str
    """The same in a line."""
    headline: str
    """Such as `FAIL: 1 error`."""
    exit_status: int
    families: Mapping[str, str]
    """Of every rule that might have run."""
    findings: Sequence[Finding]
    skipped: Sequence[Skipped]
    passed: Sequence[str]
    scope: str = ""
    """A limit on what the verdict covers."""
    fail_on: Severity = "error"
    waived: Sequence[Waived] = ()
    not_applicable: Mapping[str, str] = field(default_factory=dict)
    """With the reasons."""
    data: AuditedDataset | None = None
    """For a format that shows more of the dataset than the verdict holds."""
    results: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What was measured, as sentences under headings."""
    body: Sequence[RenderableType] = ()
    """The same at length, for a terminal."""
    evaluation: "Evaluation | None" = None
    """For a format that shows more of the rollouts than the verdict holds."""
    title: str = ""
    """What was judged, if that is not the folder."""

    @property
    def name(self) -> str:
        return self.title or name_of(self.folder)

    @property
    def conclusion(self) -> str:
        line = f"{self.headline} ({count(len(self.passed), 'rule')} passed)"
        return f"{line}; {self.scope}" if self.scope else line

    @property
    def omissions(self) -> list[tuple[str, bool]]:
        """A line for each reason that something was not checked, and whether it rules out a pass."""
        by_reason: dict[tuple[str, bool], list[Skipped]] = defaultdict(list)
        for skipped in sorted(self.skipped, key=lambda skipped: not skipped.blocking):
            by_reason[skipped.reason, skipped.blocking].append(skipped)
        lines = []
        for (reason, blocking), group in by_reason.items():
            names = list(dict.fromkeys(skipped.rule for skipped in group))
            more = f" and {len(names) - _NAMED_RULES} more" if names[_NAMED_RULES:] else ""
            lines.append((f"{', '.join(names[:_NAMED_RULES])}{more}: {reason}", blocking))
        return lines

    @property
    def result_lines(self) -> list[str]:
        return [line for lines in self.results.values() for line in lines]

    def fails_on(self, finding: Finding) -> bool:
        return SEVERITIES.index(finding.severity) <= SEVERITIES.index(self.fail_on)


def verdict_of(report: CheckReport, data: AuditedDataset | None = None) -> Verdict:
    folder, split = Path(report.dataset), report.split
    subject = [f"{name_of(folder)}: {count(report.episodes, 'episode')}, {count(report.attempts, 'attempt')}"]
    scope = "leakage not checked: no split"
    if split:
        subject += [f"{name} {index_list(episodes, 4)}" for name, episodes in split.sides.items()]
        subject += [f"rollout seeds {split.eval_seeds}"] if split.eval_seeds else []
        subject += [f"judged as {split.judged_as}"] if split.claim else []
        scope = "" if split.claim else "only the rollout seeds were checked for leakage"
    # A stored report may name the rules of a package that is not installed here.
    named = [each.rule for each in report.findings] + [each.rule for each in report.skipped]
    families: dict[str, str] = {name: rule.family for name, rule in all_rules().items()}
    return Verdict(
        document=report,
        folder=folder,
        subject="; ".join(subject),
        headline=report.headline,
        exit_status=report.exit_status,
        families=families | {name: "other" for name in named if name not in families},
        findings=report.findings,
        skipped=report.skipped,
        passed=report.passed,
        scope=scope,
        fail_on=report.fail_on,
        waived=report.waived,
        not_applicable=report.not_applicable_reasons,
        data=data,
    )


def details(finding: Finding) -> str:
    """A finding in plain lines."""
    lines = [finding.message, *finding.evidence, *([f"Remedy: {finding.remedy}"] if finding.remedy else [])]
    return "\n".join(map(printable, lines))
