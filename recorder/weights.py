"""The file of `triage --weights`, as a trainer needs it."""

import math
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from dr_audit.recorder.resume import stored_fingerprints

_COLUMNS = {"episode_index": pa.int64(), "weight": pa.float64(), "fingerprint": pa.string()}
_AGAIN = "write them again with `dr-audit triage DATASET --weights`"


class WeightsError(Exception):
    """The weights cannot be used. The message is one line for the user."""


class Weights:
    def __init__(self, path: Path) -> None:
        self.path = path
        options = pyarrow.csv.ConvertOptions(column_types=_COLUMNS, include_columns=list(_COLUMNS))
        try:
            rows = pyarrow.csv.read_csv(path, convert_options=options).to_pylist()
        except (OSError, ValueError, pa.ArrowException) as error:
            raise WeightsError(f"cannot read the weights {path}: {str(error)!r}; {_AGAIN}") from None
        self._rows = {row["episode_index"]: row for row in rows}
        if len(self._rows) < len(rows):
            raise WeightsError(f"{path} lists an episode twice")
        for episode, row in self._rows.items():
            if row["weight"] is None or not 0 <= row["weight"] < math.inf:
                raise WeightsError(f"{path}: the weight of episode {episode} must be a number, 0 or more")

    def of_episodes(self, root: Path, episodes: Collection[int]) -> dict[int, float]:
        """Raises WeightsError unless each of these episodes of the dataset is one that was weighted."""
        stored = dict(stored_fingerprints(root, self._rows.keys() & episodes))
        for episode in sorted(self._rows.keys() & episodes):
            if stored.get(episode) != self._rows[episode]["fingerprint"]:
                raise WeightsError(
                    f"episode {episode} of {root} is not the one that {self.path} weights. "
                    f"The weights are another dataset's, or this one was edited: {_AGAIN}"
                )
        if lacking := sorted(set(episodes) - self._rows.keys()):
            raise WeightsError(
                f"{self.path} has no weight for {len(lacking):,} of the episodes to train on, such as "
                f"episode {lacking[0]}. Leave them out with --dataset.episodes, or if they are new, {_AGAIN}"
            )
        weights = {episode: self._rows[episode]["weight"] for episode in episodes}
        if not any(weights.values()):
            raise WeightsError(f"{self.path} gives every episode to train on the weight 0")
        return weights
