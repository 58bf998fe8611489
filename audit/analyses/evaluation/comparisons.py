"""Whether one policy is better than another."""

import math
from collections.abc import Sequence
from itertools import combinations

from dr_audit.audit.analyses.evaluation.differences import (
    LEAST_DIFFERENCE,
    Difference,
    difference_test,
    holm,
    rollouts_needed,
)
from dr_audit.audit.analyses.evaluation.estimates import TRAINING_SEED
from dr_audit.audit.analyses.evaluation.matching import Matching, match
from dr_audit.audit.analyses.evaluation.policy import Policy
from dr_audit.audit.foundation.text import count
from dr_audit.schemas.base import Model

FALSE_ALARMS = 0.05
"""At most this share of runs calls any two equal policies different."""


class ErrorsAsFailures(Model):
    """A comparison in which each harness error counts as a failure, as it does in most published rates."""

    pairs: int | None
    """The cases that both ran. Null if the comparison is not paired."""
    difference: float
    """The rate of `a` less that of `b`."""
    p_value: float
    """Two-sided, and corrected for the number of comparisons by Holm's method."""


class PolicyComparison(Model):
    """Two policies, on the rollouts that the harness finished."""

    a: str
    """The name of one policy."""
    b: str
    """The name of the other."""
    summary: str
    """The conclusion in words."""
    paired: bool
    """They were compared case by case."""
    pairs: int | None = None
    """The cases that both ran, if paired."""
    difference: float | None = None
    """The rate of `a` less that of `b`. Null, like what follows, if they have no task in common."""
    interval: tuple[float, float] | None = None
    """At 95%, for this comparison alone."""
    p_value: float | None = None
    """Two-sided, and corrected for the number of comparisons by Holm's method."""
    uncorrected_p_value: float | None = None
    """The same before that correction."""
    test: str | None = None
    """The name of the statistical test."""
    clusters: dict[str, int] = {}
    """What the rollouts share, such as an appearance, and how many of each there are."""
    better: str | None = None
    """Null if that is undecided, or depends on how harness errors are counted."""
    rollouts_needed: int | None = None
    """Where undecided: how many of each policy, in all, would decide this difference four times in five."""
    errors_as_failures: ErrorsAsFailures | None = None
    """Null if neither has a harness error."""
    caveats: list[str]
    """What this comparison assumes, or cannot show."""


def compare_all(policies: Sequence[Policy]) -> list[PolicyComparison]:
    pairs = [(a, b, match(a, b)) for a, b in combinations(policies, 2)]
    finished = [difference_test(a, b, matching, a.judged, b.judged) for a, b, matching in pairs]
    published = [
        own
        if a.judged.all() and b.judged.all()
        else difference_test(a, b, matching, a.everything, b.everything)
        for (a, b, matching), own in zip(pairs, finished, strict=True)
    ]
    corrected = zip(finished, holm(finished), published, holm(published), strict=True)
    return [
        _comparison(a, b, matching, test, p, other, other_p, len(pairs))
        for (a, b, matching), (test, p, other, other_p) in zip(pairs, corrected, strict=True)
    ]


def _comparison(
    a: Policy,
    b: Policy,
    matching: Matching,
    test: Difference | None,
    p: float,
    other: Difference | None,
    other_p: float,
    tried: int,
) -> PolicyComparison:
    if test is None:
        why = f"they have no {'case' if matching.paired else 'task'} in common" + " that both finished" * (
            other is not None
        )
        return PolicyComparison(
            a=a.name,
            b=b.name,
            paired=False,
            summary=f"{a.name} and {b.name} cannot be compared: {why}.",
            caveats=[],
        )
    assert other is not None, "counting errors only adds rollouts"
    ahead, behind = (a, b) if test.difference > 0 else (b, a)
    basis = f"paired on {count(test.strata, 'case')}" if matching.paired else "unpaired"
    gap = (
        f"{ahead.name} leads by {_points(test)}" if abs(test.difference) > 1e-12 else "their rates are equal"
    )
    shown, also = p < FALSE_ALARMS, other_p < FALSE_ALARMS
    decided = shown and also and test.difference * other.difference > 0
    needed = None if decided else rollouts_needed(test, FALSE_ALARMS / tried)
    if decided:
        summary = f"{ahead.name} is better than {behind.name}, by {_points(test)} (p = {p_text(p)}, {basis})."
    else:
        summary = f"{a.name} and {b.name} are undecided: {gap} (p = {p_text(p)}, {basis})."
    if other is not test:
        errors = count(int((~a.judged).sum() + (~b.judged).sum()), "harness error")
        leader = (a if other.difference > 0 else b).name
        summary += (
            f" With the {errors} as failures, {leader} leads by {_points(other)} (p = {p_text(other_p)})."
        )
    if not decided and (shown or also):
        summary += " So the answer turns on the errors: run those cases again."
    elif needed:
        size = (
            "a difference of this size"
            if abs(test.difference) >= LEAST_DIFFERENCE
            else "a difference of 1 point"
        )
        summary += f" About {needed:,} rollouts of each would decide {size}"
        kinds = [kind for kind in test.clusters if kind != "case"]
        summary += f", with more of each {' and '.join(kinds)} in proportion." if kinds else "."
    caveats = list(matching.caveats)
    if TRAINING_SEED in test.clusters and (single := [each.name for each in (a, b) if not each.logs[1:]]):
        caveats.append(
            f"{single[0]} has one training seed, and is taken to vary between seeds as the other does."
        )
    as_failures = ErrorsAsFailures(
        pairs=other.strata if matching.paired else None, difference=other.difference, p_value=other_p
    )
    return PolicyComparison(
        a=a.name,
        b=b.name,
        summary=summary,
        paired=matching.paired,
        pairs=test.strata if matching.paired else None,
        difference=test.difference,
        interval=test.interval,
        p_value=p,
        uncorrected_p_value=test.p_value,
        test=test.name,
        clusters=test.clusters,
        better=ahead.name if decided else None,
        rollouts_needed=needed,
        errors_as_failures=None if other is test else as_failures,
        caveats=caveats,
    )


def p_text(p: float) -> str:
    if p < 1e-6:
        return f"{max(p, 1e-300):.0e}"
    return f"{p:.2f}" if p >= 0.1 else f"{p:.{int(-math.log10(p)) + 1 + (p >= 0.001)}f}"


def _points(test: Difference) -> str:
    return f"{abs(100 * test.difference):.1f} points"
