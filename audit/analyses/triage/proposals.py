"""Proposing regions of the parameters in which failures gather. Whether they are chance is judged elsewhere.

Each proposal says how many like it were tried, so that its p-value can be corrected for all of them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.triage.sample import Builds, Factor
from dr_audit.audit.foundation.arrays import Floats, Integers, Mask

Shape = Literal["trend", "threshold", "band", "category", "pair"]

# How the chance of a false alarm is divided. A category has one shape only, which gets the first three.
SHARES: dict[Shape, float] = {"trend": 0.4, "threshold": 0.3, "band": 0.15, "category": 0.85, "pair": 0.15}

PAIRED_FACTORS = 150

_PAIR_PARTS = 8
_PAIR_CELLS = 4_000_000


@dataclass(frozen=True)
class Outcomes:
    """Of attempts or of builds: one row for each value of the factors that they are compared with."""

    failed: Mask
    strata: Integers
    counted: Mask
    severity: Floats | None = None
    """For builds: how much more than expected their attempts failed."""

    @cached_property
    def sizes(self) -> Floats:
        return self.by_stratum(self.counted)

    @cached_property
    def failures(self) -> Floats:
        return self.by_stratum(self.failed)

    @cached_property
    def expected(self) -> Floats:
        """The failure rate of each row's stratum."""
        rates: Floats = (self.failures / np.maximum(self.sizes, 1))[self.strata]
        return rates

    @cached_property
    def terms(self) -> Floats:
        """Rows, failures and expected failures, to be summed. A stratum with one outcome says nothing."""
        informative = self.counted & (self.expected > 0) & (self.expected < 1)
        return np.stack([informative, informative & self.failed, informative * self.expected])

    def by_stratum(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.strata, values * self.counted).astype(float)

    def among(self, rows: Mask) -> "Outcomes":
        return self if rows.all() else Outcomes(self.failed, self.strata, self.counted & rows, self.severity)

    def of_builds(self, builds: Builds, strata: Integers) -> "Outcomes":
        """A build counts as failed if it belongs with the worse ones, wherever the builds divide best."""
        severity = np.bincount(builds.of_attempt, self.failed - self.expected) / np.bincount(
            builds.of_attempt
        )
        ordered = np.sort(severity)
        better = np.arange(1, len(ordered))
        spread = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (better * (len(ordered) - better))
        failed = severity > ordered[spread.argmax()] + 1e-9
        return Outcomes(failed, strata, np.ones(len(failed), bool), severity)


@dataclass(frozen=True)
class Part:
    """Some of a factor's values: those above one cut, those between two, or some categories."""

    factor: Factor
    cuts: tuple[float, ...] = ()
    categories: tuple[int, ...] = ()

    @cached_property
    def inside(self) -> Mask:
        values = self.factor.values
        if self.factor.categories:
            return np.isin(values, self.categories)
        return (values > self.cuts[0]) & (values <= (self.cuts[1] if self.cuts[1:] else np.inf))


@dataclass(frozen=True)
class Proposal:
    shape: Shape
    parts: tuple[Part, ...]
    inside: Mask
    outcomes: Outcomes
    log_tried: float
    """Of this shape, for this factor or pair."""


