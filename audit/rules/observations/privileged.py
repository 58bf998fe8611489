"""What only a simulator knows, inside what the policy observes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from dr_audit.audit.catalog import DrawnParameter
from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, Subject, row_measure, rule
from dr_audit.audit.rules.observations.declared import (
    CONTRACT,
    Rows,
    StoredSegment,
    declarations,
    declared_rows,
    segments,
)
from dr_audit.audit.rules.observations.vectors import LAYOUT_RULES
from dr_audit.audit.sources.dataset import RowBatch

_EXACT = 1 - 1e-7
_STRONG = 0.8
_FEWEST_EPISODES = 3
_FEWEST_LEVELS = 10
_MOST_LABELS = 16
# From one frame to the next, noise has no memory and motion has a lot.
_NOISE_MEMORY = 0.1
# A robot can perceive where things are, and a sensor's error is rightly in its readings.
_PERCEIVABLE = {
    "task": re.compile(""),
    "geometry": re.compile(r"pos|yaw|quat|rot|angle|orient|goal|target|(\b|_)[xyz]+$", re.IGNORECASE),
    "sensor": re.compile(r"bias|offset|noise|drift", re.IGNORECASE),
}


def _hidden(audit: Audit) -> list[DrawnParameter]:
    return [p for p in audit.catalog.parameters if p.has_draws and not _is_perceivable(p)]


_HIDDEN_DRAWS = Subject("no draws that a policy should not see", _hidden)
_PRIVILEGED = segments("privileged value", lambda segment: segment.privileged)


@rule("observations", about=(CONTRACT, _PRIVILEGED), caused_by=LAYOUT_RULES)
def privileged_observed(audit: Audit) -> Results:
    """A privileged segment is inside what the policy observes: by declaration, or as a copy of its values.

    The policy will lean on it, and no robot can supply it.

    Remedy: move it to a feature that is declared `privileged`, for the critic alone.
    """
    declared = [
        f"{segment.name} in {key}"
        for each in declarations(audit)
        for key, vector in each.contract.observed().items()
        for segment in vector.segments
        if segment.privileged
    ]
    if declared:
        message = f"the policy observes what is declared privileged: {', '.join(dict.fromkeys(declared))}"
        yield Finding(message=message)
    batches = [copies for copies in audit.measured(_copies) if copies is not None]
    if copies := sorted(set.intersection(*batches) if batches else ()):
        yield Finding(
            severity="warning",
            message=f"the policy observes a copy of a privileged value: {copies[0]}",
            evidence=copies[1:8],
            remedy="Take it out of the policy's feature. If the robot has it, it is not privileged.",
        )


@rule("observations", about=(CONTRACT, _HIDDEN_DRAWS), caused_by=LAYOUT_RULES, statistical=True)
def parameter_observed(audit: Audit) -> Results:
    """A drawn parameter, such as friction, is inside what the policy observes.

    A value that stays put through each episode, apart from noise, follows the draw from episode to
    episode, under whatever name or scale. The policy then reads what it was meant to be robust to.
    Commands, task parameters, the poses of things and a sensor's own bias are meant to be seen.

    Remedy: move it to a `privileged` feature, for the critic alone. If the policy is meant to see it,
    declare its segment a `command`.
    """
    by_element: dict[tuple[str, bool], list[_Levels]] = defaultdict(list)
    for levels in (levels for batch in audit.measured(_levels) for levels in batch):
        by_element[levels.element, levels.is_command].append(levels)
    steady = {key: held for key, parts in by_element.items() if (held := _steady(parts))}
    if not steady:
        return
    draws = list(_episode_draws(audit, _hidden(audit)))
    order = np.array(list(audit.dataset.episodes))
    alpha = audit.alpha / (3 * max(len(draws), 1) * len(steady))
    fits = {
        (name, *key): _fit(values[np.searchsorted(order, episodes)], levels, by_build, alpha)
        for name, values, by_build in draws
        for key, (episodes, levels) in steady.items()
    }
    if len(order) < _FEWEST_EPISODES:
        yield NotChecked(f"it takes {_FEWEST_EPISODES} episodes to tell whether a value follows a draw")
    commands = {name for (name, _, is_command), fit in fits.items() if fit and is_command}
    # Parameters that are drawn together fit one element alike; the closest fit is the one observed.
    found = {
        element: (name, fit)
        for (name, element, _), fit in sorted(fits.items(), key=lambda item: item[1])
        if fit and name not in commands
    }
    if lines := [
        f"{element} {'is' if fit > _EXACT else 'follows'} the drawn {name}"
        + (", up to a scale and an offset" if fit > _EXACT else f" (correlation {fit:.3f})")
        for element, (name, fit) in found.items()
    ]:
        names = dict.fromkeys(name for name, _ in found.values())
        yield Finding(
            severity="error" if max(fit for _, fit in found.values()) > _EXACT else "warning",
            message=f"the policy observes what was drawn: {', '.join(names)}",
            evidence=lines[:8],
        )


def _observed(rows: Rows) -> list[StoredSegment]:
    observed = rows.declared.contract.observed()
    return [part for part in rows.parts() if part.key in observed and not part.segment.privileged]


@row_measure
def _copies(audit: Audit, batch: RowBatch) -> set[str] | None:
    """Observed elements that are a privileged one, at any scale. None if there are none to try."""
    found: set[str] | None = None
    for rows in declared_rows(audit, batch):
        secret, seen = [part for part in rows.parts() if part.segment.privileged], _observed(rows)
        if not secret or not seen:
            continue
        (secret_names, secrets), (seen_names, sights) = _columns(secret), _columns(seen)
        found = (found or set()) | {
            f"{seen_names[i]} equals {secret_names[j]}"
            for i, j in np.argwhere(np.abs(_standard(sights).T @ _standard(secrets)) > _EXACT)
            # Two flags that rise together are no proof.
            if len(np.unique(secrets[:, j])) >= _FEWEST_LEVELS
        }
    return found


def _columns(parts: list[StoredSegment]) -> tuple[list[str], Floats]:
    names = [part.element(at) for part in parts for at in range(part.segment.width)]
    return names, np.nan_to_num(np.hstack([part.at_age() for part in parts]), posinf=0, neginf=0)


def _standard(values: Floats) -> Floats:
    """Columns of mean 0 and length 1, whose dot product is their correlation. A constant one is 0."""
    centred = values - values.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    return np.asarray(centred / np.where(length > 1e-9 * np.abs(values).max(axis=0), length, np.inf))


@dataclass(frozen=True)
class _Levels:
    """One observed element in some episodes."""

    element: str
    is_command: bool
    episodes: NDArray[np.int64]
    means: Floats
    squares: float
    """Of the distances from each episode's mean."""
    steps: float
    """The sum of squared changes from frame to frame."""
    step_count: int


