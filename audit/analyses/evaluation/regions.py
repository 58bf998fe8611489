"""Where a policy is weak: the regions that triage's search finds in its rollouts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from dr_audit.audit.analyses.evaluation.causes import Cause, Support, support
from dr_audit.audit.analyses.evaluation.estimates import rate_interval
from dr_audit.audit.analyses.evaluation.limits import Limit, column_of, condition
from dr_audit.audit.analyses.evaluation.policy import JUDGED, Policy
from dr_audit.audit.analyses.evaluation.training import Training
from dr_audit.audit.analyses.triage import Driver
from dr_audit.audit.analyses.triage.causes import find_causes
from dr_audit.audit.analyses.triage.drivers import describe_drivers
from dr_audit.audit.analyses.triage.sample import Builds, Factor, Sample, combine, load_sample
from dr_audit.audit.analyses.triage.search import search
from dr_audit.audit.catalog import Catalog
from dr_audit.schemas.base import Model


class WeakRegion(Model):
    """A part of the domain where a policy fails more than elsewhere, beyond chance."""

    policy: str
    """The policy's name."""
    summary: str
    """The region in words."""
    condition: str
    """A filter on `attempts`."""
    limits: list[Limit]
    """The same by parameter. All of them hold in the region."""
    rollouts: int
    """Without harness errors."""
    rate: float
    """Of success."""
    interval: tuple[float, float]
    """At 95%."""
    rate_elsewhere: float | None
    """Outside all of this policy's weak regions."""
    training_attempts: int | None
    """How many attempts the training dataset made there. Null if that is unknown."""
    training_episodes: int | None
    """How many training episodes lie there. Null if that is unknown."""
    cause: Cause | None
    """What the training data held there. Null without `--trained-on`, or if it does not record that."""
    explanation: str | None
    """The numbers behind the cause, and what to do; or why the cause is unknown."""


def failure_drivers(policy: Policy) -> list[Driver]:
    """As triage finds them, with harness errors left out."""
    if not policy.judged.any():
        return []
    sample = by_cluster(load_sample(policy.catalog, "outcome = 'failure'", JUDGED), policy)
    found = search(sample)
    return list(describe_drivers(policy.catalog, sample, found, find_causes(sample, found.parts)))


def weak_regions(policy: Policy, drivers: Sequence[Driver], training: Training | None) -> list[WeakRegion]:
    """The strongest driver's first. Two ends of a range, or categories with different causes, are apart."""
    catalog, boxes = policy.catalog, list(_boxes(drivers, policy.catalog))

    def support_of(limits: list[Limit]) -> Support:
        return support(limits, boxes, policy, training) if training else Support()

    def by_cause(limits: list[Limit]) -> list[list[Limit]]:
        place = next((at for at, limit in enumerate(limits) if limit.categories), None)
        if place is None or training is None:
            return [limits]

        def with_only(names: list[str]) -> list[Limit]:
            return [
                each.model_copy(update={"categories": names}) if at == place else each
                for at, each in enumerate(limits)
            ]

        alike = defaultdict(list)
        for name in limits[place].categories or ():
            alike[support_of(with_only([name])).cause].append(name)
        return [with_only(names) for names in alike.values()]

    anywhere = " OR ".join(f"({condition(limits, catalog)})" for limits in boxes) or "false"
    elsewhere = catalog.value(
        f"SELECT avg((outcome = 'success')::INT) FROM attempts WHERE {JUDGED} AND ({anywhere}) IS NOT TRUE"
    )
    regions = []
    for limits in (part for box in boxes for part in by_cause(box)):
        inside = policy.judged & policy.column(f"({condition(limits, catalog)}) IS TRUE")
        if inside.any():
            regions.append(
                WeakRegion(
                    policy=policy.name,
                    summary=" and ".join(map(str, limits)),
                    condition=condition(limits, catalog),
                    limits=limits,
                    rollouts=int(inside.sum()),
                    rate=float(policy.succeeded[inside].mean()),
                    interval=rate_interval(policy, inside),
                    rate_elsewhere=elsewhere,
                    **vars(support_of(limits)),
                )
            )
    return regions


def by_cluster(sample: Sample, policy: Policy) -> Sample:
    """Rollouts of one case or group are one piece of evidence about what is the same throughout it."""
    clusters = [combine(keys[policy.judged]) for keys in (policy.cases, *policy.groups.values())]
    shared = [Builds(codes) for codes in sorted(clusters, key=np.max) if 0 < codes.max() < len(codes) - 1]

    def coarsest(factor: Factor) -> Factor:
        values = factor.per_attempt(factor.values)
        for builds in shared:
            each = values[builds.first_attempts]
            # That a policy fails at one task is a fact about that task, however few tasks there are.
            is_named = factor.categories and len(each) <= len(factor.categories)
            is_fixed = np.array_equal(values, each[builds.of_attempt], equal_nan=True)
            if len(each) < len(factor.values) and is_fixed and not is_named:
                return replace(factor, values=each, builds=builds)
        return factor

    return replace(sample, factors=list(map(coarsest, sample.factors))) if shared else sample


def _boxes(drivers: Sequence[Driver], catalog: Catalog) -> Iterator[list[Limit]]:
    causes = defaultdict(list)
    for driver in drivers:
        causes[driver.partner or driver.parameter].append(driver)
    for members in causes.values():
        for failing in (True, False) if any(driver.reverses for driver in members) else (True,):
            yield from map(list, product(*(_limits(driver, failing, catalog) for driver in members)))


def _limits(driver: Driver, failing: bool, catalog: Catalog) -> list[Limit]:
    """Its failing values, or the others."""
    name = driver.parameter
    if driver.categories:
        known = catalog.column(f"SELECT DISTINCT {column_of(name, catalog)} FROM attempts ORDER BY 1")
        chosen = [each for each in known if each is not None and (each in driver.categories) == failing]
        return [Limit(parameter=name, categories=chosen)]
    if driver.band and driver.fails_in_band == failing:
        return [Limit(parameter=name, low=driver.band[0], high=driver.band[1])]
    if driver.band:
        return [Limit(parameter=name, high=driver.band[0]), Limit(parameter=name, low=driver.band[1])]
    side = "low" if (driver.fails == "above") == failing else "high"
    return [Limit.model_validate({"parameter": name, side: driver.threshold})]
