"""The whole of an evaluation, and its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dr_audit.audit.analyses.evaluation.comparisons import PolicyComparison, compare_all
from dr_audit.audit.analyses.evaluation.leaks import GROUP_LEAK, LEAK_RULES, Leaks
from dr_audit.audit.analyses.evaluation.policy import Policy
from dr_audit.audit.analyses.evaluation.regions import WeakRegion, failure_drivers, weak_regions
from dr_audit.audit.analyses.evaluation.soundness import MISSING, SOUNDNESS_RULES, reading_notes, soundness
from dr_audit.audit.analyses.evaluation.summary import PolicyResult, policy_result
from dr_audit.audit.analyses.evaluation.training import Training
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding, Skipped, headline, worst_first
from dr_audit.audit.foundation.text import some
from dr_audit.audit.foundation.work import Progress, unreported

WORSE = "worse-than-baseline"
RULES = dict.fromkeys(LEAK_RULES, "leakage") | dict.fromkeys((*SOUNDNESS_RULES, WORSE), "evaluation")
"""With their families."""


class EvalReport(Document):
    """What `eval` gives: how well each policy did, which is better, and where each is weak."""

    verdict: Literal["pass", "fail"]
    """`pass` only with exit status 0."""
    exit_status: Literal[0, 1, 2]
    """1 for a leak, or a policy that is shown to be worse than the baseline; 2 if that cannot be told."""
    trained_on: str | None
    """The folder of the training dataset, if one was named."""
    baseline: str | None
    """The name of the policy that no other may be worse than, if one was named."""
    policies: list[PolicyResult]
    """How well each did."""
    comparisons: list[PolicyComparison]
    """Of every two policies."""
    weak_regions: list[WeakRegion]
    """Where each policy fails more than elsewhere."""
    caveats: list[str]
    """What these rollouts cannot show."""
    findings: list[Finding]
    """The worst first. Their `episodes` and `attempts` are the training dataset's."""
    skipped: list[Skipped]
    """What was not checked, and why."""
    passed: list[str]
    """The rules that had something to judge, ran in full and found nothing."""
    not_applicable_reasons: dict[str, str]
    """The rules that had nothing to judge, each with what is lacking."""
    error: str | None
    """With exit status 2: why there is no verdict."""

    @property
    def headline(self) -> str:
        """Such as `FAIL: 1 error, 2 warnings, 3 not checked`."""
        return headline(self.exit_status, self.findings, self.skipped)


@dataclass(frozen=True)
class Evaluation:
    """A report, with all that it was made from."""

    report: EvalReport
    policies: list[Policy]
    training: Training | None


def evaluate(
    policies: list[Policy],
    training: Training | None = None,
    baseline: str | None = None,
    progress: Progress = unreported,
) -> Evaluation:
    """Raises AuditError."""
    _require_baseline(baseline, [policy.name for policy in policies])
    results, regions, judged = [], [], list[Finding | Skipped]()
    for done, policy in enumerate(policies):
        progress("Judging policies", done, len(policies))
        drivers = failure_drivers(policy)
        results.append(policy_result(policy, drivers))
        regions += weak_regions(policy, drivers, training)
        judged += soundness(policy, results[-1])
        if training:
            judged += Leaks(policy, training).results()
    comparisons, idle = compare_all(policies), {}
    if training is None:
        judged += [Skipped(rule=rule, reason="no --trained-on") for rule in LEAK_RULES]
    elif not training.split.by_group:
        idle[GROUP_LEAK] = "no groups are held out"
    if baseline is None:
        idle[WORSE] = "no --baseline"
    else:
        judged += _gate(baseline, comparisons, policies)
    findings = worst_first(each for each in judged if isinstance(each, Finding))
    skipped = list(dict.fromkeys(each for each in judged if isinstance(each, Skipped)))
    blocking = [f"{each.rule}: {each.reason}" for each in skipped if each.blocking]
    status: Literal[0, 1, 2] = 1 if any(f.severity == "error" for f in findings) else 2 if blocking else 0
    report = EvalReport(
        verdict="fail" if status else "pass",
        exit_status=status,
        trained_on=str(training.catalog.dataset.root) if training else None,
        baseline=baseline,
        policies=results,
        comparisons=comparisons,
        weak_regions=regions,
        caveats=list(dict.fromkeys(_caveats(policies))),
        findings=findings,
        skipped=skipped,
        passed=[rule for rule in RULES if rule not in idle and all(each.rule != rule for each in judged)],
        not_applicable_reasons=idle,
        error="; ".join(blocking) if status == 2 else None,
    )
    return Evaluation(report, policies, training)


def _require_baseline(baseline: str | None, names: list[str]) -> None:
    if baseline not in (None, *names):
        raise AuditError(f"--baseline {baseline} is none of the policies: {some(names, 8)}")
    if names == [baseline]:
        raise AuditError(f"--baseline needs another policy to compare with {baseline}")


def _gate(
    baseline: str, comparisons: list[PolicyComparison], policies: list[Policy]
) -> Iterator[Finding | Skipped]:
    for each in (each for each in comparisons if baseline in (each.a, each.b)):
        if each.p_value is None:
            yield Skipped(rule=WORSE, reason=each.summary.rstrip("."), blocking=True)
        elif each.better == baseline:
            yield Finding(
                rule=WORSE,
                message=f"{each.b if each.a == baseline else each.a} is worse than the baseline {baseline}",
                evidence=[each.summary, *each.caveats],
                remedy="See where it fails under its weak regions, its tasks and its factors.",
            )
    if unfinished := [policy.name for policy in policies if any(log.gaps for log in policy.logs)]:
        yield Skipped(
            rule=WORSE, reason=f"the rollouts of {some(unfinished)} are incomplete ({MISSING})", blocking=True
        )


def _caveats(policies: list[Policy]) -> Iterator[str]:
    if single := [policy.name for policy in policies if not policy.logs[1:]]:
        yield (
            f"With one training seed ({some(single)}), the figures are about that checkpoint. "
            "How much another training run of the same method would differ is unknown."
        )
    for policy in policies:
        yield from reading_notes(policy)
    if bare := [p.name for p in policies if not any(name.startswith("draw.") for name in p.varying)]:
        yield f"No factor varies in the rollouts of {some(bare)}, so only a task can show as a weak region."
