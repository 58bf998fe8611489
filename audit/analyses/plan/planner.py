"""Which regions get how many episodes, and why."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from dr_audit.audit.analyses.evaluation import Policy, Training, WeakRegion, failure_drivers, weak_regions
from dr_audit.audit.analyses.evaluation.causes import expert_fails
from dr_audit.audit.analyses.evaluation.limits import condition as condition_of
from dr_audit.audit.analyses.plan.axes import axes_of
from dr_audit.audit.analyses.plan.boxes import Box, Space, UnsteerableError
from dr_audit.audit.analyses.plan.gaps import find_gaps
from dr_audit.audit.analyses.plan.limits import held_out, hopeless, yield_where
from dr_audit.audit.analyses.plan.seeds import FreshSeeds
from dr_audit.audit.analyses.triage.rates import TRIED
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count, percent
from dr_audit.schemas.plan import Cause, PlannedRegion

# With fewer attempts in a region, its own yield says less than the dataset's.
_ENOUGH_ATTEMPTS = 5
# A region is given up after this many times the attempts that it should take, and a few more.
_PATIENCE, _SPARE_ATTEMPTS = 3, 10


@dataclass(frozen=True)
class Need:
    box: Box
    weight: float
    """Its claim on the episodes."""
    cause: Cause
    reason: str


class Planner:
    def __init__(self, training: Training, policies: Sequence[Policy]) -> None:
        self.training, self.catalog, self.policies = training, training.catalog, policies
        self.declined: list[PlannedRegion] = []
        self.notes: list[str] = []
        # Under `ood`, a wider range would bring the evaluation into distribution.
        self.may_widen = training.split.claim != "ood"
        self.source = self.catalog, TRIED if self.may_widen else training.trained
        self.space = Space(self.catalog, axes_of([self.source]))
        self.barred: list[str] = []
        self.incurable: list[str] = []
        """Weak regions that more data would not help."""
        self.allowed = self.space.whole()
        for condition in held_out(training, self.space):
            try:
                self._bar(condition, "held_out", "It is held out for evaluation.")
            except AuditError as error:
                raise AuditError(f"cannot keep a plan out of {condition}: {error}") from error
        failing = list(hopeless(self.catalog))
        for condition in failing:
            try:
                self._bar(condition, "expert_failed", self._mend(condition))
            except UnsteerableError as error:
                self.notes.append(f"The expert fails where {condition}, which no plan can avoid: {error}.")
        elsewhere = " AND ".join(f"({condition}\n) IS NOT TRUE" for condition in self.barred)
        self.usual_yield = yield_where(self.catalog, elsewhere or "true").rate
        if not self.allowed or not self.usual_yield:
            raise self._nothing()

    def for_policy(self, policy: Policy) -> Iterator[Need]:
        """A weak region claims episodes by the failures that it has beyond the policy's usual rate."""
        for region in weak_regions(policy, failure_drivers(policy), self.training):
            said = (
                f"{region.policy} succeeds in {percent(region.rate)} of {count(region.rollouts, 'rollout')}"
            )
            said += f" where {region.summary}"
            if region.cause is None:
                self.notes.append(f"{said}, which is not planned for. {region.explanation}")
            elif region.cause in ("covered", "expert_failed"):
                self._decline(region.condition, region.cause, f"{said}. {region.explanation}")
                self.incurable.append(condition_of(region.limits, self.catalog))
            else:
                try:
                    boxes, space = self._reachable(region, policy)
                except UnsteerableError as error:
                    self.notes.append(f"{said}, which no plan can aim at: {error}.")
                    continue
                if not boxes:
                    self.notes.append(f"{said}, but all of that is held out or beyond the expert.")
                lost = region.rollouts * max((region.rate_elsewhere or 1) - region.rate, 0.01)
                shares = [space.share(box) for box in boxes]
                for box, share in zip(boxes, shares, strict=True):
                    weight = lost / policy.judged.sum() * share / sum(shares)
                    yield Need(box, weight, region.cause, f"{said}. {region.explanation}")

    def for_coverage(self, episodes: int) -> list[Need]:
        """The gaps are brought up to the density of the rest, and what is left over is spread evenly."""
        space, allowed = self.space, self.allowed
        for condition in self.incurable:
            with suppress(UnsteerableError):
                allowed = space.outside(allowed, condition)
        if not allowed:
            raise self._nothing()
        gaps, rest = find_gaps(space, allowed, self.training.trained)
        needs = []
        for gap in gaps:
            there = f"It has {count(gap.episodes, 'training episode')}"
            reason = f"{there}, and would have {gap.due:,.0f} at the density of the rest."
            for box in self._feasible(gap.boxes):
                short = max(gap.due - gap.episodes, 0) * space.share(box) / sum(map(space.share, gap.boxes))
                tried = yield_where(self.catalog, space.condition(box)).total
                needs.append(Need(box, short, "thin" if tried else "never_attempted", reason))
        even = (
            "It has no gap, and gets its share of what the gaps leave over."
            if needs
            else ("No part has clearly fewer episodes than its share, so they are spread evenly.")
        )
        needs += (Need(box, 0, "covered", even) for box in self._feasible(rest))
        spare = max(episodes - sum(need.weight for need in needs), 0)
        room = sum(space.share(need.box) for need in needs)
        return [replace(need, weight=need.weight + spare * space.share(need.box) / room) for need in needs]

    def regions(self, needs: list[Need], episodes: int) -> list[PlannedRegion]:
        if not needs:
            raise self._nothing()
        split = self.training.split
        seeds = FreshSeeds(
            [*split.catalogs(self.catalog), *(p.catalog for p in self.policies)], split.eval_seeds
        )
        group_size = self.catalog.value(f"""
            SELECT median(size) FROM (
                SELECT count(*) AS size FROM attempts
                WHERE appearance NOT NULL AND {self.catalog.kept} GROUP BY appearance
            )
        """)
        regions = []
        for need, share in zip(needs, _apportioned(episodes, [need.weight for need in needs]), strict=True):
            if not share:
                continue
            condition, axes = self.space.condition(need.box), self.space.axes
            there = yield_where(self.catalog, condition)
            is_known = there.count and there.total >= _ENOUGH_ATTEMPTS
            attempts = math.ceil(round(share / ((is_known and there.rate) or self.usual_yield or 1), 6))
            how = (
                f"there is {there}"
                if is_known
                else f"is taken to be {percent(self.usual_yield)}, as elsewhere"
            )
            own = seeds.take(_PATIENCE * attempts + _SPARE_ATTEMPTS)
            # Two plans of one dataset have the same seeds, and must still not pass for each other.
            mark = hashlib.sha256(f"{own.start} {share} {condition}".encode()).hexdigest()[:6]
            regions.append(
                PlannedRegion(
                    condition=condition,
                    episodes=share,
                    attempts=attempts,
                    cause=need.cause,
                    reason=f"{need.reason} The expert's yield {how}.",
                    stage=f"plan-{mark}",
                    distributions={
                        axes[c].name: axes[c].distribution(part)
                        for c, part in need.box.items()
                        if axes[c].parameter
                    },
                    tasks=[
                        str(t)
                        for c, part in need.box.items()
                        if not axes[c].parameter
                        for t in part.values or ()
                    ],
                    seeds=own,
                    appearance_seeds=seeds.take(math.ceil(share / group_size)) if group_size else None,
                )
            )
        return regions

    def _reachable(self, region: WeakRegion, policy: Policy) -> tuple[list[Box], Space]:
        """Its parts that are not barred. What it limits reaches as far as the rollouts do."""
        wide = axes_of([self.source, (policy.catalog, "true")] if self.may_widen else [self.source])
        limited = {limit.parameter for limit in region.limits}
        space = Space(
            self.catalog, {**self.space.axes, **{c: a for c, a in wide.items() if a.name in limited}}
        )
        boxes = space.inside(space.whole(), condition_of(region.limits, self.catalog))
        for condition in self.barred:
            boxes = space.outside(boxes, condition)
        return self._feasible([box for box in boxes if space.share(box)]), space

    def _feasible(self, boxes: list[Box]) -> list[Box]:
        """Triage compares attempts within a run, and so misses a region that only a failed run tried."""
        feasible = []
        for box in boxes:
            there = yield_where(self.catalog, condition := self.space.condition(box))
            if expert_fails(there.total, there.count, self.usual_yield or 1):
                self._decline(condition, "expert_failed", self._mend(condition))
            else:
                feasible.append(box)
        return feasible

    def _bar(self, condition: str, cause: Cause, reason: str) -> None:
        self.allowed = self.space.outside(self.allowed, condition)
        self.barred.append(condition)
        self._decline(condition, cause, reason)

    def _decline(self, condition: str, cause: Cause, reason: str) -> None:
        self.declined.append(
            PlannedRegion(condition=condition, episodes=0, attempts=0, cause=cause, reason=reason)
        )

    def _mend(self, condition: str) -> str:
        there = yield_where(self.catalog, condition)
        made = f"The expert succeeded in {there.count:,} of {count(there.total, 'attempt')} there"
        return f"{made}, so more attempts would be wasted. Mend the expert first."

    def _nothing(self) -> AuditError:
        why = "".join(f" Where {region.condition}: {region.reason}" for region in self.declined)
        return AuditError(
            f"there is nowhere to collect: no region is left in which the expert succeeds.{why}"
        )


def _apportioned(total: int, weights: list[float]) -> list[int]:
    """Whole numbers in proportion, by the largest remainders."""
    exact = total * np.array(weights) / sum(weights)
    whole = np.floor(exact).astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: total - whole.sum()]] += 1
    return [int(each) for each in whole]