def single_proposals(factor: Factor, outcomes: Outcomes) -> Iterator[Proposal]:
    """The best region of each shape."""
    outcomes = outcomes.among(factor.known)
    sums = np.stack([np.bincount(factor.bins, term) for term in outcomes.terms])
    total = sums.sum(axis=1, keepdims=True)
    if not total[0, 0]:
        return

    def proposal(shape: Shape, part: Part, log_tried: float) -> Proposal:
        return Proposal(shape, (part,), part.inside, outcomes, log_tried)

    if factor.categories:
        levels = sums.shape[1]
        worst = np.argsort((sums[2] - sums[1]) / np.maximum(sums[0], 1), kind="stable")
        sizes = np.arange(1, levels)
        tried = np.cumsum(np.log((levels + 1 - sizes) / sizes)) + math.log(levels // 2 or 1)
        size = int(
            (_surprise(np.cumsum(sums[:, worst], axis=1, dtype=float)[:, :-1], total) - tried).argmax()
        )
        yield proposal("category", Part(factor, categories=tuple(worst[: size + 1].tolist())), tried[size])
        return
    cuts, below = factor.cuts.tolist(), np.cumsum(sums, axis=1, dtype=float)[:, :-1]
    best = Part(factor, (cuts[_surprise(below, total).argmax()],))
    yield proposal("threshold", best, math.log(len(cuts)))
    # The normal law of a rank sum needs many distinct values.
    if len(cuts) >= 7 and sums[0].max() <= total[0, 0] / 2:
        yield proposal("trend", best, 0)
    if cuts[1:]:
        starts, ends = np.triu_indices(len(cuts), 1)
        band = _surprise(below[:, ends] - below[:, starts], total).argmax()
        yield proposal("band", Part(factor, (cuts[starts[band]], cuts[ends[band]])), math.log(len(starts)))


def pair_proposal(factors: Sequence[Factor], outcomes: Outcomes) -> Proposal | None:
    """The best corner, or two opposite corners, of any two of the factors."""
    parts = [part for factor in factors for part in _coarse_parts(factor)]
    rows = np.flatnonzero(outcomes.terms[0])
    if len(factors) < 2 or not len(rows):
        return None
    # A large sample is searched in part, and tested in full.
    if len(rows) > (most := _PAIR_CELLS // len(parts)):
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    thinned = {f: Factor(f.name, f.values[rows], f.categories) for f in factors}
    inside = np.stack([Part(thinned[p.factor], p.cuts, p.categories).inside for p in parts]).astype(
        np.float32
    )
    terms = outcomes.terms[:, rows].astype(np.float32)
    owners = np.array([factors.index(part.factor) for part in parts])
    first, second = np.nonzero(owners[:, None] < owners)
    both = np.stack([((inside * term) @ inside.T)[first, second] for term in terms]).astype(float)
    each, total = (terms @ inside.T).astype(float), terms.sum(axis=1, keepdims=True, dtype=float)
    only_first, only_second = each[:, first] - both, each[:, second] - both
    neither = total - both - only_first - only_second
    regions = [neither, only_second, only_first, both, only_first + only_second]
    region, pair = np.unravel_index(
        np.stack([_surprise(sums, total) for sums in regions]).argmax(), (len(regions), len(first))
    )
    one, other = parts[first[pair]], parts[second[pair]]
    chosen = one.inside ^ other.inside if region == 4 else 2 * one.inside + other.inside == region
    tried = (
        len(regions)
        * np.count_nonzero(owners == owners[first[pair]])
        * np.count_nonzero(owners == owners[second[pair]])
    )
    return Proposal(
        "pair", (one, other), chosen, outcomes.among(one.factor.known & other.factor.known), math.log(tried)
    )


def trend_score(factor: Factor, outcomes: Outcomes) -> float:
    """The rank sum of the failures within strata, in standard deviations from chance."""
    response = outcomes.failed if outcomes.severity is None else outcomes.severity
    sizes = np.maximum(outcomes.sizes, 1)
    x, y = (v - (outcomes.by_stratum(v) / sizes)[outcomes.strata] for v in (factor.ranks, response))
    variance = (outcomes.by_stratum(x * x) * outcomes.by_stratum(y * y) / np.maximum(sizes - 1, 1)).sum()
    return float(outcomes.by_stratum(x * y).sum() / math.sqrt(variance)) if variance > 1e-12 else 0.0


def risk_difference(inside: Mask, outcomes: Outcomes) -> float:
    """How much more often rows fail inside than outside, within strata (Mantel-Haenszel)."""
    within = outcomes.by_stratum(inside)
    weight = (within * (outcomes.sizes - within) / np.maximum(outcomes.sizes, 1)).sum()
    excess = ((outcomes.failed - outcomes.expected) * (inside & outcomes.counted)).sum()
    return float(excess / weight) if weight else 0.0


def is_negligible(proposal: Proposal) -> bool:
    """With enough attempts, any trace of an effect is significant."""
    rate = proposal.outcomes.failed.mean()
    return abs(risk_difference(proposal.inside, proposal.outcomes)) < min(0.03, rate / 2, (1 - rate) / 2)


def _deviance(sums: Floats) -> Floats:
    """Of rows, failures and expected failures: the log-likelihood gained by their own failure rate."""
    rows, failures, expected = np.maximum(sums, 1e-9)
    successes, hoped = np.maximum(rows - failures, 1e-9), np.maximum(rows - expected, 1e-9)
    gained: Floats = failures * np.log(failures / expected) + successes * np.log(successes / hoped)
    return gained


def _surprise(sums: Floats, total: Floats) -> Floats:
    return _deviance(sums) + _deviance(total - sums)


def _coarse_parts(factor: Factor) -> list[Part]:
    if not factor.categories:
        return [Part(factor, (cut,)) for cut in factor.quantiles(_PAIR_PARTS).tolist()]
    commonest = np.argsort(-np.bincount(factor.bins, factor.known), kind="stable")
    return [Part(factor, categories=(level,)) for level in commonest[:_PAIR_PARTS].tolist()]
