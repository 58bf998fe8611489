"""The evidence as arrays: each finished attempt's outcome, its draws, and what it must be compared within."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.analyses.bins import floats
from dr_audit.audit.catalog import Catalog, DrawnParameter, identifier
from dr_audit.audit.foundation.arrays import Floats, Integers, Mask
from dr_audit.schemas import APPEARANCE, LogUniform, Normal, Uniform

_BINS = 24
_FEWEST_IN_A_TAIL = 5
_STEP_BLOCKS = 20


@dataclass(frozen=True, eq=False)
class Builds:
    """Attempts that share their draws of some parameters, and so are one piece of evidence about them."""

    of_attempt: Integers

    @cached_property
    def first_attempts(self) -> Integers:
        return np.unique(self.of_attempt, return_index=True)[1]


@dataclass(frozen=True, eq=False)
class Factor:
    """A parameter that varies."""

    name: str
    values: Floats
    """One for each attempt, or for each build. A category is its place in `categories`; NaN is missing."""
    categories: list[str] | None = None
    builds: Builds | None = None
    parameter: DrawnParameter | None = None
    """None for one of the attempts' own columns, such as the task."""

    @cached_property
    def known(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def order(self) -> Integers:
        """The rows that have a value, from the lowest."""
        return np.argsort(self.values)[: np.count_nonzero(self.known)]

    @cached_property
    def ranks(self) -> NDArray[np.float32]:
        """From 0 to 1; equal values share theirs."""
        ordered, ranks = self.values[self.order], np.full(len(self.values), 0.5, np.float32)
        ends = np.searchsorted(ordered, ordered, "left") + np.searchsorted(ordered, ordered, "right")
        ranks[self.order] = ends / (2 * len(ordered))
        return ranks

    @cached_property
    def cuts(self) -> Floats:
        """The thresholds to try: even quantiles, and finer ones in the tails of a large sample."""
        tails = 1 / (_BINS * 3.0 ** np.arange(1, 12))
        tails = tails[tails * len(self.order) >= _FEWEST_IN_A_TAIL]
        return self._cuts_at(np.concatenate([np.arange(1, _BINS) / _BINS, tails, 1 - tails]))

    @cached_property
    def bins(self) -> NDArray[np.int32]:
        """Its category, or how many of `cuts` it is above. A missing value is in bin 0."""
        bins = self.values if self.categories else np.searchsorted(self.cuts, self.values)
        return np.where(self.known, bins, 0).astype(np.int32)

    def quantiles(self, parts: int) -> Floats:
        return self._cuts_at(np.arange(1, parts) / parts)

    def per_attempt(self, array: NDArray[Any]) -> NDArray[Any]:
        return array if self.builds is None else array[self.builds.of_attempt]

    def _cuts_at(self, shares: NDArray[Any]) -> Floats:
        places = np.ceil(shares * len(self.order)).astype(int) - 1
        cuts, highest = self.values[self.order[places]], self.values[self.order[-1]]
        # Many rows may share the highest value; the cut that sets them apart lies below it.
        return np.unique(np.minimum(cuts, self.values[self.values < highest].max()))


@dataclass(frozen=True)
class Sample:
    attempts: Integers
    failed: Mask
    strata: Integers
    """Only attempts of one stratum are compared, since a curriculum moves difficulty and draws together."""
    factors: list[Factor]
    strata_names: list[str] = field(default_factory=list)
    among: str = "true"
    """The condition on `attempts` that chose them."""


def combine(*codes: NDArray[Any]) -> Integers:
    """One number from 0 up for each combination that occurs."""
    combined = np.zeros(len(codes[0]), np.int64)
    for code in codes:
        numbers = pa.array(code).dictionary_encode(null_encoding="encode").indices.to_numpy()
        mixed = combined * (int(numbers.max(initial=0)) + 1) + numbers
        combined = pa.array(mixed).dictionary_encode().indices.to_numpy().astype(np.int64)
    return combined


def load_sample(catalog: Catalog, failed: str, among: str) -> Sample:
    """`failed` and `among` are conditions on `attempts`."""

    def columns(*sql: str) -> list[pa.ChunkedArray]:
        query = f"SELECT {', '.join(sql)} FROM attempts WHERE {among} ORDER BY attempt"
        return list(catalog.table(query).columns)

    numbers, outcomes, task = columns("attempt", failed, "task")
    attempts = numbers.to_numpy()
    # A policy in training gets better by the step, within a stage too.
    blocks = int(np.clip(len(attempts) // 20, 1, _STEP_BLOCKS))
    step = f"floor(percent_rank() OVER (PARTITION BY run_id ORDER BY step) * {blocks - 1e-6})"
    strata, names = np.zeros(len(attempts), np.int64), list[str]()
    dividers = {"run": "run_id", "stage": "stage", "level": "level", "training step": step}
    for name, hashes in zip(dividers, columns(*(f"hash({sql})" for sql in dividers.values())), strict=True):
        finer = combine(strata, hashes.to_numpy())
        if finer.max(initial=0) > strata.max(initial=0):
            strata, names = finer, [*names, name]

    drawn = [parameter for parameter in catalog.parameters if parameter.has_draws]
    groups = [APPEARANCE, *(name for name in catalog.columns("attempts") if name.startswith("groups."))]
    built = [p.sql for p in drawn if _drawn_at_build(p)]
    scene = f"hash(run_id, {', '.join([*map(identifier, groups), *built])})"
    scenes, appearances = (
        Builds(combine(codes.to_numpy())) for codes in columns(scene, f"coalesce({APPEARANCE}, -1 - attempt)")
    )
    units: dict[bytes, Builds] = {}
    factors = []
    for parameter in drawn:
        values, categories = _coded(catalog.drawn(parameter, attempts), parameter.is_categorical)
        if _varies(values):
            builds = _builds(parameter, values, scenes, appearances)
            if builds is not None:
                builds = units.setdefault(builds.of_attempt.tobytes(), builds)
                values = values[builds.first_attempts]
            factors.append(Factor(parameter.name, values, categories, builds, parameter))

    tasks, task_names = _coded(task, True)
    if _varies(tasks) and not any(f.name == "task" or _decides(f, tasks) for f in factors):
        factors.append(Factor("task", tasks, task_names))
    return Sample(attempts, outcomes.to_numpy(), strata, factors, names, among)


def _coded(column: pa.ChunkedArray, is_categorical: bool) -> tuple[Floats, list[str] | None]:
    if not is_categorical:
        return floats(column), None
    encoded = column.combine_chunks().dictionary_encode()
    return floats(pa.chunked_array([encoded.indices])), encoded.dictionary.to_pylist()


def _varies(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return bool(len(known) and known.min() < known.max())


def _drawn_at_build(parameter: DrawnParameter) -> bool:
    return any(declared.when == "build" for declared in parameter.by_run.values())


def _builds(parameter: DrawnParameter, values: Floats, scenes: Builds, appearances: Builds) -> Builds | None:
    if _drawn_at_build(parameter):
        # Equal values of a continuous range are one draw, however many groups they outlast.
        continuous = any(isinstance(d, Uniform | LogUniform | Normal) for d in parameter.distributions)
        return Builds(combine(values)) if continuous else scenes
    # Whatever was declared, a value that changes only with the appearance was drawn once for it.
    shared = np.array_equal(
        values, values[appearances.first_attempts][appearances.of_attempt], equal_nan=True
    )
    return appearances if shared and 2 * len(appearances.first_attempts) <= len(values) else None


def _decides(factor: Factor, tasks: Floats) -> bool:
    """Whether the task only repeats a drawn category, as the object to pick does."""
    values = factor.per_attempt(factor.values)
    return factor.categories is not None and combine(values, tasks).max() == combine(values).max()
