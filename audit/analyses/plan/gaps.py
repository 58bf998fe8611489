"""The gaps in coverage: blocks of cells, over one parameter or two, with far too few episodes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy

from dr_audit.audit.analyses.plan.axes import Axis, ends, span
from dr_audit.audit.analyses.plan.boxes import Box, Space
from dr_audit.audit.analyses.triage.rates import FAILED
from dr_audit.audit.analyses.triage.sample import load_sample
from dr_audit.audit.foundation.arrays import Floats, Integers

_MOST_GAPS = 6
# For single parameters, and again for pairs.
_ALPHA = 0.025
_THIN = 2 / 3
_PAIRED_AXES, _PAIRED_CELLS = 24, 30
# Parameters that move together this closely cannot be drawn apart.
_TIED = 0.9


@dataclass(frozen=True)
class Gap:
    boxes: list[Box]
    episodes: int
    due: float
    """How many it would have if it were as dense as the rest."""


@dataclass(frozen=True, order=True)
class _Block:
    evidence: float
    """Above 0 if chance would hardly leave any of the blocks tried so empty."""
    condition: str


def find_gaps(space: Space, allowed: list[Box], trained: str) -> tuple[list[Gap], list[Box]]:
    """The gaps within the `allowed` boxes, the clearest first, and the rest of those boxes."""
    catalog, found = space.catalog, list[list[Box]]()

    def among(boxes: list[Box]) -> str:
        anywhere = " OR ".join(f"({space.condition(box)})" for box in boxes)
        return f"{trained} AND {catalog.user_expression(anywhere)}"

    def episodes(boxes: list[Box]) -> int:
        return int(catalog.value(f"SELECT count(*) FROM attempts WHERE {among(boxes)}"))

    while len(found) < _MOST_GAPS and episodes(allowed):
        block = max(_blocks(space, allowed, among(allowed)), default=None)
        if block is None or block.evidence <= 0:
            break
        found.append(space.inside(allowed, block.condition))
        allowed = space.outside(allowed, block.condition)
    density = episodes(allowed) / sum(map(space.share, allowed))
    return [Gap(boxes, episodes(boxes), density * sum(map(space.share, boxes))) for boxes in found], allowed


def _blocks(space: Space, allowed: list[Box], among: str) -> Iterator[_Block]:
    sample = load_sample(space.catalog, FAILED, among)
    # Episodes of one build are one piece of evidence about what was drawn for it.
    worth = {f.parameter.column: len(f.values) / len(sample.attempts) for f in sample.factors if f.parameter}
    # Triage leaves out a task that only repeats a drawn category.
    has_tasks = any(not f.parameter for f in sample.factors)
    axes = {c: a for c, a in space.axes.items() if a.cells[1:] and (a.parameter or has_tasks)}
    tasks = space.catalog.table(f"SELECT task FROM attempts WHERE {among} ORDER BY attempt")[0]
    places = {
        column: axis.place(space.catalog.drawn(axis.parameter, sample.attempts) if axis.parameter else tasks)
        for column, axis in axes.items()
    }
    for column, axis in axes.items():
        if column not in worth and axis.parameter and axis.parameter.declaration:
            worth[column] = 0 if axis.parameter.declaration.when == "build" else 1
    shapes = {column: _stretches(axis) for column, axis in axes.items()}

    def emptiest(columns: tuple[str, ...], rivals: int) -> _Block:
        counts = _counts([places[c] for c in columns], [len(axes[c].cells) for c in columns])
        shares, total = _even(space, allowed, columns), counts.sum()
        for side, column in enumerate(columns):
            counts, shares = (
                np.moveaxis(np.tensordot(shapes[column], table, (1, side)), 0, side)
                for table in (counts, shares)
            )
        surprise = _surprise(counts, shares, total) * min(worth.get(column, 1) for column in columns)
        # Of blocks that are as empty, the one that takes in the fewest cells.
        best = np.unravel_index(surprise.round(9).argmax(), surprise.shape)
        parts = (_condition(axes[c], shapes[c][row]) for c, row in zip(columns, best, strict=True))
        return _Block(surprise[best] - math.log(surprise.size * rivals / _ALPHA), " AND ".join(parts))

    singles = {column: emptiest((column,), len(axes)) for column in axes}
    yield from singles.values()
    paired = [
        c for c in sorted(axes, key=singles.__getitem__, reverse=True) if not axes[c].cells[_PAIRED_CELLS:]
    ]
    pairs = list(combinations([c for c in axes if c in paired[:_PAIRED_AXES]], 2))
    yield from (emptiest(pair, len(pairs)) for pair in pairs if not _are_tied(*map(places.__getitem__, pair)))


def _stretches(axis: Axis) -> Floats:
    """A row for each set of cells to try, the smallest first: neighbours in a range, or single values."""
    size = len(axis.cells)
    if axis.even is None:
        return np.eye(size)
    runs = [
        range(first, first + length) for length in range(1, size + 1) for first in range(size - length + 1)
    ]
    return np.array([[place in run for place in range(size)] for run in runs], float)


def _condition(axis: Axis, chosen: Floats) -> str:
    first, last = (axis.cells[place] for place in np.flatnonzero(chosen)[[0, -1]])
    return axis.condition(first if first.values else span(ends(first)[0], ends(last)[1]))


def _counts(places: list[Integers], sizes: list[int]) -> Floats:
    known = np.all([each >= 0 for each in places], axis=0)
    cells = np.ravel_multi_index([each[known] for each in places], sizes)
    return np.bincount(cells, minlength=math.prod(sizes)).reshape(sizes).astype(float)


def _even(space: Space, allowed: list[Box], columns: tuple[str, ...]) -> Floats:
    """The share of each cell, were the allowed boxes filled evenly."""
    table = np.zeros([len(space.axes[column].cells) for column in columns])
    for box in allowed:
        others = space.share({column: part for column, part in box.items() if column not in columns})
        table += others * math.prod(np.ix_(*(space.axes[c].shares(box.get(c)) for c in columns)))
    return np.asarray(table / table.sum())


def _surprise(counts: Floats, shares: Floats, total: float) -> Floats:
    """Minus the logarithm of Chernoff's bound on the chance of so few. 0 where a block is not thin."""
    shares = shares.clip(0, 1)
    is_thin = (counts * (1 - shares) < _THIN * (total - counts) * shares) & (shares < 1 - 1e-9)
    entropy = scipy.special.rel_entr
    return np.where(
        is_thin, entropy(counts, total * shares) + entropy(total - counts, total * (1 - shares)), 0
    )


def _are_tied(first: Integers, second: Integers) -> bool:
    both = np.array([first, second])[:, (first >= 0) & (second >= 0)]
    return bool(both.size and np.ptp(both, axis=1).all() and abs(np.corrcoef(both)[0, 1]) > _TIED)
