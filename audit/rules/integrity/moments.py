"""Each episode's range, mean, spread and ends in every numeric feature."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.rules import Audit, row_measure
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

# A wider feature is a picture or a point cloud, and six numbers an episode for each element add up.
WIDEST = 512


@dataclass(frozen=True)
class Moments:
    """A row for each episode, and a column for each element of the feature."""

    episodes: NDArray[np.int64]
    counts: NDArray[np.int64]
    low: Floats
    high: Floats
    mean: Floats
    variance: Floats
    first: Floats
    last: Floats

    def pooled(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation over all frames."""
        mean = np.average(self.mean, axis=0, weights=self.counts)
        variance = np.average(self.variance + (self.mean - mean) ** 2, axis=0, weights=self.counts)
        return mean, np.sqrt(variance)


def moments(audit: Audit) -> dict[str, Moments]:
    """For each feature that has one width in every readable episode."""
    return audit.shared(_all_moments)


@row_measure
def _moments(audit: Audit, batch: RowBatch) -> dict[str, Moments]:
    found = {}
    starts, counts = batch.offsets[:-1], np.diff(batch.offsets)
    for name, matrix in batch.values.items():
        if name not in INDEX_COLUMNS and matrix.shape[1] <= WIDEST:
            series = batch.series(name)
            with np.errstate(all="ignore"):
                low, high = np.minimum.reduceat(series, starts, 1), np.maximum.reduceat(series, starts, 1)
                # An element at a time, so that the wider floats stay in the processor's cache.
                wide = (element.astype(np.float64) for element in series)
                sums = np.array([[np.add.reduceat(power, starts) for power in (e, e * e)] for e in wide])
                mean, squares = (sums / counts).transpose(1, 2, 0)
                variance = (squares - mean**2).clip(0)
            found[name] = Moments(
                *(np.array(batch.episodes), counts, low.T.astype(float), high.T.astype(float)),
                *(mean, variance, matrix[starts].astype(float), matrix[starts + counts - 1].astype(float)),
            )
    return found


def _all_moments(audit: Audit) -> dict[str, Moments]:
    batches = audit.measured(_moments, keep=False)
    merged = {}
    for name in batches[0] if batches else ():
        parts = [batch[name] for batch in batches if name in batch]
        if len(parts) == len(batches) and len({part.mean.shape[1] for part in parts}) == 1:
            columns = zip(*(vars(part).values() for part in parts), strict=True)
            merged[name] = Moments(*map(np.concatenate, columns))
    return merged
