"""Every episode's values reduced to a track: a few numbers a row, in units of the values' own spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.catalog.matching import MOTION
from dr_audit.audit.foundation.arrays import release_memory
from dr_audit.audit.sources.dataset import Dataset, RowBatch
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

WIDTH = 6

_SAMPLED_EPISODES = 64
_BATCHES_BETWEEN_RELEASES = 16
# A wider feature, such as a point cloud, is used only if there is no other.
_WIDEST = 512
# Corrupt values are cut to this many spreads, so that their squares stay finite.
_FARTHEST = 1e6


class Ref(NamedTuple):
    """An episode of the training dataset or of the eval dataset."""

    in_eval_dataset: bool
    episode: int

    def __str__(self) -> str:
        return f"episode {self.episode}" + (" of the eval dataset" if self.in_eval_dataset else "")


@dataclass(frozen=True)
class TrackBatch:
    episodes: list[int]
    lengths: Integers
    points: Floats
    digests: list[int]
    """Equal for episodes whose values are equal."""
    openings: Floats
    """Each episode's first observation, in units of the spread."""


@dataclass(frozen=True)
class Projection:
    """A random projection keeps distances: two tracks are about as far apart as their values."""

    centres: dict[str, Floats]
    scales: dict[str, float]
    weights: dict[str, Floats]

    def __call__(self, batch: RowBatch) -> TrackBatch | None:
        """None if the rows lack one of the features."""
        values = {name: batch.values.get(name) for name in self.weights}
        if not values or any(v is None or v.shape[1] != len(self.weights[n]) for n, v in values.items()):
            return None
        points = np.zeros((batch.offsets[-1], WIDTH), np.float32)
        bounds, digests = list(pairwise(batch.offsets.tolist())), [0] * len(batch.episodes)
        openings = [np.zeros((len(bounds), 0))]
        with np.errstate(all="ignore"):
            for name, weights in self.weights.items():
                matrix = np.asarray(values[name], np.float32)
                points += (matrix - self.centres[name]) @ weights
                if not name.startswith("action"):
                    openings.append(matrix[batch.offsets[:-1]].astype(float) / self.scales[name])
                digests = [
                    hash((d, matrix[a:b].tobytes())) for d, (a, b) in zip(digests, bounds, strict=True)
                ]
            if not np.abs(points).max() <= _FARTHEST:
                points = np.nan_to_num(points).clip(-_FARTHEST, _FARTHEST)
        return TrackBatch(batch.episodes, np.diff(batch.offsets), points, digests, np.hstack(openings))

    def read(self, dataset: Dataset) -> list[TrackBatch | None]:
        return list(dataset.map(self, self.weights)) if self.weights else []


def fit_projection(datasets: Sequence[Dataset]) -> Projection:
    """Over the features that all the datasets have, scaled by the first episodes of each."""
    samples = [_sample(dataset) for dataset in datasets]
    names = [
        name
        for name, matrix in samples[0].items()
        if all(name in sample and sample[name].shape[1] == matrix.shape[1] for sample in samples)
    ]
    # Copying may rewrite the others.
    names = [name for name in names if name.startswith(MOTION)] or names
    names = [name for name in names if samples[0][name].shape[1] <= _WIDEST] or names
    width = sum(samples[0][name].shape[1] for name in names)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(max(width, WIDTH), WIDTH)))[0]
    centres, scales, weights = {}, {}, {}
    for name in sorted(names):
        matrix = np.nan_to_num(np.concatenate([sample[name].astype(np.float32) for sample in samples]))
        low, centre, high = np.quantile(matrix.astype(float), [0.05, 0.5, 0.95], axis=0)
        # One scale a feature: a column that hardly moves must not have its noise blown up.
        spread = np.sqrt(np.mean((high - low) ** 2)) / 3
        scale = max(spread, 1e-3 * np.abs(centre).max()) or 1.0
        rows, rotation = np.split(rotation, [len(centre)])
        centres[name], scales[name] = centre.astype(np.float32), float(scale)
        weights[name] = (rows / (scale * np.sqrt(min(width, WIDTH)))).astype(np.float32)
    return Projection(centres, scales, weights)


def _sample(dataset: Dataset) -> dict[str, NDArray[Any]]:
    columns = [name for name in dataset.value_columns if name not in INDEX_COLUMNS]
    readable = (index for index, episode in dataset.episodes.items() if episode.rows)
    batch = next(dataset.batches(columns, islice(readable, _SAMPLED_EPISODES)), None)
    return {name: matrix for name, matrix in batch.values.items() if name in columns} if batch else {}


class Tracks:
    """The distinct tracks, end to end. Episodes with equal values share one."""

    def __init__(self, batches_by_dataset: Sequence[list[TrackBatch | None]]) -> None:
        """It empties the lists as it goes, so that no point is in memory twice."""
        owners: dict[int, list[Ref]] = {}
        self.refs: list[Ref] = []
        openings = []
        lengths: list[Integers] = [np.zeros(0, np.int64)]
        rows = sum(len(batch.points) for batches in batches_by_dataset for batch in filter(None, batches))
        points, filled = np.empty((rows, WIDTH), np.float32), 0
        for position, batches in enumerate(batches_by_dataset):
            for batch in filter(None, (batches.pop(0) for _ in range(len(batches)))):
                refs, new = [Ref(position > 0, episode) for episode in batch.episodes], []
                self.refs += refs
                openings.append(batch.openings)
                for ref, digest in zip(refs, batch.digests, strict=True):
                    new.append(digest not in owners)
                    owners.setdefault(digest, []).append(ref)
                lengths.append(batch.lengths[new])
                own = batch.points if all(new) else batch.points[np.repeat(new, batch.lengths)]
                points[filled : (filled := filled + len(own))] = own
                if len(lengths) % _BATCHES_BETWEEN_RELEASES == 0:
                    release_memory(rows)
        self.openings: Floats = np.concatenate(openings or [np.zeros((0, 0))])
        """A row for each of `refs`."""
        self.owners = list(owners.values())
        self.lengths: Integers = np.concatenate(lengths)
        self.starts: Integers = np.cumsum(self.lengths) - self.lengths
        self.points: Floats = points[:filled]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, track: int) -> Floats:
        return self.points[self.starts[track] :][: self.lengths[track]]

    def at(self, rows: Integers) -> Floats:
        return self.points.take(rows, axis=0)
