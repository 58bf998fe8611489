"""Comparing normalization statistics: all that a policy's files say of the order and scale of its inputs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.diff.deployment import Deployment
from dr_audit.audit.analyses.diff.results import Difference, NotCompared, Outcome
from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.foundation.text import number
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.stats import FeatureStats, read_stats
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

# Other recordings of one robot stay within these: deviations between the means, and a ratio of deviations.
_APART, _WIDER = 3.0, 5.0
_STILL = 1e-3


def compare_statistics(a: Dataset, b: Dataset) -> Iterator[Difference]:
    """For datasets with the same episodes, which should then be normalized alike."""
    ours, theirs = read_stats(a).features, read_stats(b).features
    for key in (key for key in a.info.features if key in b.info.features and key not in INDEX_COLUMNS):
        mine, yours = ours.get(key), theirs.get(key)
        if mine and yours and mine.mean.shape == yours.mean.shape:
            # Pictures are sampled for their statistics, so those vary.
            share = 0.1 if any(camera.key == key for camera in a.cameras) else 1e-3
            gap = np.maximum(np.abs(mine.mean - yours.mean), np.abs(mine.std - yours.std))
            if (off := gap > share * (mine.std + 1e-2 * np.abs(mine.mean)) + 1e-9).any():
                yield _difference(
                    key, mine, yours.mean, yours.std, off, "the same episodes, normalized differently"
                )
        elif mine or yours:
            a_text, b_text = (f"{stats.mean.size} wide" if stats else None for stats in (mine, yours))
            yield Difference(section="statistics", subject=key, a=a_text, b=b_text)


def compare_with_policy(dataset: Dataset, policy: Deployment) -> Iterator[Outcome]:
    ours = read_stats(dataset).features
    for key in (key for key in policy.interface.features if key in dataset.info.features):
        mean, std = (policy.statistics.get(f"{key}.{name}") for name in ("mean", "std"))
        if mean is None or std is None:
            missing = ", ".join(policy.unreadable)
            reason = (
                f"cannot read {missing} beside B"
                if missing
                else "no normalizer's statistics can be read beside B"
            )
            yield NotCompared(subject=f"{key} scale", reason=reason)
        elif key not in ours:
            yield NotCompared(subject=f"{key} scale", reason="A has no statistics for it", blocking=True)
        elif mean.shape == std.shape == ours[key].mean.shape:
            wide, narrow = np.maximum(std, ours[key].std) + _STILL, np.minimum(std, ours[key].std) + _STILL
            off = (np.abs(mean - ours[key].mean) > _APART * wide) | (wide > _WIDER * narrow)
            if off.any():
                yield _difference(
                    key, ours[key], mean, std, off, "another order, unit or scale, or other motion"
                )


def _difference(
    key: str, a: FeatureStats, mean: Floats, std: Floats, off: NDArray[np.bool_], why: str
) -> Difference:
    at = int(np.argmax(off))
    return Difference(
        section="statistics",
        subject=f"{key}[{at}]",
        a=f"mean {number(a.mean[at])}, std {number(a.std[at])}",
        b=f"mean {number(mean[at])}, std {number(std[at])}",
        note=f"{off.sum()} of {off.size} differ: {why}",
    )
