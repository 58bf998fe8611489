"""The whole of an evaluation, and its verdict."""

from dataclasses import dataclass

from dr_audit.audit.analyses.evaluation.policy import Policy
from dr_audit.audit.analyses.evaluation.regions import WeakRegion, failure_drivers, weak_regions
from dr_audit.audit.analyses.evaluation.summary import PolicyResult, policy_result
from dr_audit.audit.analyses.evaluation.training import Training
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.work import Progress, unreported


class EvalReport(Document):
    """What `eval` gives: how well each policy did, which is better, and where each is weak."""

    policies: list[PolicyResult]
    weak_regions: list[WeakRegion]


@dataclass(frozen=True)
class Evaluation:
    report: EvalReport
    policies: list[Policy]
    training: Training | None


def evaluate(
    policies: list[Policy],
    training: Training | None = None,
    baseline: str | None = None,
    progress: Progress = unreported,
) -> Evaluation:
    results, regions = [], []
    for done, policy in enumerate(policies):
        progress("Judging policies", done, len(policies))
        drivers = failure_drivers(policy)
        results.append(policy_result(policy, drivers))
        regions += weak_regions(policy, drivers, training)
    return Evaluation(EvalReport(policies=results, weak_regions=regions), policies, training)
