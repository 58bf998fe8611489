"""Turning any SQL condition on the draws into boxes, which a collector can draw from and declare."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dr_audit.audit.analyses.bins import Bin
from dr_audit.audit.analyses.plan.axes import Axis, ends, one_of, span
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.database import Database
from dr_audit.audit.catalog.names import columns_named
from dr_audit.audit.foundation.arrays import Mask
from dr_audit.audit.foundation.errors import AuditError

Box = Mapping[str, Bin]
"""By column, the part of each axis that it narrows."""

_NUMBER = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_PROBES = (1e-6, 0.5, 1 - 1e-6)
_MOST_PROBES = 5_000_000


class UnsteerableError(AuditError):
    """A condition depends on something that a plan cannot decide."""


@dataclass(frozen=True)
class Space:
    catalog: Catalog
    axes: Mapping[str, Axis]

    def whole(self) -> list[Box]:
        boxes: list[Box] = [{}]
        for axis in self.axes.values():
            boxes = self.inside(boxes, f"{axis.sql} IS NOT NULL") if axis.needs_steering else boxes
        return boxes

    def inside(self, boxes: Iterable[Box], condition: str) -> list[Box]:
        """The parts of these boxes where a condition holds throughout. Raises UnsteerableError."""
        sql = self.catalog.user_expression(condition)
        by_name = {column.lower(): column for column in self.axes}
        named = dict.fromkeys(name.lower() for name in columns_named(self.catalog, f"SELECT {sql}"))
        if others := [name for name in named if name not in by_name]:
            raise UnsteerableError(f"{others[0]} is not drawn before an attempt starts")
        # A comparison with a number then holds in all of a segment or in none of it.
        cuts = {sign * float(number) for number in _NUMBER.findall(sql) for sign in (1, -1)}
        columns = [by_name[name] for name in named]
        return [part for box in boxes for part in self._carved(box, sql, columns, cuts)]

    def outside(self, boxes: Iterable[Box], condition: str) -> list[Box]:
        return self.inside(boxes, f"NOT ({condition}\n)")

    def share(self, box: Box) -> float:
        """Of even data."""
        return math.prod(self.axes[column].shares(part).sum() for column, part in box.items())

    def condition(self, box: Box) -> str:
        return " AND ".join(self.axes[column].condition(part) for column, part in box.items()) or "true"

    def _carved(self, box: Box, sql: str, columns: list[str], cuts: set[float]) -> Iterator[Box]:
        """Where the border is curved, the cells that it crosses are left out."""
        segments = [self.axes[column].segments(box.get(column), cuts) for column in columns]
        probes = [_probes(each) for each in segments]
        sizes = [each.size for each in probes]
        if math.prod(sizes) > _MOST_PROBES:
            raise UnsteerableError("it depends on too many parameters at once")
        grid = np.meshgrid(*(each.ravel() for each in probes), indexing="ij")
        database = Database()
        table = dict(zip(columns, map(np.ravel, grid), strict=True)) or {"nothing": np.zeros(1)}
        database.attach("probes", pa.table(table))
        holds = database.table(f"SELECT {sql} IS TRUE FROM probes").column(0).to_numpy()
        by_cell = holds.reshape([size for each in probes for size in each.shape])
        for chosen in _rectangles(np.array(by_cell.all(axis=tuple(range(1, by_cell.ndim, 2)))), segments):
            parts = {**box, **dict(zip(columns, map(_joined, chosen), strict=True))}
            yield {column: part for column, part in parts.items() if not self._is_usual(column, part)}

    def _is_usual(self, column: str, part: Bin) -> bool:
        axis = self.axes[column]
        return axis.distribution(part) == axis.declared and not axis.needs_steering


def _probes(segments: list[Bin]) -> np.ndarray:
    """A row for each segment: its value, or its middle and the points just inside its ends."""
    return np.array(
        [s.values or [ends(s)[0] * (1 - at) + ends(s)[1] * at for at in _PROBES] for s in segments]
    )


def _rectangles(free: Mask, segments: list[list[Bin]]) -> Iterator[list[list[Bin]]]:
    """Cover the true cells with few boxes that do not overlap."""
    while free.any():
        chosen = [[int(place)] for place in np.argwhere(free)[0]]
        for axis, own in enumerate(segments):
            for place in range(chosen[axis][0] + 1, len(own)):
                touches = own[place].values or own[place].low == own[chosen[axis][-1]].high
                if touches and free[np.ix_(*chosen[:axis], [place], *chosen[axis + 1 :])].all():
                    chosen[axis].append(place)
        free[np.ix_(*chosen)] = False
        yield [[own[place] for place in places] for own, places in zip(segments, chosen, strict=True)]


def _joined(segments: list[Bin]) -> Bin:
    if segments[0].values:
        return one_of(value for each in segments for value in each.values or ())
    return span(ends(segments[0])[0], ends(segments[-1])[1])
