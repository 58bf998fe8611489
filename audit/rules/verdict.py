"""Running the rules, and the verdict. Failed, skipped and crashed are three different things."""

import logging
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from dr_audit.audit.analyses.summary import SplitSummary, summarize_split
from dr_audit.audit.catalog import AmbiguousNameError
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.errors import ClusterError, DownloadError
from dr_audit.audit.foundation.findings import SEVERITIES, Finding, Severity, Skipped, headline, worst_first
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.rules import Audit, Depth, NotChecked, Rule, Unverifiable, all_rules
from dr_audit.schemas.base import Model

NO_SPLIT = "no split"

log = logging.getLogger(__name__)


class CancelledError(Exception):
    """Raise this from `Audit.progress` to stop an audit."""


@dataclass(frozen=True)
class NotApplicable:
    """The rule had nothing to judge."""

    reason: str


@dataclass(frozen=True)
class Waiver:
    """Accepts a rule's findings: all of them, or those that name only these episodes."""

    rule: str
    reason: str
    episodes: tuple[range, ...] | None = None

    def covers(self, finding: Finding) -> bool:
        if finding.rule != self.rule or self.episodes is None:
            return finding.rule == self.rule
        waived = [any(episode in part for part in self.episodes) for episode in finding.episodes]
        return bool(waived) and all(waived)


class Waived(Model):
    """A finding that was accepted, and why."""

    finding: Finding
    """What was found."""
    reason: str
    """Why it is accepted."""


class CheckReport(Document):
    """What `check` gives: the verdict, what was found, and what was not checked."""

    dataset: str
    """The dataset's folder."""
    verdict: Literal["pass", "fail"]
    """`pass` only with exit status 0."""
    exit_status: Literal[0, 1, 2]
    """0 passed, 1 findings at or above `fail_on`, 2 the check could not be finished."""
    fail_on: Severity
    """The least severity that fails the check."""
    depth: Depth
    """Whether no frames were decoded, a few of each episode, or all."""
    episodes: int
    """How many episodes the dataset has."""
    attempts: int
    """How many attempts its provenance has."""
    split: SplitSummary | None
    """Null if no split was named, so that leakage was not checked."""
    findings: list[Finding]
    """The worst first."""
    waived: list[Waived]
    """Findings that the settings or `--ignore` accept."""
    skipped: list[Skipped]
    """What was not checked, and why."""
    passed: list[str]
    """The rules that had something to judge, ran in full and found nothing."""
    not_applicable: list[str]
    """The rules that had nothing to judge, such as the depth rules on a dataset without depth."""
    not_applicable_reasons: dict[str, str]
    """For each of those, what the dataset or the options lack."""
    error: str | None
    """With exit status 2: why the check could not be finished."""

    @property
    def headline(self) -> str:
        """Such as `FAIL: 1 error, 2 warnings, 3 not checked`."""
        return headline(self.exit_status, self.findings, self.skipped, len(self.waived))


Result = Finding | Skipped | NotApplicable
Results = Mapping[str, list[Result]]


def run_rules(audit: Audit, rules: Iterable[Rule] | None = None) -> Results:
    """Each rule's findings and omissions, by its name. Results of separate calls can be merged."""
    if audit.depth != "quick":
        audit.dataset.download_footage(audit.progress)
    return {rule.name: list(_run(rule, audit)) for rule in (all_rules().values() if rules is None else rules)}