@row_measure
def _levels(audit: Audit, batch: RowBatch) -> list[_Levels]:
    found = []
    for rows in declared_rows(audit, batch):
        if not audit.catalog.parameters or not (parts := _observed(rows)):
            continue
        names, values = _columns(parts)
        commands = [part.segment.command for part in parts for _ in range(part.segment.width)]
        means = rows.per_episode(values) / rows.lengths[:, None]
        squares = np.square(values - np.repeat(means, rows.lengths, axis=0)).sum(axis=0)
        steps = np.square(np.diff(values, axis=0)[rows.frames[1:] > 0]).sum(axis=0)
        step_count = len(values) - len(means)
        found += [
            _Levels(name, commands[at], rows.episodes, means[:, at], squares[at], steps[at], step_count)
            for at, name in enumerate(names)
        ]
    return found


def _steady(parts: list[_Levels]) -> tuple[NDArray[np.int64], Floats] | None:
    """The episodes and the element's level in each, if it holds a level and that differs between them."""
    means = np.concatenate([part.means for part in parts])
    squares, steps, step_count = np.sum([(p.squares, p.steps, p.step_count) for p in parts], axis=0)
    if not step_count or not np.ptp(means) > 1e-6 * np.abs(means).max():
        return None
    is_constant = squares / step_count <= 1e-8 * means.var()
    if (
        is_constant
        or parts[0].is_command
        or abs(1 - steps / (2 * squares)) < _NOISE_MEMORY + 3 / math.sqrt(step_count)
    ):
        return np.concatenate([part.episodes for part in parts]), means
    return None


def _is_perceivable(parameter: DrawnParameter) -> bool:
    declared = parameter.declaration
    pattern = _PERCEIVABLE.get(declared.category) if declared else None
    return bool(pattern and pattern.search(parameter.name))


def _episode_draws(audit: Audit, parameters: list[DrawnParameter]) -> Iterator[tuple[str, Floats, bool]]:
    """Each parameter's draw for every episode in order, and whether builds draw it. A category is 0 or 1."""
    columns = ", ".join(parameter.sql for parameter in parameters)
    table = audit.catalog.table(f"SELECT {columns} FROM episodes ORDER BY episode_index")
    for parameter, column in zip(parameters, table.columns, strict=True):
        by_build = parameter.declaration is not None and parameter.declaration.when == "build"
        if not parameter.is_categorical:
            yield parameter.name, column.to_numpy().astype(np.float64), by_build
        elif len(labels := column.drop_null().unique()) <= _MOST_LABELS:
            for label in labels:
                yield parameter.name, pc.equal(column, label).cast("float64").to_numpy(), by_build


def _fit(draws: Floats, levels: Floats, by_build: bool, alpha: float) -> float:
    """The correlation if it is strong and beyond chance, else 0."""
    from scipy.special import betainc  # slow to import, and most datasets never get here

    known = np.isfinite(draws)
    draws, levels = draws[known], levels[known]
    distinct, which, times = np.unique(draws, return_inverse=True, return_counts=True)
    if len(draws) < _FEWEST_EPISODES or len(distinct) < 2:
        return 0.0
    forms = [draws, (np.cumsum(times) - times / 2)[which], np.log(draws) if distinct[0] > 0 else draws]
    fit = min(float(np.abs(_standard(levels[:, None]).T @ _standard(np.column_stack(forms))).max()), 1.0)
    # The episodes of one build are a single piece of evidence.
    independent = len(distinct) if by_build else len(draws)
    if fit < _STRONG or independent < _FEWEST_EPISODES:
        return 0.0
    chance = float(betainc((independent - 2) / 2, 0.5, 1 - fit**2))
    if len(distinct) == 2:
        # Two-valued things line up perfectly far more often than continuous ones.
        chance = max(chance, 2 / math.comb(len(draws), min(int(times.min()), 20)))
    return fit if chance < alpha else 0.0
