"""What a plan can decide about an attempt: the draws made before it starts, and its task."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dr_audit.audit.analyses.bins import Bin, cut, floats
from dr_audit.audit.analyses.coverage.report import BINS
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.foundation.arrays import Floats, Integers
from dr_audit.schemas import Choice, Distribution, Jitter, LogUniform, Mixture, Normal, Uniform
from dr_audit.schemas.distributions import enclosing
from dr_audit.schemas.parts import Part, can_give, held, parts_of, share_between
from dr_audit.schemas.plan import Planned


def span(low: float, high: float) -> Bin:
    return Bin(label=f"{low:.4g} to {high:.4g}", low=low, high=high)


def ends(part: Bin) -> tuple[float, float]:
    return part.low or 0.0, part.high or 0.0


def one_of(values: Iterable[Any]) -> Bin:
    listed = list(values)
    return Bin(label=" or ".join(v if isinstance(v, str) else f"{v:g}" for v in listed), values=listed)


@dataclass(frozen=True)
class Axis:
    name: str
    sql: str
    cells: list[Bin]
    """Those of `coverage`, within what was asked for. A category or a listed number has one of its own."""
    even: Uniform | LogUniform | Normal | None = None
    """How even data would be spread over them. None if they are single values, which count alike."""
    parameter: DrawnParameter | None = None
    """None for the task."""
    declared: Distribution | None = None
    """What the collector draws from when it is left alone, if that is known."""

    @property
    def needs_steering(self) -> bool:
        """Whether a collector that is left alone would draw from more, or less, than all of it."""
        parts = parts_of(self.declared) if self.declared else []
        if self.even is None:
            values = [value for cell in self.cells for value in cell.values or ()]
            return bool(parts) and (len(parts) != len(values) or not can_give(parts, values).all())
        reach = enclosing([part.bounds for part in parts if part.shape] or [part.bounds for part in parts])
        whole = ends(self.cells[0])[0], ends(self.cells[-1])[1]
        return reach is not None and bool(np.isfinite(reach).all()) and reach != whole

    def shares(self, within: Bin | None = None) -> Floats:
        """For each cell, the share of even data that lies in it, and also `within`."""
        whole = sum(map(self._size, self.cells))
        return np.array([self._size(cell, within) / whole for cell in self.cells])

    def place(self, column: pa.ChunkedArray) -> Integers:
        """Each value's cell, or -1."""
        if self.even is None:
            own = {cell.values[0]: place for place, cell in enumerate(self.cells) if cell.values}
            return np.array([own.get(value, -1) for value in column.to_pylist()], np.int64)
        values, places = floats(column), np.full(len(column), -1)
        for place, cell in enumerate(self.cells):
            places[(values >= ends(cell)[0]) & (values <= ends(cell)[1])] = place
        # A value with a bucket of its own, such as standing still, is no evidence about those around it.
        points = [p for p in parts_of(self.declared) if not p.shape] if self.declared else []
        return np.where(held(points, values), -1, places)

    def segments(self, within: Bin | None, cuts: Iterable[float]) -> list[Bin]:
        """The axis, or the part `within`, as single values or as ranges between cuts."""
        parts = [within] if within else self.cells
        if self.even is None:
            return [one_of([value]) for part in parts for value in part.values or ()]
        inner = sorted({*cuts, *(end for cell in self.cells for end in ends(cell))})
        return [
            span(*pair)
            for low, high in map(ends, parts)
            for pair in pairwise([low, *(each for each in inner if low < each < high), high])
        ]

    def distribution(self, part: Bin) -> Planned:
        if part.values:
            return Choice(options=part.values)
        low, high = ends(part)
        return (LogUniform if isinstance(self.even, LogUniform) else Uniform)(low=low, high=high)

    def condition(self, part: Bin) -> str:
        return part.model_copy(update={"is_last": part.high == self.cells[-1].high}).condition(self.sql)

    def _size(self, cell: Bin, within: Bin | None = None) -> float:
        if self.even is None:
            return float(within is None or set(cell.values or ()) <= set(within.values or ()))
        (low, high), (least, most) = ends(cell), ends(within or cell)
        return max(share_between([Part(self.even)], max(low, least), min(high, most)), 0)


