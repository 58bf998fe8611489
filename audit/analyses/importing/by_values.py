"""Which episodes hold a record's values.

Converters reorder episodes, drop a frame, and rearrange or rewrite joints. So each joint's series is hashed
alone, in single precision, and a record and an episode are compared by the series that they share.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.source_records import RecordedValues
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

# The frames that a converter may drop from the start and from the end.
_TRIMS = ((0, 0), (0, 1), (1, 0), (1, 1))
# A series that more episodes share, such as a clock, says too little to look them all up.
_RARE = 16
_WIDEST = 1024
_ACTION = "action"

_Element = tuple[str, int]
"""A feature, and a place in it."""


@dataclass(frozen=True, slots=True)
class Candidates:
    """The episodes that share the most series with a record, and how many they share."""

    episodes: tuple[int, ...]
    shared: int


class EpisodeSeries:
    """The hash of every series that varies, in every readable episode."""

    def __init__(self, dataset: Dataset, progress: Progress) -> None:
        self._lengths = {episode.length for episode in dataset.episodes.values()}
        self._series: dict[int, dict[int, _Element]] = {}
        self._holders: dict[int, list[int]] = defaultdict(list)
        columns = [n for n in dataset.value_columns if n not in INDEX_COLUMNS and not n.startswith("next.")]
        elements: dict[_Element, _Element] = {}
        for batch in dataset.batches(columns):
            for episode, values in batch.each_episode():
                # Where an observation repeats the action, the series counts as the action's.
                names = sorted(values.keys() - INDEX_COLUMNS, key=lambda name: name.startswith(_ACTION))
                self._series[episode] = {
                    hash(series.tobytes()): elements.setdefault((name, place), (name, place))
                    for name in names
                    for place, series in _varying(values[name])
                }
                for digest in self._series[episode]:
                    self._holders[digest].append(episode)
            progress("Reading episodes", len(self._series), len(dataset.episodes))

    def candidates(self, records: RecordedValues) -> dict[int, Candidates | None]:
        """For each record that has values. None where no episode has them."""
        found: dict[int, Candidates | None] = {}
        differing: dict[int, list[_Element]] = {}
        agreement: Counter[_Element] = Counter()
        closest = lru_cache(self._closest)  # thousands of records may have one trajectory
        for row, arrays in records:
            digests, width = self._digests(arrays)
            found[row] = best = closest(frozenset(digests), width)
            if best:
                series = self._series[best.episodes[0]]
                differing[row] = [element for digest, element in series.items() if digest not in digests]
                agreement.update(element for digest, element in series.items() if digest in digests)
        # A converter treats all records alike: a joint that it usually keeps must be equal in this one too.
        agreement.subtract(chain.from_iterable(differing.values()))
        return found | {row: None for row, each in differing.items() if any(agreement[e] > 0 for e in each)}

    def _digests(self, arrays: Mapping[str, NDArray[Any]]) -> tuple[set[int], int]:
        """Those of a record's series that some episode has, and how many of its series vary."""
        digests, width = set[int](), 0
        for array in arrays.values():
            frames = len(array)
            kept = [
                (first, frames - last) for first, last in _TRIMS if frames - first - last in self._lengths
            ]
            for _, series in _varying(array):
                width += 1
                digests.update(hash(series[first:stop].tobytes()) for first, stop in kept)
        return {digest for digest in digests if digest in self._holders}, width

    def _closest(self, digests: frozenset[int], width: int) -> Candidates | None:
        holders = sorted((self._holders[digest] for digest in digests), key=len)
        episodes = set(chain(*holders[:1], *(each for each in holders if len(each) <= _RARE)))
        shared = {episode: len(digests.intersection(self._series[episode])) for episode in episodes}
        most = max(shared.values(), default=0)
        best = tuple(sorted(episode for episode in episodes if shared[episode] == most))
        return Candidates(best, most) if best and self._is_enough(best[0], digests, width) else None

    def _is_enough(self, episode: int, digests: frozenset[int], width: int) -> bool:
        """Most of the actions must be equal, or most of another feature. A gripper repeats by chance."""
        varying, equal = Counter[str](), Counter[str]()
        for digest, (name, _) in self._series[episode].items():
            feature = _ACTION if name.startswith(_ACTION) else name
            varying[feature] += 1
            equal[feature] += digest in digests
        return any(
            2 * equal[feature] > min(varying[feature], width) and (feature == _ACTION or equal[feature] > 1)
            for feature in varying
        )


def _varying(array: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.float32]]]:
    if not array.size or array.dtype.kind not in "biuf" or array.size > _WIDEST * len(array):
        return iter(())
    with np.errstate(over="ignore", invalid="ignore"):
        series = np.ascontiguousarray(array.reshape(len(array), -1).T, np.float32) + np.float32(0)  # no -0
        places = np.flatnonzero(series.min(axis=1) < series.max(axis=1)).tolist()
    return ((place, series[place]) for place in places)