def judge(
    audit: Audit, results: Results, fail_on: Severity = "error", waivers: Collection[Waiver] = ()
) -> CheckReport:
    found = [result for each in results.values() for result in each if isinstance(result, Finding)]
    reasons = [(finding, next((w.reason for w in waivers if w.covers(finding)), None)) for finding in found]
    # A waived cause explains nothing away: its consequences must then stand on their own.
    standing = [finding for finding, reason in reasons if reason is None]
    findings = worst_first(finding for finding in standing if not _explained(finding, standing))
    ignored = {waiver.rule: waiver.reason for waiver in waivers if waiver.episodes is None}
    skipped = [
        result.model_copy(update={"blocking": False}) if result.rule in ignored else result
        for each in results.values()
        for result in each
        if isinstance(result, Skipped)
    ]
    failed = any(SEVERITIES.index(finding.severity) <= SEVERITIES.index(fail_on) for finding in findings)
    blocking = [f"{each.rule}: {each.reason}" for each in skipped if each.blocking]
    status: Literal[0, 1, 2] = 1 if failed else 2 if blocking else 0
    idle = {name: r.reason for name, each in results.items() for r in each if isinstance(r, NotApplicable)}
    return CheckReport(
        dataset=str(audit.dataset.root),
        verdict="fail" if status else "pass",
        exit_status=status,
        fail_on=fail_on,
        depth=audit.depth,
        episodes=len(audit.dataset.episodes),
        attempts=len(audit.catalog.provenance.attempts),
        split=summarize_split(audit.catalog, audit.split),
        findings=[_with_folder(finding, audit) for finding in findings],
        waived=[Waived(finding=finding, reason=reason) for finding, reason in reasons if reason is not None],
        skipped=skipped,
        passed=[name for name, each in results.items() if not each],
        not_applicable=list(idle),
        not_applicable_reasons=idle,
        error="; ".join(blocking) if status == 2 else None,
    )


def check(audit: Audit, fail_on: Severity = "error", waivers: Collection[Waiver] = ()) -> CheckReport:
    return judge(audit, run_rules(audit), fail_on, waivers)


def _run(rule: Rule, audit: Audit) -> Iterator[Result]:
    try:
        if obstacle := _obstacle(rule, audit):
            yield obstacle
            return
        for result in rule.run(audit):
            if isinstance(result, NotChecked):
                yield Skipped(rule=rule.name, reason=result.reason, blocking=isinstance(result, Unverifiable))
            else:
                yield result
    except (CancelledError, ClusterError, DownloadError, AmbiguousNameError):
        raise
    except Exception as error:
        log.debug("%s crashed", rule.name, exc_info=True)
        yield Skipped(
            rule=rule.name,
            reason=f"the rule crashed: {type(error).__name__}: {first_line(error)}",
            blocking=True,
        )


def _with_folder(finding: Finding, audit: Audit) -> Finding:
    """So that the remedy's command can be pasted."""
    folder = shlex.quote(audit.dataset.argument)
    remedy = re.sub(r"(`dr-audit \w+) DATASET", lambda found: f"{found[1]} {folder}", finding.remedy)
    return finding.model_copy(update={"remedy": remedy})


def _obstacle(rule: Rule, audit: Audit) -> Skipped | NotApplicable | None:
    if "split" in rule.needs and audit.split is None:
        return Skipped(rule=rule.name, reason=NO_SPLIT)
    if "provenance" in rule.needs and not audit.catalog.provenance.runs:
        return Skipped(rule=rule.name, reason="no provenance")
    if absent := next((each for each in rule.about if not audit.shared(each.is_present)), None):
        return NotApplicable(absent.lacking)
    if (
        "video" in rule.needs
        and audit.depth == "quick"
        and (audit.dataset.cameras or not audit.dataset.episodes)
    ):
        return Skipped(rule=rule.name, reason="--quick reads no frames")
    return None


def _explained(finding: Finding, findings: list[Finding]) -> bool:
    caused_by = all_rules()[finding.rule].caused_by
    rank = SEVERITIES.index(finding.severity)
    causes = [f for f in findings if f.rule in caused_by and SEVERITIES.index(f.severity) <= rank]
    if any(not cause.episodes and not cause.attempts for cause in causes):
        return True  # the cause concerns the whole dataset
    covered = {episode for cause in causes for episode in cause.episodes}
    # A cause that covers one cohort says which of them is wrong.
    if any(episodes and covered.issuperset(episodes) for episodes in (finding.episodes, *finding.cohorts)):
        return True
    attempts = {attempt for cause in causes for attempt in cause.attempts}
    return (
        bool(causes) and set(finding.attempts) <= attempts and bool(finding.attempts or not finding.episodes)
    )
