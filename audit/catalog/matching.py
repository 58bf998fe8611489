"""Which episode here is which episode there: equal values, in the columns that both have.

Whoever matches episodes starts from these sets, and chooses within one by the evidence that it can afford:
the recorded index on opening a dataset, and the frames after an edit.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import chain
from typing import TypeVar

from dr_audit.audit.sources.dataset import Dataset
from dr_audit.schemas.fingerprint import INDEX_COLUMNS, fingerprint

A = TypeVar("A")
B = TypeVar("B")

# Rewards, flags and clocks are the same in unrelated episodes.
MOTION = ("action", "observation", "state", "proprio")


def with_equal_values(
    ours: Iterable[tuple[A, Hashable]], theirs: Iterable[tuple[B, Hashable]]
) -> list[tuple[list[A], list[B]]]:
    """Each item comes with a hash of its values. For each hash of ours: those on either side that have it."""
    sets: dict[Hashable, tuple[list[A], list[B]]] = defaultdict(lambda: ([], []))
    for item, values in ours:
        sets[values][0].append(item)
    for other, values in theirs:
        if values in sets:
            sets[values][1].append(other)
    return list(sets.values())


def fingerprints_of(dataset: Dataset, columns: Collection[str]) -> dict[int, str]:
    """As `Dataset.fingerprints`, of these columns alone."""
    found = dataset.map(lambda batch: [(e, fingerprint(own)) for e, own in batch.each_episode()], columns)
    return dict(chain.from_iterable(found))


def shared_fingerprints(dataset: Dataset, others: Iterable[Dataset]) -> Mapping[str, str]:
    """From each episode's fingerprint to that of the columns that all have. Empty if no columns differ.

    A dataset that shares no action or observation is left out, since it would match by chance.
    """
    columns = {dataset: _columns(dataset)}
    shared = columns[dataset]
    for other in others:
        if any(name.startswith(MOTION) for name in shared & _columns(other)):
            columns[other] = _columns(other)
            shared = shared & columns[other]
    return {
        each.fingerprints[episode]: reduced
        for each, own in columns.items()
        if own != shared
        for episode, reduced in fingerprints_of(each, shared).items()
        if episode in each.fingerprints
    }


def _columns(dataset: Dataset) -> set[str]:
    """Those that its fingerprints cover."""
    return {*dataset.value_columns, *(c.key for c in dataset.cameras if c.is_array)} - INDEX_COLUMNS
