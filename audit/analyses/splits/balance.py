"""Choosing which units evaluate. A unit is a set of episodes that must stay together."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

from dr_audit.audit.analyses.splits.split import EVAL

Unit = Sequence[int]


def choose_eval(
    units: Sequence[Unit],
    tasks: Mapping[int, str | None],
    fraction: float,
    strata: Mapping[int, Sequence[Hashable]],
    fixed: Mapping[int, str],
) -> list[int]:
    """About `fraction` of each task's episodes: those `fixed` on eval, then the earliest units that fit.

    Every stratum keeps an episode for training. The result is empty only if no unit can be spared.
    """
    episodes = [*fixed, *(episode for unit in units for episode in unit)]
    sizes = Counter(tasks[episode] for episode in episodes)
    wanted = _targets(sizes, fraction)
    wanted_in_all = sum(wanted.values())
    training = Counter(stratum for episode in episodes for stratum in strata[episode])
    chosen: list[int] = []

    def can_spare(unit: Unit) -> bool:
        taken = Counter(stratum for episode in unit for stratum in strata[episode])
        return len(chosen) + len(unit) < sizes.total() and all(training[s] > n for s, n in taken.items())

    def cost(unit: Unit, weight_of_total: float) -> float:
        """How taking it changes the squared distance from the targets."""
        by_task = Counter(tasks[episode] for episode in unit)
        in_all = len(unit) * (len(unit) - 2 * (wanted_in_all - len(chosen)))
        return sum(n * (n - 2 * wanted[task]) for task, n in by_task.items()) + weight_of_total * in_all

    def take(unit: Unit) -> None:
        chosen.extend(unit)
        for episode in unit:
            wanted[tasks[episode]] -= 1
            training.subtract(strata[episode])

    take([episode for episode, side in fixed.items() if side == EVAL])
    left = list(units)
    # First by each task's own share. Then by the total too, for tasks too small to have a share.
    for weight in (0, 1):
        passed = []
        for unit in left:
            if cost(unit, weight) < 0 and can_spare(unit):
                take(unit)
            else:
                passed.append(unit)
        left = passed
    if not chosen:
        take(min(filter(can_spare, left), key=lambda unit: cost(unit, 1), default=[]))
    return sorted(chosen)


def spread_over_groups(units: Iterable[Unit], groups: Mapping[int, Hashable]) -> list[Unit]:
    """An order in which every stretch from the start takes the same share of each group, from its end."""
    members: dict[Hashable, list[Unit]] = {}
    for unit in units:
        members.setdefault(groups.get(unit[0]), []).append(unit)
    # Groups take their turns in the golden ratio's order, which has no drift and no period.
    turns = [
        ((place + 0.5) / len(own), position * 0.618034 % 1, unit)
        for position, own in enumerate(reversed(members.values()))
        for place, unit in enumerate(reversed(own))
    ]
    return [unit for *_, unit in sorted(turns, key=lambda turn: turn[:2])]


def _targets(sizes: Counter[str | None], fraction: float) -> dict[str | None, float]:
    # Rounded up as LeRobot does, so that its one fraction can select the split, unless that overshoots.
    rounded = {task: float(min(math.ceil(size * fraction - 1e-9), size - 1)) for task, size in sizes.items()}
    exact = {task: size * fraction for task, size in sizes.items()}
    close = abs(sum(rounded.values()) - sum(exact.values())) <= 0.25 * sum(exact.values()) + 1
    return rounded if close else exact
