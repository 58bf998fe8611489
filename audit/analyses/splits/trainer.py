"""The `lerobot-train` flags that select a split."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.sources.dataset import Dataset

_LONG_LIST = 200
_EVAL_STEPS = 1000
# Linux refuses a longer argument.
_ARGUMENT_BYTES = 128 * 1024


@dataclass(frozen=True)
class TrainerFlags:
    flags: list[str]
    """Not yet quoted for a shell."""
    selects_eval: bool
    notes: list[str]


def trainer_flags(catalog: Catalog, train: Collection[int], evaluate: Collection[int]) -> TrainerFlags:
    """LeRobot holds out the last episodes of each task as they are listed, so the eval episodes go last."""
    dataset, notes = catalog.dataset, []
    if not dataset.info.is_lerobot:
        return TrainerFlags([], False, [])
    repo_id = catalog.repo_id or f"local/{dataset.root.name}"
    flags = [f"--dataset.repo_id={repo_id}", f"--dataset.root={dataset.root}"]
    fraction = _fraction(dataset, train, evaluate)
    episodes = sorted(train) + (sorted(evaluate) if fraction else [])
    flags.append(f"--dataset.episodes=[{','.join(map(str, episodes))}]")
    if fraction and len(episodes) > _LONG_LIST and _is_natural(dataset, episodes, set(evaluate)):
        flags.pop()
    elif len(flags[-1]) >= _ARGUMENT_BYTES:
        notes.append(
            "The list is too long for a command line: put it under dataset.episodes in a --config_path file."
        )
    if fraction:
        # Without the second, the episodes are held out and never evaluated.
        flags += [f"--dataset.eval_split={fraction}", f"--eval_steps={_EVAL_STEPS}"]
    else:
        notes.append(
            "LeRobot holds out one fraction of every task, rounded up, and no fraction gives this split. "
            "The flags select the training episodes alone: evaluate on the others separately."
        )
    if not dataset.info.is_v3:
        notes.append(
            f"This lerobot-train reads only v3.0: convert the {dataset.info.codebase_version} dataset first."
        )
    return TrainerFlags(flags, fraction is not None, notes)


def _fraction(dataset: Dataset, train: Collection[int], evaluate: Collection[int]) -> float | None:
    """The shortest decimal for which LeRobot's ceil(episodes * fraction) is each task's eval count."""
    held = Counter(dataset.episodes[episode].task for episode in evaluate)
    sizes = held + Counter(dataset.episodes[episode].task for episode in train)
    low = max((held[task] - 1) / size for task, size in sizes.items())
    high = min(held[task] / size for task, size in sizes.items())
    options = (round(near, digits) for digits in range(1, 16) for near in (high, (low + high) / 2))
    return next(
        (
            f
            for f in options
            if 0 < f < 1 and all(math.ceil(n * f) == held[task] for task, n in sizes.items())
        ),
        None,
    )


def _is_natural(dataset: Dataset, selected: list[int], evaluate: set[int]) -> bool:
    """Whether all episodes are used, and those that evaluate already come last in their tasks."""
    begun = set()
    for index, episode in dataset.episodes.items():
        if index in evaluate:
            begun.add(episode.task)
        elif episode.task in begun:
            return False
    return sorted(selected) == list(range(len(dataset.episodes))) == list(dataset.episodes)
