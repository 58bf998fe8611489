"""Cutting a column into bins: equal parts of its range, or one bin for each of a few values."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dr_audit.audit.catalog import DrawnParameter, literal
from dr_audit.schemas import Choice, Constant, LogUniform
from dr_audit.schemas.base import Model
from dr_audit.schemas.distributions import truth

MAX_CATEGORIES = 30
_HUGE = 1e295


class Bin(Model):
    label: str
    """Its range or its value, as a short text."""
    low: float | None = None
    """Where its range starts. Null if it is no range."""
    high: float | None = None
    """A range holds `low` but not `high`, unless it is the last."""
    is_last: bool = False
    """It is the last range, which also holds `high`."""
    values: list[str] | list[float] | None = None
    """What it holds, if it is no range."""

    def condition(self, sql: str) -> str:
        """Where the expression `sql` lies in this bin."""
        if self.values is None:
            return f"{sql} >= {self.low!r} AND {sql} {'<=' if self.is_last else '<'} {self.high!r}"
        listed = ", ".join(map(literal, self.values))
        return f"{sql} IN ({listed})" if self.values[1:] else f"{sql} = {listed}"


@dataclass(frozen=True)
class Binned:
    bins: list[Bin]
    index: NDArray[np.int64]
    """The bin of each value; -1 for NULL, NaN and infinity."""

    def counts(self, rows: NDArray[np.bool_] | None = None) -> list[int]:
        index = self.index if rows is None else self.index[rows]
        return [int(n) for n in np.bincount(index + 1, minlength=len(self.bins) + 1)[1:]]


def is_numeric(column: pa.ChunkedArray) -> bool:
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def floats(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """NaN wherever there is no finite number."""
    values = column.cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def cut(column: pa.ChunkedArray, count: int, parameter: DrawnParameter | None = None) -> Binned:
    """About `count` bins. Those of a parameter cover all that was requested, whether it was drawn or not."""
    distributions = parameter.distributions if parameter else []
    options = [
        option
        for d in distributions
        for option in (d.options if isinstance(d, Choice) else [d.value] if isinstance(d, Constant) else [])
    ]
    if not is_numeric(column):
        return _categories(column.cast(pa.string()), [str(option) for option in options])
    values = floats(column)
    known = values[~np.isnan(values)]
    distinct = np.union1d(known, [option for option in options if isinstance(option, float)])
    bounds = parameter.bounds if parameter else None
    continuous = any(not isinstance(d, Choice | Constant) for d in distributions)
    ends = [*distinct[:1], *distinct[-1:], *(bounds or ())]
    repeats = bool(options) or 2 * len(distinct) <= len(known) or pa.types.is_integer(column.type)
    if not ends or min(ends) == max(ends) or (len(distinct) <= count and repeats and not continuous):
        labels = list(map(truth, distinct)) if parameter and parameter.is_boolean else _short(distinct)
        bins = [Bin(label=label, values=[v]) for v, label in zip(distinct, labels, strict=True)]
        return Binned(bins, np.where(np.isnan(values), -1, np.searchsorted(distinct, values)))
    low, high = float(min(ends)), float(max(ends))
    if low > 0 and distributions and all(isinstance(d, LogUniform) for d in distributions):
        edges = np.geomspace(low, high, count + 1)
    elif bounds or max(-low, high) > _HUGE:
        edges = np.linspace(low / 4, high / 4, count + 1) * 4  # the width itself may overflow
    else:
        edges = _round_edges(low, high, count)
    # Without the noise of floating point, a bin's condition reads as its label does.
    inner = np.round(edges[1:-1], 9 - int(np.log10(np.clip(high - low, 1 / _HUGE, _HUGE)))) + 0.0
    edges = np.unique([min(edges[0], low), *inner, max(edges[-1], high)])
    bins = [
        Bin(label=f"{start} to {end}", low=left, high=right, is_last=bool(right == edges[-1]))
        for (left, right), (start, end) in zip(pairwise(edges), pairwise(_short(edges)), strict=True)
    ]
    return Binned(bins, np.where(np.isnan(values), -1, np.searchsorted(edges[1:-1], values, side="right")))


def _round_edges(low: float, high: float, count: int) -> NDArray[Any]:
    """At most `count` equal bins, with edges that are short to write."""
    unit = 10.0 ** np.floor(np.log10(max((high - low) / count, 1 / _HUGE)))
    for step in unit * np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20]):
        first, last = np.floor(low / step), np.ceil(high / step)
        if 0 < last - first <= count:
            return np.asarray(np.round(np.arange(first, last + 1) * step, 9 - int(np.log10(unit))) + 0.0)
    return np.linspace(low, high, count + 1)


def _short(numbers: NDArray[Any]) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in range(3, 18):
        texts = [f"{float(f'{number:.{digits}g}'):.{max(digits, 6)}g}" for number in numbers]
        if len(set(texts)) == len(texts):
            break
    return texts


def _categories(column: pa.ChunkedArray, declared: list[str]) -> Binned:
    counted = {row["values"]: row["counts"] for row in pc.value_counts(column.drop_null()).to_pylist()}
    names = sorted({*counted, *declared}, key=lambda name: (-counted.get(name, 0), name))
    own, rest = sorted(names[:MAX_CATEGORIES]), names[MAX_CATEGORIES:]
    bins = [Bin(label=name, values=[name]) for name in own]
    if rest:
        bins.append(Bin(label=f"({len(rest):,} others)", values=rest))
    index = pc.index_in(column, pa.array(own + rest, pa.string())).fill_null(-1).to_numpy()
    return Binned(bins, np.minimum(index, len(own)).astype(np.int64))
