"""Whether a series is spread as a distribution says."""

import math

import numpy as np

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.foundation.text import number
from dr_audit.audit.rules.randomization import statistics
from dr_audit.audit.rules.randomization.draws import DrawSeries, Positions
from dr_audit.audit.rules.randomization.timeline import UNKNOWN
from dr_audit.schemas import Jitter, Normal
from dr_audit.schemas.parts import Part, cdf, held

Misfit = tuple[float, str]
"""A p-value, and what was seen."""

_FITS: Misfit = (1.0, "")


def worst(misfits: list[Misfit]) -> Misfit:
    return statistics.least(*(p_value for p_value, _ in misfits)), min(misfits, default=_FITS)[1]


def bucket_misfit(series: DrawSeries, parts: list[Part]) -> Misfit:
    """Whether each bucket that can be told from the others has its share."""
    if not series.is_countable:
        return _FITS
    return worst(
        [
            _share(f"bucket {name}", len(members), len(series.sample), math.fsum(p.weight for p in own))
            for name, own, members in _buckets(series, parts)
            if name is not None
        ]
    )


def misfit(series: DrawSeries, parts: list[Part]) -> Misfit:
    """Whether the values are spread as declared, within each bucket."""
    misfits = []
    for name, own, members in _buckets(series, parts):
        values, total = series.values[members], math.fsum(part.weight for part in own)
        points, shapes = [p for p in own if not p.shape], [p for p in own if p.shape]
        found = []
        if series.is_countable and len(own) > 1:
            distinct, counts = np.unique(values, return_counts=True)
            shares: dict[float | str, float] = {}
            for point in points:
                if isinstance(point.what, float | str):
                    shares[point.what] = shares.get(point.what, 0) + point.weight / total
            for what, share in shares.items():
                hits = int(counts[Part(what).holds(distinct, series.labels)].sum())
                found.append(
                    _share(what if isinstance(what, str) else number(what), hits, len(values), share)
                )
        if shapes and series.labels is None:
            found.append(_shape(values[~held(points, values)], shapes, series.is_countable))
        misfits += [(p_value, f"in bucket {name}, {seen}" if name else seen) for p_value, seen in found]
    return worst(misfits)


def _buckets(series: DrawSeries, parts: list[Part]) -> list[tuple[str | None, list[Part], Positions]]:
    """Each bucket's name, parts and draws. Those whose draws cannot be told apart come as one, unnamed."""
    sample, names = series.sample, list(dict.fromkeys(part.bucket for part in parts if part.bucket))
    own = {name: [part for part in parts if part.bucket == name] for name in names}
    recorded, values = series.buckets[sample], series.values[sample]
    if names and (recorded != UNKNOWN).all():
        known = {name: code for code, name in enumerate(series.bucket_names)}
        return [(name, own[name], sample[recorded == known.get(name, UNKNOWN)]) for name in names]
    buckets: list[tuple[str | None, list[Part], Positions]] = []
    rest = np.ones(len(sample), bool)
    on_a_point = held([part for part in parts if not part.shape], values, series.labels)
    for name in names:
        if not any(_overlap(mine, other) for mine in own[name] for other in parts if other.bucket != name):
            inside = held(own[name], values, series.labels) & (on_a_point != bool(own[name][0].shape))
            buckets.append((name, own[name], sample[inside]))
            rest &= ~inside
    others = [part for part in parts if part.bucket not in [name for name, _, _ in buckets]]
    return [*buckets, (None, others, sample[rest])] if others else buckets


def _overlap(first: Part, second: Part) -> bool:
    if first.shape and second.shape:
        return max(first.bounds[0], second.bounds[0]) < min(first.bounds[1], second.bounds[1])
    return first.what == second.what


def _share(what: str, hits: int, size: int, share: float) -> Misfit:
    seen = f"{what} has {hits:,} of {size:,} draws ({hits / max(size, 1):.1%}), not {share:.1%}"
    return statistics.binomial(hits, size, share), seen


def _shape(values: Floats, shapes: list[Part], countable: bool) -> Misfit:
    """Repeated values may be pre-drawn buckets, or rounded draws. It fits if it does in either reading."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return _FITS
    low, high = distinct[0], distinct[-1]
    if isinstance(jitter := shapes[0].what, Jitter):
        if not jitter.half_width:
            return _FITS
        # Between the two extremes, the others are uniform wherever the centre is.
        shares = (distinct - low) / (high - low)
        narrow = statistics.span((high - low) / (2 * jitter.half_width), len(distinct))
        tests = [narrow, statistics.uniformity(shares[1:-1])]
    else:
        shares, narrow = cdf(shapes, distinct), 1.0
        tests = [statistics.uniformity(shares)]
        if any(isinstance(shape.what, Normal) for shape in shapes):
            tests.append(2 * len(values) * min(shares[0], 1 - shares[-1]) if len(shapes) == 1 else 1.0)
    first, middle, last = map(number, np.quantile(values, [0.25, 0.5, 0.75]))
    seen = (
        f"{len(values):,} draws from {number(low)} to {number(high)} have quartiles {first}, {middle}, {last}"
    )
    if len(distinct) == len(values):
        return statistics.least(*tests), seen
    # Rounding moves a draw no further than the next value that was seen.
    below = np.cumsum(counts) / len(values)
    distance = max((below[:-1] - shares[1:]).max(), (shares[:-1] - below[:-1]).max())
    rounded = statistics.least(statistics.largest_distance(distance, len(values)), narrow)
    pile = _pile(distinct, counts) if countable else _FITS
    gaps = np.diff(distinct) / np.diff(distinct).min()
    if pile != _FITS and np.abs(gaps - gaps.round()).max() > 0.05:
        rounded = 0.0  # the values are on no grid
    return max(statistics.least(*tests, pile[0]), rounded), pile[1] if pile[0] < min(tests) else seen


def piled(values: Floats) -> Positions:
    """The draws on a value that is far commoner than the others; all of them if there is none."""
    distinct, counts = np.unique(values, return_counts=True)
    on_pile = values == distinct[counts.argmax()]
    return np.flatnonzero(on_pile | (_pile(distinct, counts) == _FITS))


def _pile(distinct: Floats, counts: Positions) -> Misfit:
    """One value far commoner than the others, as when draws are clipped or stop."""
    most, size = int(counts.max()), int(counts.sum())
    if most < 0.1 * size or most < 5 * np.median(counts):
        return _FITS
    seen = f"{most:,} of {size:,} draws are exactly {number(distinct[counts.argmax()])}"
    return len(counts) * statistics.binomial(most, size, 1 / len(counts)), seen
