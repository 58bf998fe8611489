"""Which parameters the failures need to explain them, and which only move along.

The strongest is taken first, and held still while the rest are tried again. At the end each must still
stand with the others held, which is what drops a bystander that was taken before the real cause.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dr_audit.audit.analyses.triage.cuts import fit, refit
from dr_audit.audit.analyses.triage.proposals import (
    PAIRED_FACTORS,
    SHARES,
    Part,
    Proposal,
    pair_proposal,
    single_proposals,
)
from dr_audit.audit.analyses.triage.sample import Builds, Factor, Sample
from dr_audit.audit.analyses.triage.significance import corrected_log_p, region_log_p
from dr_audit.audit.analyses.triage.strata import Held

FALSE_ALARMS = 0.05
"""At most this share of runs with random failures names a driver."""
MOST_DRIVERS = 8

_LIMIT = math.log(FALSE_ALARMS)
# A wrong second driver would spoil a right answer, so it needs more.
_LATER_LIMIT = math.log(FALSE_ALARMS / 2)
_APART_LOG_P = math.log(0.002)
_RIVALS = 4
_CORRELATION_ROWS = 50_000


@dataclass(frozen=True)
class Tested:
    log_p: float
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True)
class Follower:
    """It goes with failure, but only as far as something else does."""

    factor: Factor
    leader: Factor | None
    """None if it follows the strata."""
    could_be_the_cause: bool


@dataclass(frozen=True)
class Found:
    parts: list[Part]
    """The strongest first."""
    log_p: dict[Factor, float]
    followers: list[Follower]

    def alternatives(self, factor: Factor) -> list[str]:
        """The factors that explain the failures as well as this one does, for all that the attempts show."""
        return [
            each.factor.name for each in self.followers if each.leader is factor and each.could_be_the_cause
        ]


def search(sample: Sample) -> Found:
    if not sample.factors or sample.failed.all() or not sample.failed.any():
        return Found([], {}, [])
    alone = _test_each(sample, sample.factors, Held(sample))
    parts, log_p = _prune(sample, _grow(sample, alone))
    parts.sort(key=lambda part: (log_p[part.factor], alone[part.factor].log_p))
    return Found(parts, log_p, list(_followers(sample, parts, alone)))


def suspects(sample: Sample, alpha: float) -> list[Factor]:
    """The search's first step: the factors that go with failure by themselves, the strongest first.

    `alpha` bounds the chance of a false alarm.
    """
    held, log_p = Held(sample), {}
    for factor in sample.factors:
        copy = replace(factor)  # so that its ranks and bins are let go before the next one's are made
        log_p[factor] = _test_each(sample, [copy], held)[copy].log_p
    limit = math.log(alpha / (1 - SHARES["pair"]))
    return sorted((factor for factor in log_p if log_p[factor] < limit), key=log_p.__getitem__)


def _grow(sample: Sample, alone: dict[Factor, Tested]) -> list[Part]:
    parts: list[Part] = []
    held, tested = Held(sample), alone
    while tested and len(parts) < MOST_DRIVERS:
        best, limit = _strongest(sample, tested, held), _LATER_LIMIT if parts else _LIMIT
        if best.log_p >= limit:
            ranked = [part.factor for part in parts] + sorted(tested, key=lambda f: tested[f].log_p)
            best = _best_pair(sample, ranked[:PAIRED_FACTORS], held)
        new = [part for part in best.parts if part.factor in tested]
        if best.log_p >= limit or not new:
            break
        # What a pair has found out about a factor that was taken before is the better start.
        parts = refit(sample, list({part.factor: part for part in (*parts, *best.parts)}.values()))
        held = Held(sample, parts, finely=parts)
        rest = [factor for factor in tested if all(factor is not part.factor for part in new)]
        tested = _test_each(sample, rest, held)
    return parts


def _prune(sample: Sample, parts: list[Part]) -> tuple[list[Part], dict[Factor, float]]:
    while parts:
        log_p = {
            part.factor: _support(sample, part.factor, [p for p in parts if p is not part]) for part in parts
        }
        weakest = max(reversed(log_p), key=log_p.__getitem__)
        if log_p[weakest] < _LIMIT:
            return parts, log_p
        parts = refit(sample, [part for part in parts if part.factor is not weakest])
    return [], {}


def _support(sample: Sample, factor: Factor, others: list[Part]) -> float:
    """The evidence for a factor, alone or in a pair, beyond what the others explain."""
    closest = sorted(others, key=lambda other: -_likeness(factor, other.factor))[:1]
    held = Held(sample, others, finely=closest)
    pairs = [_best_pair(sample, [factor, other.factor], held) for other in others]
    return min(each.log_p for each in (_test_each(sample, [factor], held)[factor], *pairs))


def _followers(sample: Sample, parts: list[Part], alone: dict[Factor, Tested]) -> Iterator[Follower]:
    drivers = [part.factor for part in parts]
    rest = [factor for factor in sample.factors if factor not in drivers]
    pooled = replace(sample, strata=np.zeros_like(sample.strata))
    across = _test_each(pooled, rest, Held(pooled)) if sample.strata_names else alone
    for factor in rest:
        if alone[factor].log_p < _LIMIT and drivers:
            leader = max(drivers, key=lambda driver: _likeness(factor, driver))
            if _likeness(factor, leader) > 0.3:
                yield Follower(factor, leader, not _told_apart(sample, parts, leader, alone[factor].parts[0]))
        elif across[factor].log_p < _LIMIT - math.log(10) and sample.strata_names:
            yield Follower(factor, None, could_be_the_cause=False)


def _told_apart(sample: Sample, parts: list[Part], leader: Factor, rival: Part) -> bool:
    """Whether the leader still matters with its rival held in its place."""
    (own,) = (part for part in parts if part.factor is leader)
    held = refit(sample, [*(part for part in parts if part is not own), rival])
    outcomes = Held(sample, held).outcomes(leader).among(leader.known)
    # Only the two are being compared, so the correction for all factors is taken back.
    return (
        region_log_p(own.inside, outcomes) < _APART_LOG_P
        or _support(sample, leader, held) - math.log(len(sample.factors)) < _LIMIT
    )


def _test_each(sample: Sample, factors: Sequence[Factor], held: Held) -> dict[Factor, Tested]:
    tested = {}
    for factor in factors:
        sides = held.worse_sides if factor.builds is None else []
        views = [(held.outcomes(factor), 2 if sides else 1), *((side, 2 * len(sides)) for side in sides)]
        proposals = (
            replace(proposal, log_tried=proposal.log_tried + math.log(sharing))
            for outcomes, sharing in views
            for proposal in single_proposals(factor, outcomes)
        )
        tested[factor] = _best(sample, proposals)
    return tested


def _strongest(sample: Sample, tested: dict[Factor, Tested], held: Held) -> Tested:
    """Close rivals are compared at their best cuts, or the luck of the grid would decide between them."""
    ranked = sorted(tested.values(), key=lambda each: each.log_p)[:_RIVALS]
    rivals = [each for each in ranked if each.log_p < _LIMIT]

    def at_its_best(rival: Tested) -> float:
        (part,) = rival.parts
        outcomes = held.outcomes(part.factor).among(part.factor.known)
        if len(part.cuts) != 1:
            return rival.log_p
        part = fit(part, outcomes)
        proposal = Proposal("threshold", (part,), part.inside, outcomes, math.log(len(part.factor.cuts)))
        return min(rival.log_p, corrected_log_p(proposal, len(sample.factors)))

    return min(rivals, key=at_its_best) if rivals[1:] else ranked[0]


def _best_pair(sample: Sample, factors: Sequence[Factor], held: Held) -> Tested:
    by_unit: dict[Builds | None, list[Factor]] = defaultdict(list)
    for factor in factors:
        by_unit[factor.builds].append(factor)
    proposals = (pair_proposal(alike, held.outcomes(alike[0])) for alike in by_unit.values())
    return _best(sample, [proposal for proposal in proposals if proposal])


def _best(sample: Sample, proposals: Iterable[Proposal]) -> Tested:
    tested = (Tested(corrected_log_p(p, len(sample.factors)), p.parts) for p in proposals)
    return min(tested, key=lambda each: each.log_p, default=Tested(math.inf))


def _likeness(one: Factor, other: Factor) -> float:
    """From 0 to 1: the rank correlation, or for a category, the correlation ratio."""
    if one.categories and not other.categories:
        one, other = other, one
    step = len(one.per_attempt(one.bins)) // _CORRELATION_ROWS + 1
    x, y = (factor.per_attempt(factor.ranks)[::step].astype(float) for factor in (one, other))
    if other.categories:
        levels = other.per_attempt(other.bins)[::step]
        y = (np.bincount(levels, x) / np.maximum(np.bincount(levels), 1))[levels]
    return abs(float(np.corrcoef(x, y)[0, 1])) if min(x.std(), y.std()) > 1e-9 else 0.0
