"""The difference between two policies' rates: its test, its interval, and what would decide it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from dr_audit.audit.analyses.evaluation.estimates import Arm, spread, wilson
from dr_audit.audit.analyses.evaluation.matching import Matching
from dr_audit.audit.analyses.evaluation.policy import Policy
from dr_audit.audit.analyses.triage.proposals import Outcomes
from dr_audit.audit.analyses.triage.sample import combine
from dr_audit.audit.analyses.triage.significance import region_log_p
from dr_audit.audit.foundation.arrays import Integers, Mask

_POWER = 0.8
LEAST_DIFFERENCE = 0.01


@dataclass(frozen=True)
class Difference:
    name: str
    strata: int
    difference: float
    interval: tuple[float, float]
    p_value: float
    variance: float
    rollouts: float
    clusters: dict[str, int]


def difference_test(a: Policy, b: Policy, matching: Matching, of_a: Mask, of_b: Mask) -> Difference | None:
    """Within strata, which are cases if paired and otherwise tasks. None if no stratum has both policies."""
    sides = list(zip((a, b), matching.strata, matching.cases, (of_a, of_b), strict=True))
    total = max(int(strata.max()) for strata in matching.strata) + 1
    first, second = sizes = [np.bincount(strata[rows], minlength=total) for _, strata, _, rows in sides]
    # Mantel and Haenszel's weights, so that a different mix of strata favours neither.
    weights = first * second / np.maximum(first + second, 1)
    if not weights.any():
        return None
    arms, own_strata = [], []
    for (policy, strata, cases, rows), size in zip(sides, sizes, strict=True):
        used = rows & (weights[strata] > 0)
        own_strata.append(strata[used])
        arms.append(Arm.of(policy, used, cases, (weights / np.maximum(size, 1))[strata[used]]))
    difference, found = arms[0].rate - arms[1].rate, spread(*arms)
    name, p_value, correlation = _exact(arms, own_strata, matching.paired)
    low, high = _newcombe(arms, correlation)
    if found.clusters:
        name, p_value = f"{name}, and a jackknife over clusters", max(p_value, found.p_value(difference))
        low, high = max(min(low, difference - found.margin), -1), min(max(high, difference + found.margin), 1)
    rollouts = 2 / sum(1 / len(arm.cases) for arm in arms)
    # Rollouts that all agree still leave room for one that does not.
    variance = max(found.variance, 1 / rollouts**2)
    return Difference(
        name,
        int(np.count_nonzero(weights)),
        difference,
        (low, high),
        p_value,
        variance,
        rollouts,
        found.clusters,
    )


def _exact(arms: list[Arm], strata: list[Integers], paired: bool) -> tuple[str, float, float]:
    """The test's name and p-value, and how the outcomes of a pair go together."""
    codes = combine(np.concatenate(strata))
    if paired and len(codes) == 2 * (codes.max() + 1):
        x, y = (arm.succeeded[np.argsort(own)] for arm, own in zip(arms, strata, strict=True))
        (neither, only_b), (only_a, both) = table = (
            np.bincount(2 * x + y, minlength=4).reshape(2, 2).astype(float)
        )
        p_value = min(2 * scipy.special.bdtr(min(only_a, only_b), int(only_a + only_b), 0.5), 1)
        agreement, margins = both * neither - only_a * only_b, table.sum(0).prod() * table.sum(1).prod()
        agreement -= min(max(agreement, 0), len(x) / 2)  # Newcombe's correction
        return "exact McNemar", float(p_value), agreement / math.sqrt(margins) if margins else 0
    if not codes.any():
        counts = [np.bincount(arm.succeeded, minlength=2) for arm in arms]
        return "Fisher's exact", float(scipy.stats.fisher_exact(counts).pvalue), 0
    outcomes = Outcomes(np.concatenate([arm.succeeded for arm in arms]), codes, np.ones(len(codes), bool))
    log_p = region_log_p(np.arange(len(codes)) < len(strata[0]), outcomes)
    return f"Cochran-Mantel-Haenszel by {'case' if paired else 'task'}", math.exp(log_p), 0


def _newcombe(arms: list[Arm], correlation: float) -> tuple[float, float]:
    """The interval of a difference, from Wilson's of the two rates (Newcombe, 1998)."""
    (a_low, a_high), (b_low, b_high) = (
        wilson(arm.rate, arm.weights.sum() ** 2 / (arm.weights @ arm.weights)) for arm in arms
    )
    a, b = (arm.rate for arm in arms)
    down, up = (
        math.sqrt(max(x * x + y * y - 2 * correlation * x * y, 0))
        for x, y in ((a - a_low, b_high - b), (a_high - a, b - b_low))
    )
    return a - b - down, a - b + up


def holm(tests: Sequence[Difference | None]) -> list[float]:
    p_values = np.array([test.p_value if test else np.inf for test in tests])
    order = np.argsort(p_values, kind="stable")
    remaining = np.maximum(np.isfinite(p_values).sum() - np.arange(len(order)), 1)
    p_values[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)
    return [float(p) for p in p_values]


def rollouts_needed(test: Difference, alpha: float) -> int:
    """To two digits, since it rests on the difference that was seen."""
    scores = scipy.special.ndtri(1 - alpha / 2) + scipy.special.ndtri(_POWER)
    difference = max(abs(test.difference), LEAST_DIFFERENCE)
    # An exact test needs about this many more than a normal one (Fleiss, 1980).
    needed = test.rollouts * test.variance * (scores / difference) ** 2 + 2 / difference
    needed = max(needed, 1.5 * test.rollouts, math.log2(2 / alpha) + 1)
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / step) * step)
