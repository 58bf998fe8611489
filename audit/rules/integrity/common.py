"""What the integrity rules share."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.rules import Audit, NotChecked
from dr_audit.audit.rules.reading import all_found
from dr_audit.audit.sources.dataset import Dataset, RowBatch
from dr_audit.audit.sources.dataset.damage import table_findings

STATE, ACTION = "observation.state", "action"


def first_hits(batch: RowBatch, hits: NDArray[np.bool_]) -> Iterator[tuple[int, int, int]]:
    """For each episode with a row in `hits`: its index, the first such frame, and that row of the batch."""
    rows = np.flatnonzero(hits)
    places, first = np.unique(np.searchsorted(batch.offsets, rows, side="right") - 1, return_index=True)
    for place, row in zip(places.tolist(), rows[first].tolist(), strict=True):
        yield batch.episodes[place], row - int(batch.offsets[place]), row


def state_column(dataset: Dataset) -> str | None:
    """The vector that tells whether the robot moves."""
    features = dataset.info.features
    vectors = [name for name in dataset.value_columns if name in features and "float" in features[name].dtype]
    states = [name for name in vectors if name.startswith("observation") and "state" in name]
    own = [name for name in vectors if not re.search("action|goal|target|next", name)]
    states += [name for word in ("proprio", "state", "joint", "qpos") for name in own if word in name]
    return STATE if STATE in vectors else next(iter(states), None)


def shows_movement(pace: NDArray[Any], spread: NDArray[Any]) -> NDArray[np.bool_]:
    """Which elements of the state are neither noise nor all but constant, by mean step and std."""
    return np.asarray((pace > 0) & (pace < 0.7 * spread) & (spread > min(1e-3, spread.max() / 100)))


def incomplete(audit: Audit) -> NotChecked | None:
    """Set while rows or episodes are absent. Whatever counts across episodes would only echo that."""
    return audit.shared(_incomplete)


def _incomplete(audit: Audit) -> NotChecked | None:
    audit.shared(all_found)  # damage inside a file shows only once its rows have been read
    if audit.catalog.provenance.is_recording:
        return NotChecked("the dataset is being recorded")
    unrelated = ("totals-wrong", "path-template")
    damage = [f for f in table_findings(audit.dataset) if f.severity != "warning" and f.rule not in unrelated]
    return NotChecked("the episodes and their rows are not all in place") if damage else None
