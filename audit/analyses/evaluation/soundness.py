"""What is wrong with a policy's rollouts themselves."""

from collections.abc import Iterator

import numpy as np

from dr_audit.audit.analyses.bins import floats
from dr_audit.audit.analyses.evaluation.policy import Policy
from dr_audit.audit.analyses.evaluation.summary import PolicyResult
from dr_audit.audit.analyses.triage.sample import combine
from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Finding, Skipped
from dr_audit.audit.foundation.text import count, index_list, percent, some

MISSING, ERRORS, REPEATED = SOUNDNESS_RULES = ("rollouts-missing", "harness-errors", "rollouts-repeated")


def soundness(policy: Policy, result: PolicyResult) -> Iterator[Finding | Skipped]:
    if gaps := [f"{log.path}: {gap}" for log in policy.logs for gap in log.gaps]:
        yield Finding(
            rule=MISSING,
            severity="warning",
            message=f"the evaluation of {policy.name} did not finish, so its rate is of a part of the cases",
            evidence=gaps[:EVIDENCE_LINES],
            remedy="Run the rest of it.",
        )
    if result.errors:
        yield Finding(
            rule=ERRORS,
            severity="warning",
            message=f"{result.errors:,} of the {count(result.rollouts, 'rollout')} of {policy.name} ended "
            "with a harness error or without an outcome",
            evidence=[
                *(
                    f"{reason}: {n:,}"
                    for reason, n in list(result.error_reasons.items())[: EVIDENCE_LINES - 1]
                ),
                f"with them as failures, the rate is {percent(result.successes / result.rollouts)}",
            ],
            remedy="Run those cases again. If the policy itself causes the errors, count them as failures.",
        )
    if policy.knows_cases:
        yield from _repeated(policy)
    else:
        yield Skipped(
            rule=REPEATED, reason=f"no seed, case name or draws tell the cases of {policy.name} apart"
        )


def reading_notes(policy: Policy) -> Iterator[str]:
    yield from (note for log in policy.logs for note in log.notes)
    numeric = [parameter for parameter in policy.conditions if not parameter.is_categorical]
    lacking = {p.name: int(np.isnan(floats(policy.catalog.drawn(p))).sum()) for p in numeric}
    if patchy := [f"{name} in {count(n, 'rollout')}" for name, n in lacking.items() if n]:
        yield f"{policy.name} has no finite value of {some(patchy)}. Those lie in no region."


def _repeated(policy: Policy) -> Iterator[Finding]:
    """Within one training seed. Running a case again after a harness error is no repeat."""
    attempts = policy.attempts[policy.judged]
    cases = combine(policy.cases[policy.judged], policy.training_seeds[policy.judged])
    sizes = np.bincount(cases)
    if len(sizes) < len(cases):
        yield Finding(
            rule=REPEATED,
            severity="warning",
            message=f"the {count(len(cases), 'rollout')} of {policy.name} are of only "
            f"{count(len(sizes), 'case')}, so the intervals and tests go by cases",
            evidence=[
                f"rollouts {index_list(attempts[cases == case].tolist(), 6)} ran one case"
                for case in np.flatnonzero(sizes > 1)[:EVIDENCE_LINES]
            ],
            remedy="Unless that is meant, give each rollout its own seed, and merge each shard once.",
        )
