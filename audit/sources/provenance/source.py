"""What a source of provenance must provide."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import cache
from typing import ClassVar

from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.plugins import load_classes
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.files import FileFault
from dr_audit.schemas import Attempt, Draw, Parameter, Run
from dr_audit.schemas.arrow import to_table
from dr_audit.schemas.store import RunRecords


class ProvenanceSource(ABC):
    """One way in which datasets keep their provenance. A subclass needs `place` and `read`."""

    place: ClassVar[str]
    """The file or folder that holds it, relative to the dataset. Empty if it has none of its own."""

    @abstractmethod
    def read(self, dataset: Dataset) -> Iterable[RunRecords | Finding]:
        """The runs. `OSError`, `ValueError` and `KeyError` become the finding `provenance-unreadable`."""

    def is_present(self, dataset: Dataset) -> bool:
        """Whether to read this dataset. By default, whether it has `place`."""
        return os.path.lexists(dataset.root / self.place)

    @property
    def files(self) -> list[str]:
        """Glob patterns of the files that count towards the dataset's fingerprint."""
        return [self.place] if self.place else []

    def run_ids(self, dataset: Dataset) -> Iterable[str]:
        """The runs that it holds now. They are asked for before a label is saved."""
        return [each.run.run_id for each in self.read(dataset) if isinstance(each, RunRecords)]

    def supersedes(self, dataset: Dataset) -> Collection[str]:
        """The ids of the runs that are no longer to be read from any other source."""
        return ()


def run_records(
    run: Run, parameters: Iterable[Parameter], attempts: Iterable[Attempt], draws: Iterable[Draw]
) -> RunRecords:
    """One run as a `ProvenanceSource` gives it, from the records of `dr_audit.schemas`."""
    return RunRecords(run, list(parameters), to_table(Attempt, list(attempts)), to_table(Draw, list(draws)))


def unreadable(fault: FileFault) -> Finding:
    return Finding(rule="provenance-unreadable", message=str(fault), files=[fault.path], remedy=fault.remedy)


@cache
def provenance_sources() -> list[ProvenanceSource]:
    return [each() for each in load_classes(str(__package__), "dr_audit.provenance", ProvenanceSource)]
