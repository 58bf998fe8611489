"""What a rule is given: the dataset, the split, and measurements that rules share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeVar

from dr_audit.audit.analyses.regions import Region
from dr_audit.audit.analyses.splits import Split
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.arrays import release_memory
from dr_audit.audit.foundation.plugins import load_modules
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset import Dataset, RowBatch

Depth = Literal["quick", "default", "deep"]

# Of healthy datasets, at most this share gets any finding from a statistical rule.
FALSE_ALARM_BUDGET = 0.01

T = TypeVar("T")
RowMeasure = Callable[["Audit", RowBatch], T]

_ROW_MEASURES: list[RowMeasure[Any]] = []
STATISTICAL_RULES: dict[str, int] = {}
"""By name: how many shares of the false-alarm budget each takes."""


@cache
def load_rules() -> None:
    """Loading a module registers its rules and its row measures."""
    load_modules(str(__package__), "dr_audit.rules")


def row_measure(measure: RowMeasure[T]) -> RowMeasure[T]:
    """Register a function of a batch of episodes. All of them share one pass over the rows, in threads."""
    _ROW_MEASURES.append(measure)
    return measure


@dataclass(frozen=True)
class Audit:
    """What a rule is given: the dataset, its views and the split."""

    catalog: Catalog
    """The dataset with its provenance, and the SQL views of both."""
    split: Split | None = None
    """The split to test. None if there is none."""
    depth: Depth = "default"
    """Whether to decode no frames, a few of each episode, or all."""
    progress: Progress = unreported
    """Long work reports here. It may raise, to cancel the audit."""
    cluster: str | None = None
    """The address of a Dask scheduler to decode frames on, in place of this machine."""
    expect: str | None = None
    """The fingerprint that the dataset must have."""
    regions: tuple[Region, ...] = ()
    """What the kept data must cover."""
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def dataset(self) -> Dataset:
        return self.catalog.dataset

    @property
    def alpha(self) -> float:
        """One statistical rule's share of the false-alarm budget, for it to divide among its own tests."""
        load_rules()
        return FALSE_ALARM_BUDGET / sum(STATISTICAL_RULES.values())

    def shared(self, compute: Callable[["Audit"], T]) -> T:
        """`compute(self)`, worked out once for all the rules that ask."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: T = self._shared[compute]
        return result

    def measured(self, measure: RowMeasure[T], *, keep: bool = True) -> list[T]:
        """What a `@row_measure` gave for each batch. Without `keep`, it cannot be asked for again."""
        every = self.shared(_measure_rows)
        results = every[measure] if keep else every.pop(measure)
        for result in results:
            if isinstance(result, Exception):
                raise result
        return results


def _measure_rows(audit: Audit) -> dict[RowMeasure[Any], list[Any]]:
    load_rules()

    def attempt(measure: RowMeasure[Any], batch: RowBatch) -> Any:
        try:
            return measure(audit, batch)
        except Exception as error:  # it fails the rules that use this measure, and no others
            return error

    results: dict[RowMeasure[Any], list[Any]] = {measure: [] for measure in _ROW_MEASURES}
    done = 0
    for episodes, values in audit.dataset.map(lambda b: (len(b.episodes), [attempt(m, b) for m in results])):
        for so_far, value in zip(results.values(), values, strict=True):
            so_far.append(value)
        done += episodes
        audit.progress("Reading rows", done, len(audit.dataset.episodes))
    release_memory(audit.dataset.frame_count)
    return results
