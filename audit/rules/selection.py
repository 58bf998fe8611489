"""What keeping only the successes does to the distribution that was asked for."""

from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, Finding, Results, rule, subjects

_LISTED = 5
# It is the commonest of the statistical faults, and shows in few attempts.
_SHARES = 2


_DROPPED = subjects.any_row("no attempt failed", "attempts WHERE outcome IN ('failure', 'crashed')")


@rule(
    "randomization", needs=("provenance",), about=(subjects.DRAWS, _DROPPED), statistical=True, shares=_SHARES
)
def selection_effect(audit: Audit) -> Results:
    """Attempts were dropped more often in one part of a parameter's range, so the episodes lean away from it.

    A success-only dataset is not the distribution that was requested. If heavy objects slip, it has no heavy
    objects, whatever its settings say, and a policy trained on it has never seen one.

    Remedy: `dr-audit triage DATASET` gives the cause, the ranges to collect again and weights for the
    episodes. Or narrow the declared range to what the dataset holds.
    """
    catalog = audit.catalog
    # Most checks never get here, and need not pay for these.
    from dr_audit.audit.analyses.triage.rates import FAILED, FINISHED
    from dr_audit.audit.analyses.triage.sample import load_sample
    from dr_audit.audit.analyses.triage.search import suspects
    from dr_audit.audit.analyses.triage.selection import selection_of

    sample = load_sample(catalog, f"{FAILED} AND NOT ({catalog.kept})", FINISHED)
    selected = [factor.parameter for factor in suspects(sample, _SHARES * audit.alpha) if factor.parameter]
    if not selected:
        return
    evidence = []
    for parameter in selected[:_LISTED]:
        selection = selection_of(catalog, parameter, 4)
        shares = ", ".join(
            f"{b.kept:,} of {b.attempted:,} at {b.label}" for b in selection.bins if b.attempted
        )
        evidence.append(f"{parameter.name} ({parameter.requested}): kept {shares}")
        gap = max(selection.unkept, key=lambda gap: gap.attempts, default=None)
        if gap and gap.attempts >= _LISTED:
            evidence.append(f"{parameter.name}: none of {count(gap.attempts, 'attempt')} kept at {gap.label}")
    more = f" and {count(len(selected) - 1, 'more parameter')}" if selected[1:] else ""
    yield Finding(
        severity="warning",
        message=f"the kept episodes do not follow the attempted range of {selected[0].name}{more}",
        evidence=evidence,
    )