def axes_of(sources: Sequence[tuple[Catalog, str]]) -> dict[str, Axis]:
    """Those of the first catalog, by column, as far as the attempts that meet each one's condition reach."""
    catalog = sources[0][0]
    regimes = [
        each.rows(f"SELECT DISTINCT run_id, stage FROM attempts WHERE {among}") for each, among in sources
    ]
    chosen = [each.attempts_where(among) for each, among in sources]
    by_name = [{p.name: p for p in each.parameters if _is_steerable(p)} for each, _ in sources]
    axes = {}
    for parameter in filter(_is_steerable, catalog.parameters):
        columns, asked = [], list[Distribution | None]()
        for (each, _), in_force, attempts, steerable in zip(sources, regimes, chosen, by_name, strict=True):
            if (own := steerable.get(parameter.name)) and own.is_categorical == parameter.is_categorical:
                columns += each.drawn(own, attempts).chunks
                asked += (own.distribution(**row) for row in in_force if row["run_id"] in own.by_run)
        if columns and (axis := _axis(parameter, pa.chunked_array(columns), asked)):
            axes[parameter.column] = axis
    tasks = {
        task
        for each, among in sources
        for task in each.column(f"SELECT DISTINCT task FROM attempts WHERE {among} AND task NOT NULL")
    }
    if tasks:
        cells = [one_of([task]) for task in sorted(tasks)]
        axes["task"] = Axis("task", catalog.names.spelling("task", "attempts"), cells)
    return axes


def _is_steerable(parameter: DrawnParameter) -> bool:
    before_the_start = all(each.when in ("build", "reset") for each in parameter.by_run.values())
    return parameter.has_draws and before_the_start and not parameter.statistic


def _axis(
    parameter: DrawnParameter, column: pa.ChunkedArray, asked: list[Distribution | None]
) -> Axis | None:
    known = [each for each in asked if each and not isinstance(each, Jitter)]
    parts = [part for each, _ in groupby(known) for part in parts_of(each)]
    shapes = [part for part in parts if part.shape]
    declared = parameter.declaration.distribution if parameter.declaration else None
    drawn: Any = column.drop_null().unique().to_pylist() if parameter.is_categorical else floats(column)
    if not parameter.is_categorical:
        drawn = np.unique(drawn[~np.isnan(drawn)])
    if parameter.is_categorical or not (shapes or (not parts and drawn[1:].size and (drawn % 1).any())):
        listed = {part.what for part in parts if isinstance(part.what, str) == parameter.is_categorical}
        # As they were drawn, which may be in single precision.
        values: list[Any] = list(drawn) if parameter.is_categorical else drawn.tolist()
        values += [each for each in listed if not can_give([Part(each)], values).any()]
        cells = [one_of([value]) for value in sorted(values)]
        return Axis(parameter.name, parameter.sql, cells, None, parameter, declared) if cells else None
    bounds = [end for part in shapes for end in part.bounds if np.isfinite(end)]
    is_open = len(bounds) < 2 * len(shapes) or len(known) < len(asked) or not shapes
    reach = [*bounds, *(drawn[[0, -1]].tolist() if is_open and drawn.size else ())]
    if not reach or min(reach) == max(reach):
        return None
    low, high = min(reach), max(reach)
    edges = {end for each in cut(pa.chunked_array([[low, high]]), BINS, parameter).bins for end in ends(each)}
    cells = list(_cells(low, high, edges, shapes if isinstance(declared, Mixture) else []))
    is_log = low > 0 and isinstance(declared, LogUniform)
    even = (
        declared if isinstance(declared, Normal) else (LogUniform if is_log else Uniform)(low=low, high=high)
    )
    return Axis(parameter.name, parameter.sql, cells, even, parameter, declared)


def _cells(low: float, high: float, edges: set[float], buckets: list[Part]) -> Iterator[Bin]:
    """What lies between the buckets of a mixture is left out on purpose."""
    inner = {*edges, *(end for part in buckets for end in part.bounds)}
    for start, end in pairwise([low, *sorted(edge for edge in inner if low < edge < high), high]):
        if not buckets or held(buckets, np.array([start / 2 + end / 2]))[0]:
            yield span(start, end)
