"""How far a rate, or the difference of two, may be off when rollouts are not independent.

Each way in which they cluster (a case, a scene build, a base task, a training seed) is left out one cluster
at a time. What that shows beyond the spread among cases is added to it, and the kind with the fewest clusters
gives the degrees of freedom.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from dr_audit.audit.analyses.evaluation.policy import CASE, Policy
from dr_audit.audit.analyses.triage.sample import combine
from dr_audit.audit.foundation.arrays import Floats, Integers, Mask

TRAINING_SEED = "training seed"
Z = 1.959963984540054
# For few or skewed clusters, the t-test alone errs slightly more often than it says.
_CAUTION = 1.2


@dataclass(frozen=True)
class Arm:
    """The rollouts of one policy that go into an estimate."""

    succeeded: Mask
    weights: Floats
    cases: NDArray[Any]
    groups: Mapping[str, NDArray[Any]]
    training_seeds: Integers

    @classmethod
    def of(cls, policy: Policy, rows: Mask, cases: NDArray[Any], weights: Floats | None = None) -> Self:
        groups = {kind: keys[rows] for kind, keys in policy.groups.items()}
        weights = np.ones(rows.sum()) if weights is None else weights
        return cls(policy.succeeded[rows], weights, cases[rows], groups, policy.training_seeds[rows])

    @cached_property
    def rate(self) -> float:
        return float(self.weights @ self.succeeded / self.weights.sum())

    def shifts(self, clusters: Integers, count: int = 0) -> Floats:
        """How the rate changes without each cluster."""
        weights = self.weights.sum() - np.bincount(clusters, self.weights, count)
        excess = np.bincount(clusters, self.weights * (self.succeeded - self.rate), count)
        shifts: Floats = -excess / np.where(weights > 1e-9, weights, np.inf)
        return shifts


@dataclass(frozen=True)
class Spread:
    variance: float
    clusters: dict[str, int]
    """How many there are of each kind. Empty where the rollouts are independent."""
    freedom: float

    @property
    def margin(self) -> float:
        """Half of the 95% interval."""
        return float(scipy.special.stdtrit(self.freedom, 0.975) * math.sqrt(self.variance))

    def p_value(self, difference: float) -> float:
        if self.variance < 1e-18:
            # Clusters that agree perfectly show no more than coins that all fall alike.
            return float(0.5**self.freedom) if difference else 1.0
        return float(2 * scipy.special.stdtr(self.freedom, -abs(difference) / math.sqrt(self.variance)))


def spread(*arms: Arm) -> Spread:
    """Of one arm's rate, or of the first's less the second's."""
    base, cases = _jackknife(arms, [arm.cases for arm in arms])
    variance, clusters = base, dict[str, int]()
    if any(own < len(arm.cases) for own, arm in zip(cases, arms, strict=True)):
        clusters[CASE] = min(cases)
    freedom = min(cases) - 1.0
    seen = set()
    for kind in dict.fromkeys(kind for arm in arms for kind in arm.groups):
        grouped, counts = _jackknife(arms, [arm.groups.get(kind, arm.cases) for arm in arms])
        if (same := (round(grouped, 14), *counts)) in seen:  # the same clusters under another name
            continue
        seen.add(same)
        # With one build alone, the rate is that of this build.
        if shared := [own for own, most in zip(counts, cases, strict=True) if 1 < own < most]:
            variance, clusters[kind] = variance + max(grouped - base, 0), min(shared)
            grouped_arms = (
                arm for arm, own in zip(arms, counts, strict=True) if own > 1 and kind in arm.groups
            )
            freedom = min([freedom, *(_even_clusters(arm, kind) - 1 for arm in grouped_arms)])
    seeds = [(len(np.unique(arm.training_seeds)), arm) for arm in arms]
    if several := [(count, arm) for count, arm in seeds if count > 1]:
        # A policy with one training seed is taken to vary between seeds as the other does.
        usual = float(np.mean([count * _between_seeds(arm) for count, arm in several]))
        variance += sum(_between_seeds(arm) if count > 1 else usual for count, arm in seeds)
        clusters[TRAINING_SEED] = min(count for count, _ in several)
        freedom = min(freedom, sum(count - 1 for count, _ in several))
    return Spread(variance * (_CAUTION if clusters else 1), clusters, max(freedom, 1))


def rate_interval(policy: Policy, rows: Mask) -> tuple[float, float]:
    """Wilson's, for as many independent rollouts as these are worth (Korn and Graubard, 1998)."""
    if policy.is_independent:
        return wilson(
            np.count_nonzero(rows & policy.succeeded) / (total := int(np.count_nonzero(rows))), total
        )
    arm = Arm.of(policy, rows, policy.cases)
    found, worth = spread(arm), float(len(arm.cases))
    if found.clusters and found.variance > 1e-18:
        worth = min(worth, arm.rate * (1 - arm.rate) * (Z / found.margin) ** 2)
    elif found.clusters:
        worth = min([worth, *(count for kind, count in found.clusters.items() if kind != TRAINING_SEED)])
    return wilson(arm.rate, min(worth, found.clusters.get(CASE, worth)) if len(policy.logs) == 1 else worth)


def wilson(rate: float, rollouts: float) -> tuple[float, float]:
    """Unlike SciPy's, it takes a number of rollouts that is not whole."""
    pull = Z * Z / rollouts
    half = math.sqrt(pull * rate * (1 - rate) + pull * pull / 4)
    low, high = ((rate + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return low if rate > 0 else 0.0, high if rate < 1 else 1.0


def _jackknife(arms: Sequence[Arm], keys: Sequence[NDArray[Any]]) -> tuple[float, list[int]]:
    """The variance, and how many clusters each arm has."""
    codes = combine(np.concatenate(keys))
    count, parts = int(codes.max()) + 1, np.split(codes, np.cumsum([len(each) for each in keys])[:-1])
    shifts = np.sum(
        [(-1) ** place * arm.shifts(parts[place], count) for place, arm in enumerate(arms)], axis=0
    )
    return float(shifts @ shifts) * (count - 1) / count, [
        int(np.count_nonzero(np.bincount(p))) for p in parts
    ]


def _even_clusters(arm: Arm, kind: str) -> float:
    """How many of one size its clusters are worth. One that is much the largest leaves few (Kish, 1965)."""
    sizes = np.bincount(combine(arm.groups[kind]), arm.weights)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _between_seeds(arm: Arm) -> float:
    """The variance of its rate that training seeds add to the luck of single rollouts."""
    cases = combine(arm.cases)
    sizes, successes = np.bincount(cases), np.bincount(cases, arm.succeeded)
    repeats = len(cases) - len(sizes)
    luck = (successes - successes**2 / sizes).sum() / repeats if repeats else arm.rate * (1 - arm.rate)
    return max(_jackknife([arm], [arm.training_seeds])[0] - float(luck) / len(cases), 0)
