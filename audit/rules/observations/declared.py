"""A batch of rows, cut into the segments that its contract declares. The contract rules share it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.catalog.contracts import episodes_by_contract
from dr_audit.audit.foundation.arrays import Floats, Mask
from dr_audit.audit.foundation.text import named, some
from dr_audit.audit.rules import Audit, Finding, Subject, examples
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.schemas import Contract, Normal, Segment

# Normal noise passes this many deviations about once in a trillion values.
_DEVIATIONS = 7


@dataclass(frozen=True)
class Declared:
    contract: Contract
    episodes: list[int]
    misfits: dict[str, str]

    @cached_property
    def places(self) -> list[tuple[str, Segment, NDArray[np.intp]]]:
        fitting = {key: vector for key, vector in self.contract.features.items() if key not in self.misfits}
        return [(key, *place) for key, vector in fitting.items() for place in vector.positions()]

    @cached_property
    def members(self) -> set[int]:
        return set(self.episodes)


@dataclass(frozen=True)
class StoredSegment:
    """One segment in the rows of some episodes."""

    key: str
    segment: Segment
    places: NDArray[np.intp]
    stored: NDArray[Any]

    @property
    def name(self) -> str:
        return f"{self.segment.name} in {self.key}"

    def element(self, number: int) -> str:
        names, segment = self.segment.element_names, self.segment
        element = f".{names[number]}" if names else f"[{number}]" if segment.width > 1 else ""
        return f"{segment.name}{element} in {self.key}"

    def at_age(self, age: int = 0) -> Floats:
        """(rows, width), with the scale undone."""
        return np.asarray(self.stored[:, self.places[age]] / np.asarray(self.segment.scale), np.float64)

    @property
    def noise(self) -> float:
        """The most that the declared noise moves a value."""
        noise = self.segment.noise
        if isinstance(noise, Normal):
            return abs(noise.mean) + _DEVIATIONS * noise.std
        return max(abs(noise.low), abs(noise.high)) if noise else 0.0

    @property
    def rounding(self) -> float:
        """The relative error that storing a value can cause."""
        return 2e-3 if self.stored.dtype == np.float16 else 1e-5


@dataclass(frozen=True)
class Rows:
    """The episodes of a batch that one contract holds for."""

    declared: Declared
    episodes: NDArray[np.int64]
    lengths: NDArray[np.int64]
    values: dict[str, NDArray[Any]]

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def frames(self) -> NDArray[np.int64]:
        """Each row's number within its episode."""
        return np.arange(self.lengths.sum()) - np.repeat(self.starts, self.lengths)

    def parts(self) -> Iterator[StoredSegment]:
        """The integrity rules report a column that is absent or of another width."""
        for key, segment, places in self.declared.places:
            if key in self.values and self.values[key].shape[1] == self.declared.contract.features[key].width:
                yield StoredSegment(key, segment, places, self.values[key])

    def per_episode(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sums over each episode's rows."""
        return np.add.reduceat(values, self.starts, axis=0, dtype=np.float64)

    def episodes_with(self, flags: Mask) -> list[int]:
        episodes: list[int] = self.episodes[self.per_episode(flags) > 0].tolist()
        return episodes


@dataclass(frozen=True)
class Breach:
    """Rows that contradict the contract."""

    subject: str
    episodes: list[int]
    example: str


def declarations(audit: Audit) -> list[Declared]:
    return audit.shared(_declarations)


CONTRACT = Subject("no observation contract", declarations)


def segments(kind: str, test: Callable[[Segment], object]) -> Subject:
    """For a rule about one kind of segment."""
    return Subject(
        f"the contract declares no {kind}",
        lambda audit: any(
            test(segment)
            for declared in declarations(audit)
            for vector in declared.contract.features.values()
            for segment in vector.segments
        ),
    )


def declared_rows(audit: Audit, batch: RowBatch) -> Iterator[Rows]:
    """Nothing, at no cost, where no contract is declared."""
    for declared in declarations(audit):
        chosen = np.array([episode in declared.members for episode in batch.episodes])
        if chosen.any():
            lengths = np.diff(batch.offsets)
            rows = slice(None) if chosen.all() else np.repeat(chosen, lengths)
            values = {key: matrix[rows] for key, matrix in batch.values.items()}
            yield Rows(declared, np.array(batch.episodes)[chosen], lengths[chosen], values)


def differs(a: Floats, b: Floats | float, part: StoredSegment, slack: float = 0.0) -> Mask:
    """Element by element. What is not finite is another rule's to report."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(a - b) > slack + part.rounding * (1 + np.abs(b)))


def breached(batches: Iterable[list[Breach]], message: str) -> Iterator[Finding]:
    """One finding for all breaches, if there are any. `{subjects}` in the message names what they are of."""
    by_subject: dict[str, list[Breach]] = defaultdict(list)
    for breach in (breach for batch in batches for breach in batch):
        by_subject[breach.subject].append(breach)
    episodes = [episode for each in by_subject.values() for breach in each for episode in breach.episodes]
    if episodes:
        yield Finding(
            message=f"{message.format(subjects=some(by_subject, 2))}, in {named('episode', episodes)}",
            episodes=episodes,
            evidence=examples(f"{subject}: {each[0].example}" for subject, each in by_subject.items()),
        )


def _declarations(audit: Audit) -> list[Declared]:
    shapes = {key: feature.shape for key, feature in audit.dataset.info.features.items()}
    return [
        Declared(contract, episodes, contract.misfits(shapes))
        for contract, episodes in episodes_by_contract(audit.catalog)
        if episodes
    ]
