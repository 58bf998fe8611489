"""`lerobot-train`, drawing each frame in proportion to its episode's weight.

Every option but --weights is passed on to lerobot-train.
"""

import argparse
import logging
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from dr_audit.recorder.weights import Weights, WeightsError


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m dr_audit.recorder.train", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--weights", type=Path, required=True, help="What `dr-audit triage --weights` wrote.")
    ours, theirs = parser.parse_known_args()
    try:
        train(Weights(ours.weights), theirs)
    except WeightsError as error:
        parser.exit(2, f"dr-audit: {error}\n")


def train(weights: Weights, arguments: list[str]) -> None:
    """LeRobot takes no sampler, so this replaces the names through which its script makes one."""
    try:
        from lerobot.scripts import lerobot_train as script
    except ImportError as error:
        raise WeightsError(f"training needs LeRobot 0.6 or 0.7, with its training extra: {error}") from None
    make_datasets, by_episode = script.make_train_eval_datasets, dict[int, float]()

    def make_checked_datasets(config: Any) -> Any:
        if config.dataset.streaming:
            raise WeightsError("a streaming dataset has no sampler, and so cannot be weighted")
        datasets = make_datasets(config)
        trained = datasets[0]
        episodes = trained.episodes or range(trained.meta.total_episodes)
        by_episode.update(weights.of_episodes(Path(trained.root), episodes))
        logging.info("Drawing the frames of %d episodes by the weights in %s", len(episodes), weights.path)
        return datasets

    def refuse_remote_job(config: Any) -> None:
        raise WeightsError("a remote job would run without the weights")

    with (
        patch.object(sys, "argv", [sys.argv[0], *arguments]),
        patch.multiple(
            script,
            make_train_eval_datasets=make_checked_datasets,
            EpisodeAwareSampler=_weighted(script.EpisodeAwareSampler, by_episode),
            submit_to_hf=refuse_remote_job,
        ),
    ):
        script.main()


def _weighted(sampler: Any, by_episode: Mapping[int, float]) -> Any:
    if not all(hasattr(sampler, name) for name in ("_iter_epoch", "_frame_index")):
        raise WeightsError("this LeRobot's sampler cannot be given weights: use LeRobot 0.6 or 0.7")

    class WeightedSampler(sampler):  # type: ignore[misc]
        def __init__(self, dataset_from_indices: Any, dataset_to_indices: Any, **options: Any) -> None:
            super().__init__(dataset_from_indices, dataset_to_indices, **options)
            self.episodes = np.asarray(np.searchsorted(list(dataset_to_indices), self._starts, side="right"))

        def _iter_epoch(self, epoch: int, start: int) -> Iterator[int]:
            if not self.shuffle:  # it lists the frames to evaluate on
                yield from super()._iter_epoch(epoch, start)
                return
            lengths = np.diff(self._cum_lengths, prepend=0)
            weights = np.array([by_episode[episode] for episode in self.episodes.tolist()])
            ends = np.cumsum(np.repeat(weights / weights.max(), lengths))
            # A function of the seed and the epoch alone, as in LeRobot, so that ranks and resumed runs agree.
            random = np.random.default_rng([self.seed, epoch])
            # Evenly spaced picks give each frame its share to within one. Equal weights give each frame once.
            picks = (np.arange(len(ends)) + random.random()) * ends[-1] / len(ends)
            positions = np.asarray(np.searchsorted(ends[:-1], picks, side="right"))
            random.shuffle(positions)
            for position in positions[start:]:
                yield self._frame_index(int(position))

    return WeightedSampler


if __name__ == "__main__":
    main()
