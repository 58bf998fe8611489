"""Simulated rollouts and training data."""

import csv
from dataclasses import dataclass
from itertools import combinations
from types import SimpleNamespace

import numpy as np

from dr_audit.audit.analyses.evaluation.comparisons import FALSE_ALARMS
from dr_audit.audit.analyses.evaluation.differences import difference_test, holm
from dr_audit.audit.analyses.evaluation.matching import Matching
from dr_audit.audit.analyses.evaluation.regions import by_cluster
from dr_audit.audit.analyses.triage.sample import Factor, Sample
from dr_audit.audit.analyses.triage.search import search
from support.failures import Collection


def world(seed, size, x=(0, 1)):
    """Attempts with the draws x, y and z, from 0 to 1."""
    rng = np.random.default_rng(seed)
    draws = {"x": rng.uniform(*x, size), "y": rng.random(size), "z": rng.random(size)}
    return Collection(rng, size, draws)


def recorded(root, made, fails, first_seed=0, **columns):
    """`fails` is each attempt's chance of failure. No range is declared."""
    made.fail(fails)
    seeds = np.arange(first_seed, first_seed + made.size, dtype=np.uint64)
    return made.write(root, dict.fromkeys(made.draws), **{"seed": seeds} | columns)


def table(path, **columns):
    """A CSV file."""
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


# What follows simulates equal policies and policies with no weak region. It goes without catalogs, for speed.


def _policy(rng, cases, logits, groups, training_seeds=1, between_seeds=0.0):
    seeds = np.repeat(np.arange(training_seeds), len(cases))
    logits = np.tile(logits, training_seeds) + rng.normal(0, between_seeds, training_seeds)[seeds]
    return SimpleNamespace(
        succeeded=rng.logistic(size=len(seeds)) < logits,
        judged=np.ones(len(seeds), bool),
        cases=np.tile(cases, training_seeds),
        groups={kind: np.tile(keys, training_seeds) for kind, keys in groups.items()},
        training_seeds=seeds,
    )


@dataclass(frozen=True)
class Design:
    """Spreads are in log odds. Each policy has its own luck with each build and base task."""

    cases: int = 200
    paired: bool = True
    policies: int = 2
    builds: int = 0
    uneven: bool = False
    base_tasks: int = 0
    training_seeds: tuple = (1, 1)
    repeats: int = 1

    def draw(self, rng, lead=0.0):
        cases = np.repeat(np.arange(self.cases // self.repeats), self.repeats)
        level, difficulty = rng.uniform(-1, 2), rng.normal(0, 1, self.cases)
        shares = 0.6 ** np.arange(self.builds) if self.uneven else np.ones(self.builds)
        groups = {}
        if self.builds:
            groups["appearance"] = rng.choice(self.builds, self.cases, p=shares / shares.sum())[cases]
        if self.base_tasks:
            groups["base task"] = cases % self.base_tasks
        for number in range(self.policies):
            own = difficulty if self.paired else rng.normal(0, 1, self.cases)
            logits = (
                level + lead * number + (own + rng.normal(0, 1.5 * (self.repeats > 1), self.cases))[cases]
            )
            logits = logits + sum(rng.normal(0, 1, keys.max() + 1)[keys] for keys in groups.values())
            apart = 0 if self.paired else number * self.cases
            seeds, spread = self.training_seeds[number % 2], 0.5 * (max(self.training_seeds) > 1)
            yield _policy(
                rng, cases + apart, logits, {k: v + apart for k, v in groups.items()}, seeds, spread
            )

    def calls_different(self, seed, lead=0.0):
        tests = []
        for a, b in combinations(self.draw(np.random.default_rng(seed), lead), 2):
            strata = [each.cases * self.paired for each in (a, b)]
            matching = Matching(self.paired, strata, [a.cases, b.cases], [])
            tests.append(difference_test(a, b, matching, a.judged, b.judged))
        return min(holm(tests)) < FALSE_ALARMS

    def finds_a_region(self, seed):
        """Among ten factors, of which two are drawn once for each group of a kind."""
        policy = next(self.draw(rng := np.random.default_rng(seed)))
        units = [*policy.groups.values(), *policy.groups.values(), *[policy.cases] * 10][:10]
        factors = [Factor(f"p{n}", rng.random(keys.max() + 1)[keys]) for n, keys in enumerate(units)]
        sample = Sample(np.arange(len(policy.cases)), ~policy.succeeded, policy.training_seeds, factors)
        return bool(search(by_cluster(sample, policy)).parts)


DESIGNS = {
    "paired": Design(),
    "paired, 30 cases": Design(cases=30),
    "unpaired": Design(paired=False),
    "five policies": Design(policies=5),
    "20 builds": Design(builds=20),
    "4 builds": Design(builds=4),
    "10 builds of uneven size": Design(builds=10, uneven=True),
    "20 builds, unpaired": Design(builds=20, paired=False),
    "10 base tasks": Design(base_tasks=10),
    "20 builds across 10 base tasks": Design(builds=20, base_tasks=10),
    "each case 5 times": Design(repeats=5),
    "3 training seeds each": Design(training_seeds=(3, 3)),
    "3 training seeds against 1": Design(training_seeds=(3, 1)),
}
