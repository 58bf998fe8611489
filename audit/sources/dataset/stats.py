"""The statistics that a dataset stores: for normalizing, and of each episode's pictures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.sources.dataset.episodes import json_lines
from dr_audit.audit.sources.dataset.files import FileFault, diagnose
from dr_audit.audit.sources.dataset.reader import Dataset
from dr_audit.audit.sources.dataset.rows import READ_ERRORS

STATS_PATH = "meta/stats.json"
EPISODE_STATS_PATH = "meta/episodes_stats.jsonl"

_NEEDED = ("min", "max", "mean", "std")
_ERRORS = (*READ_ERRORS, UnreadableError, RecursionError)


@dataclass(frozen=True)
class FeatureStats:
    low: Floats
    high: Floats
    mean: Floats
    std: Floats
    count: float | None
    quantiles: tuple[Floats, Floats] | None = None
    """q01 and q99, where they are stored for the whole dataset."""


@dataclass
class Stats:
    path: str
    fault: FileFault | None = None
    features: dict[str, FeatureStats] = field(default_factory=dict)
    malformed: dict[str, str] = field(default_factory=dict)
    """Why each of the other features in the file cannot be used."""


def read_stats(dataset: Dataset) -> Stats:
    """What LeRobot normalizes with. In v2.1, it pools each episode's statistics, and so does this."""
    per_episode = dataset.info.codebase_version == "v2.1"
    stats = Stats(EPISODE_STATS_PATH if per_episode else STATS_PATH)
    try:
        documents = (
            _episode_stats(dataset).values() if per_episode else [read_json(dataset.root / STATS_PATH)]
        )
    except _ERRORS as error:
        stats.fault = diagnose(dataset.root, stats.path, error)
        return stats
    entries = defaultdict(list)
    for document in documents:
        for name, entry in document.items():
            entries[name].append(entry)
    for name, parts in entries.items():
        try:
            stats.features[name] = _pooled(parts)
        except ValueError as error:
            stats.malformed[name] = str(error)
    return stats


def recorded_colours(dataset: Dataset) -> dict[str, dict[int, Floats]]:
    """By camera and episode, the mean colour (0 to 255) that LeRobot measured before encoding."""
    colours: dict[str, dict[int, Floats]] = defaultdict(dict)
    try:
        for key, episode, mean in _recorded_means(dataset):
            colour = _numbers(mean)
            if colour is not None and colour.shape == (3,) and ((colour >= 0) & (colour <= 1)).all():
                colours[key][episode] = colour * 255
    except _ERRORS:
        return {}  # a finding of its own
    return colours


def _recorded_means(dataset: Dataset) -> Iterator[tuple[str, int, Any]]:
    keys = [camera.key for camera in dataset.cameras]
    if dataset.info.codebase_version == "v2.1":
        for episode, stats in _episode_stats(dataset).items():
            yield from (
                (key, episode, stats[key].get("mean")) for key in keys if isinstance(stats.get(key), dict)
            )
    for path in sorted(dataset.root.glob("meta/episodes/*/*.parquet")):
        with pq.ParquetFile(path) as file:
            rows = file.read(["episode_index", *(f"stats/{key}/mean" for key in keys)]).to_pylist()
        yield from (
            (key, row.get("episode_index"), row.get(f"stats/{key}/mean")) for row in rows for key in keys
        )


def _episode_stats(dataset: Dataset) -> dict[int, dict[str, Any]]:
    found = {}
    for line in json_lines(dataset.root / EPISODE_STATS_PATH):
        index, stats = (
            (line.get("episode_index"), line.get("stats")) if isinstance(line, dict) else (None, None)
        )
        if not isinstance(index, int) or not isinstance(stats, dict):
            raise ValueError("a line lacks episode_index or stats")
        found[index] = stats
    return found


def _numbers(value: Any) -> Floats | None:
    try:
        return np.array(value, np.float64).ravel()
    except (ValueError, TypeError, OverflowError):
        return None


def _pooled(parts: list[Any]) -> FeatureStats:
    """Raises ValueError, which says what is wrong."""
    columns = {}
    for name in dict.fromkeys([*_NEEDED, *(parts[0] if isinstance(parts[0], dict) else ())]):
        if not all(isinstance(part, dict) and name in part for part in parts):
            if name in _NEEDED:
                raise ValueError(f"it has no {name}")
            continue
        numbers = _numbers([part[name] for part in parts])
        if numbers is None or not numbers.size or not np.isfinite(numbers).all():
            raise ValueError(f"its {name} is not all finite numbers")
        columns[name] = numbers.reshape(len(parts), -1)
    low, high, means, stds = (columns[name] for name in _NEEDED)
    if not low.shape == high.shape == means.shape == stds.shape:
        raise ValueError("its min, max, mean and std differ in length")
    if (stds < 0).any() or (low > high).any():
        raise ValueError("its std is negative" if (stds < 0).any() else "its min is above its max")
    counts = columns["count"][:, 0] if "count" in columns and (columns["count"] > 0).all() else None
    with np.errstate(all="ignore"):
        mean = np.average(means, axis=0, weights=counts)
        std = np.sqrt(np.average(stds**2 + (means - mean) ** 2, axis=0, weights=counts))
    ends = [
        columns[name][0]
        for name in ("q01", "q99")
        if name in columns and columns[name].shape == (1, len(mean))
    ]
    return FeatureStats(
        *(low.min(axis=0), high.max(axis=0), mean, std, None if counts is None else counts.sum()),
        (ends[0], ends[1]) if len(ends) == 2 else None,
    )
