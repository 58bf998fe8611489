"""Normalization statistics of the training episodes alone, in the form of LeRobot's `meta/stats.json`."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.dataset.stats import STATS_PATH

Entry = dict[str, Any]

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
# Quantiles come from an even sample of at most about this many values of a feature.
_SAMPLED_VALUES = 2_000_000


def training_statistics(dataset: Dataset, train: Collection[int]) -> tuple[dict[str, Entry], list[str]]:
    """By feature; and the features whose stored statistics were kept, since there is nothing to pool."""
    computed = _pool_each(_of_rows(dataset, train))
    with suppress(*READ_ERRORS, TypeError, KeyError):
        computed |= _pool_each(_of_cameras(dataset, train))
    try:
        stored = read_json(dataset.root / STATS_PATH)
    except UnreadableError:
        stored = {}
    kept = [name for name in stored if name in dataset.info.features and name not in computed]
    for name, entry in computed.items():
        if not all(np.isfinite(values).all() for values in entry.values()):
            raise AuditError(f"{name} is not finite in the training episodes; `dr-audit check` says where")
    listed = {
        name: {key: values.tolist() for key, values in entry.items()} for name, entry in computed.items()
    }
    return listed | {name: stored[name] for name in kept}, kept


def _of_rows(dataset: Dataset, train: Collection[int]) -> dict[str, list[Entry]]:
    frames = sum(dataset.episodes[episode].length for episode in train)
    rng = np.random.default_rng(0)
    parts, samples = defaultdict(list), defaultdict(list)
    with np.errstate(all="ignore"):
        for batch in dataset.batches(episodes=train):
            for name, matrix in batch.values.items():
                feature = dataset.info.features.get(name)
                if feature is None or np.prod(feature.shape) != matrix.shape[1]:
                    continue
                # LeRobot pools over every axis but the last.
                series = np.array(matrix.reshape(-1, (feature.shape or [1])[-1]).T, float, order="C")
                moments = {key: getattr(series, key)(axis=1) for key in ("min", "max", "mean", "std")}
                parts[name].append(moments | {"count": np.array([len(matrix)])})
                samples[name].append(
                    series[:, rng.random(series.shape[1]) < _SAMPLED_VALUES / frames / matrix.shape[1]]
                )
        for name, sample in samples.items():
            quantiles = np.quantile(np.hstack(sample), list(_QUANTILES.values()), axis=1)
            for part in parts[name]:
                part.update(zip(_QUANTILES, quantiles, strict=True))
    return parts


def _of_cameras(dataset: Dataset, train: Collection[int]) -> dict[str, list[Entry]]:
    """What LeRobot measured of each episode's frames before it encoded them."""
    parts, chosen = defaultdict(list), set(train)
    prefixes = {camera.key: f"stats/{camera.key}/" for camera in dataset.cameras}
    for path in sorted(dataset.root.glob("meta/episodes/*/*.parquet")):
        with pq.ParquetFile(path) as file:
            names = [name for name in file.schema_arrow.names if name.startswith(tuple(prefixes.values()))]
            rows = file.read(["episode_index", *names]).to_pylist()
        for row in filter(lambda row: row["episode_index"] in chosen, rows):
            for key, prefix in prefixes.items():
                own = {n.removeprefix(prefix): np.array(row[n], float) for n in names if n.startswith(prefix)}
                if own and all(np.isfinite(values).all() for values in own.values()):
                    parts[key].append(own)
    return {key: entries for key, entries in parts.items() if len(entries) == len(chosen)}


def _pool_each(parts: dict[str, list[Entry]]) -> dict[str, Entry]:
    with np.errstate(all="ignore"):
        return {name: _pooled(entries) for name, entries in parts.items()}


def _pooled(parts: list[Entry]) -> Entry:
    """As LeRobot pools: quantiles, like means, are averaged."""
    stacked = {key: np.stack([part[key] for part in parts]) for key in parts[0]}
    counts = stacked["count"].ravel()
    pooled = {key: np.average(values, axis=0, weights=counts) for key, values in stacked.items()}
    variances = stacked["std"] ** 2 + (stacked["mean"] - pooled["mean"]) ** 2
    return pooled | {
        "min": stacked["min"].min(axis=0),
        "max": stacked["max"].max(axis=0),
        "std": np.sqrt(np.average(variances, axis=0, weights=counts)),
        "count": np.array([int(counts.sum())]),
    }
