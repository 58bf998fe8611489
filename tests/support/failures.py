"""Simulated collections whose failures have a known cause, for triage's tests and its calibration."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dr_audit.audit.analyses.triage.sample import Builds, Factor, Sample, combine
from dr_audit.audit.analyses.triage.search import search
from dr_audit.schemas import Attempt, Draw, Parameter, Run, Uniform
from dr_audit.schemas.arrow import conform
from dr_audit.schemas.store import PROVENANCE_DIR, RunRecords, write_run

OBJECTS = np.array(["banana", "lemon", "plum", "cup", "bowl"])


@dataclass
class Collection:
    rng: np.random.Generator
    size: int
    draws: dict = field(default_factory=dict)
    failed: np.ndarray | None = None
    causes: set = field(default_factory=set)
    build: np.ndarray | None = None
    built: set = field(default_factory=set)
    stage: np.ndarray | None = None

    def __getitem__(self, number):
        return self.draws[f"p{number}"]

    def fail(self, chance, *causes):
        self.failed = self.rng.random(self.size) < chance
        self.causes = {f"p{number}" for number in causes}

    def fail_where(self, region, *causes):
        """With noise: nine in ten fail inside, and one in ten outside."""
        self.fail(np.where(region, 0.9, 0.1), *causes)

    def in_builds(self, attempts_each):
        """The first half of the parameters is drawn once a build."""
        self.build = np.arange(self.size) // attempts_each
        self.built = set(list(self.draws)[: len(self.draws) // 2])
        self.draws |= {name: self.draws[name][self.build] for name in self.built}

    def in_stages(self):
        """The first five parameters' ranges rise with the stage."""
        self.stage = 4 * np.arange(self.size) // self.size
        self.draws |= {f"p{number}": self[number] * (1 + self.stage) / 4 for number in range(5)}

    def named(self):
        return set().union(*self.blamed())

    def blamed(self):
        """For each driver, itself and its alternatives, without the detour through files."""
        builds = None if self.build is None else Builds(self.build)
        factors = []
        for name, values in self.draws.items():
            categories = None
            if values.dtype.kind == "U":
                categories, values = list(OBJECTS), (values[:, None] == OBJECTS).argmax(axis=1).astype(float)
            if name in self.built:
                factors.append(Factor(name, values[builds.first_attempts], categories, builds))
            else:
                factors.append(Factor(name, values, categories))
        strata = combine(np.zeros(self.size) if self.stage is None else self.stage)
        found = search(Sample(np.arange(self.size), self.failed, strata, factors))
        return [{part.factor.name, *found.alternatives(part.factor)} for part in found.parts]

    def write(self, root, declared=None, **columns):
        """As a folder of provenance alone. `columns` replace the attempts', and `declared` the ranges."""
        keys = {"run_id": pa.repeat("run", self.size), "attempt_index": np.arange(self.size)}
        attempts = keys | {"outcome": np.where(self.failed, "failure", "success")}
        if self.stage is not None:
            attempts["stage"] = self.stage.astype(str)
        if self.build is not None:
            attempts["groups"] = [[{"name": "appearance", "seed": int(seed)}] for seed in self.build]
        draws, parameters = [], []
        for name, values in self.draws.items():
            text = values.dtype.kind == "U"
            drawn = {"parameter": pa.repeat(name, self.size), "label" if text else "value": values}
            draws.append(conform(Draw, pa.table(keys | drawn)))
            when, span = "build" if name in self.built else "reset", None if text else Uniform(low=0, high=1)
            span = (declared or {}).get(name, span)
            parameters.append(
                Parameter(run_id="run", name=name, category="physics", when=when, distribution=span)
            )
        run = Run(run_id="run", collector="simulated", status="complete")
        records = RunRecords(
            run, parameters, conform(Attempt, pa.table(attempts | columns)), pa.concat_tables(draws)
        )
        write_run(root / PROVENANCE_DIR / "run", records)
        return root


def collection(seed=0, size=100, parameters=20):
    """Independent draws from 0 to 1, named p0, p1 and so on."""
    rng = np.random.default_rng(seed)
    return Collection(rng, size, {f"p{number}": rng.random(size) for number in range(parameters)})


def simulate(scenario, seed=0, size=100, parameters=20):
    scenario(made := collection(seed, size, parameters))
    return made


def random_failures(c):
    c.fail(c.rng.uniform(0.1, 0.7))


def random_with_mixed_draws(c):
    c.draws |= {"p0": c.rng.choice(OBJECTS, c.size), "p1": (c[1] > 0.9) * 1.0, "p2": np.floor(c[2] * 4)}
    c.draws |= {"p3": np.where(c[3] < 0.4, np.nan, c[3]), "p4": np.maximum(c[4], 0.6), "p5": c[6] + c[5] / 10}
    c.fail(c.rng.uniform(0.05, 0.5))


def builds_that_differ_by_chance(c):
    c.in_builds(max(c.size // 20, 10))
    c.fail(c.rng.beta(0.7, 0.7, c.size)[c.build])


def curriculum(c):
    c.in_stages()
    c.fail(0.05 + 0.27 * c.stage)


def sharp_threshold(c):
    c.fail(c[3] > c.rng.uniform(0.3, 0.9), 3)


def noisy_threshold(c):
    c.fail_where(c[3] < c.rng.uniform(0.25, 0.75), 3)


def soft_threshold(c):
    c.fail(1 / (1 + np.exp((0.6 - c[3]) / 0.12)), 3)


def weak_threshold(c):
    c.fail(np.where(c[3] > 0.5, 0.7, 0.2), 3)


def band(c):
    c.fail_where(abs(c[3] - 0.5) < 0.15, 3)


def category(c):
    c.draws["p3"] = c.rng.choice(OBJECTS, c.size)
    c.fail_where(c[3] == "plum", 3)


def two_causes(c):
    c.fail_where((c[3] > 0.7) | (c[7] < 0.3), 3, 7)


def corner(c):
    c.fail_where((c[3] > 0.5) & (c[7] < 0.5), 3, 7)


def opposite_corners(c):
    c.fail_where((c[3] > 0.5) ^ (c[7] > 0.5), 3, 7)


def bystander(c):
    c.draws["p1"] = 0.85 * c[3] + 0.15 * c[1]
    c.fail_where(c[3] > 0.6, 3)


def bystander_of_a_soft_cause(c):
    c.draws["p1"] = 0.65 * c[3] + 0.35 * c[1]
    soft_threshold(c)


def cause_drawn_at_build(c):
    c.in_builds(max(c.size // 50, 3))
    c.fail_where(c[3] > 0.5, 3)


def cause_within_a_curriculum(c):
    c.in_stages()
    c.fail(np.where(c[3] > 0.45, 0.95, 0.05 + 0.05 * c.stage), 3)


WITHOUT_CAUSE = [random_failures, random_with_mixed_draws, builds_that_differ_by_chance, curriculum]
WITH_CAUSE = [
    sharp_threshold,
    noisy_threshold,
    soft_threshold,
    weak_threshold,
    band,
    category,
    two_causes,
    corner,
    opposite_corners,
    bystander,
    bystander_of_a_soft_cause,
    cause_drawn_at_build,
    cause_within_a_curriculum,
]
