"""What a rule is given: the dataset, the split, and measurements that rules share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.dataset import Dataset, RowBatch
from dr_audit.audit.regions import Region
from dr_audit.audit.rules.rule import all_rules
from dr_audit.audit.splits import Split

Depth = Literal["quick", "default", "deep"]
Progress = Callable[[str, int, int], None]

# Of healthy datasets, at most this share gets any finding from a statistical rule.
FALSE_ALARM_BUDGET = 0.01

T = TypeVar("T")
RowMeasure = Callable[["Audit", RowBatch], T]

_ROW_MEASURES: list[RowMeasure[Any]] = []


def row_measure(measure: RowMeasure[T]) -> RowMeasure[T]:
    """Register a function of a batch of episodes. All of them share one pass over the rows."""
    _ROW_MEASURES.append(measure)
    return measure


@dataclass(frozen=True)
class Audit:
    catalog: Catalog
    split: Split | None = None
    depth: Depth = "default"
    progress: Progress = lambda what, done, total: None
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
        return FALSE_ALARM_BUDGET / max(sum(rule.statistical for rule in all_rules().values()), 1)

    def shared(self, compute: Callable[["Audit"], T]) -> T:
        """`compute(self)`, worked out once for all the rules that ask."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: T = self._shared[compute]
        return result

    def measured(self, measure: RowMeasure[T]) -> list[T]:
        """What a `@row_measure` gave for each batch."""
        results = self.shared(_measure_rows)[measure]
        if isinstance(results, Exception):
            raise results
        return results


def _measure_rows(audit: Audit) -> dict[RowMeasure[Any], list[Any] | Exception]:
    all_rules()  # loading the rules registers their measures
    results: dict[RowMeasure[Any], list[Any] | Exception] = {measure: [] for measure in _ROW_MEASURES}
    done = 0
    for batch in audit.dataset.batches():
        for measure, so_far in results.items():
            try:
                if isinstance(so_far, list):
                    so_far.append(measure(audit, batch))
            except Exception as error:  # it fails the rules that use this measure, and no others
                results[measure] = error
        done += len(batch.episodes)
        audit.progress("Reading rows", done, len(audit.dataset.episodes))
    return results
