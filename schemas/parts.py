"""What a distribution can give, and how likely that is.

Any declared distribution is a weighted list of parts, each a single value or a continuous shape.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.schemas.distributions import (
    Choice,
    Constant,
    Distribution,
    Jitter,
    LogUniform,
    Mixture,
    Normal,
    Uniform,
    normalized,
)

Floats = NDArray[Any]
Mask = NDArray[np.bool_]
Shape = Uniform | LogUniform | Normal | Jitter

# A draw made in float32 may pass a bound written in float64 by a rounding error.
ROUNDING = 1e-6

_erfc = np.frompyfunc(math.erfc, 1, 1)


@dataclass(frozen=True)
class Part:
    what: float | str | Shape
    weight: float = 1.0
    """Its share of all draws."""
    bucket: str | None = None

    @property
    def shape(self) -> Shape | None:
        return None if isinstance(self.what, float | str) else self.what

    @property
    def bounds(self) -> tuple[float, float]:
        if isinstance(self.what, float):
            return self.what, self.what
        return (self.shape and self.shape.bounds()) or (-math.inf, math.inf)

    def holds(self, values: Floats, labels: list[str] | None) -> Mask:
        """Which values it can give. With `labels`, they are positions in that list."""
        if labels is not None and isinstance(self.what, str) and self.what in labels:
            return np.asarray(values == labels.index(self.what))
        if labels is not None or isinstance(self.what, str):
            return np.zeros(len(values), bool)
        low, high = self.bounds
        above = ROUNDING * max(abs(low), abs(high))
        below = ROUNDING * low if isinstance(self.what, LogUniform) else above
        # The strict comparisons leave out infinity, even where there are no bounds.
        return (values > math.nextafter(low - below, -math.inf)) & (
            values < math.nextafter(high + above, math.inf)
        )


def parts_of(distribution: Distribution) -> list[Part]:
    match distribution:
        case Mixture():
            shares = distribution.shares()
            return [
                Part(part.what, part.weight * shares[bucket.name], bucket.name)
                for bucket in distribution.buckets
                for part in parts_of(bucket.distribution)
            ]
        case Choice(options=options):
            weights = normalized(distribution.weights or [1.0] * len(options))
            shares_of: dict[Any, float] = dict.fromkeys(options, 0.0)
            for option, weight in zip(options, weights, strict=True):
                shares_of[option] += weight
            return [Part(option, share) for option, share in shares_of.items()]
        case Constant(value=value):
            return [Part(value)]
        case Uniform(low=low, high=high) | LogUniform(low=low, high=high) if high - low <= ROUNDING * abs(
            low
        ):
            return [Part(low)]
    return [Part(distribution)]


def in_bucket(parts: list[Part], bucket: str | None) -> list[Part]:
    """Those that a draw may come from if it names this bucket, or names none."""
    return [part for part in parts if bucket is None or part.bucket in (None, bucket)]


def around(values: Sequence[float | str]) -> list[Part]:
    """The names among these values, and the range from their least number to their greatest."""
    numbers = [value for value in values if not isinstance(value, str)]
    span = [Part(Uniform(low=min(numbers), high=max(numbers)))] if numbers else []
    return span + [Part(name) for name in {value for value in values if isinstance(value, str)}]


def range_of(distribution: Distribution, drawn: Sequence[float | str]) -> list[Part]:
    """The range that it declares, with what lies between a choice's numbers. `drawn` places a jitter."""
    match distribution:
        case Mixture(buckets=buckets):
            return [part for bucket in buckets for part in range_of(bucket.distribution, drawn)]
        case Choice(options=options):
            return around(options)
        case Jitter(half_width=half_width) if numbers := [v for v in drawn if not isinstance(v, str)]:
            # The centre was not recorded, but it lies within a half-width of every draw.
            ends = np.nan_to_num([max(numbers) - 2 * half_width, min(numbers) + 2 * half_width]).tolist()
            return around([min(*numbers, ends[0]), max(*numbers, ends[1])])
    return parts_of(distribution)


def can_give(parts: list[Part], drawn: Sequence[float | str | None]) -> Mask:
    """As `held`, for numbers and names in a list. None is no draw, so it passes."""
    if set(map(type, drawn)) <= {float}:
        return held(parts, np.array(drawn))
    passing = {None, *(part.what for part in parts if isinstance(part.what, str))}
    numbers = np.array([value if isinstance(value, float) else np.nan for value in drawn])
    return np.asarray(held(parts, numbers) | [value in passing for value in drawn])


def held(parts: list[Part], values: Floats, labels: list[str] | None = None) -> Mask:
    """Which values any of the parts can give."""
    if len(parts) > 8 and len(distinct := np.unique(values)) < len(values):
        return np.isin(values, distinct[held(parts, distinct, labels)])
    inside = np.zeros(len(values), bool)
    for part in parts:
        inside |= part.holds(values, labels)
    return inside


def cdf(parts: list[Part], values: Floats) -> Floats:
    """The share of draws at or below each value, were they all from these continuous parts."""
    total = math.fsum(part.weight for part in parts)
    return np.asarray(sum(part.weight / total * _cdf(part.shape, values) for part in parts))


def share_between(parts: list[Part], low: float, high: float, *, closed: bool = True) -> float:
    """The share of draws from `low` to `high`. Unless `closed`, those of exactly `high` do not count."""
    share = 0.0
    for part in parts:
        if part.shape:
            share += part.weight * float(np.diff(_cdf(part.shape, np.array([low, high])))[0])
        elif isinstance(part.what, float):
            share += part.weight * (low <= part.what < high or (closed and part.what == high))
    return share


def share_within(parts: list[Part], others: list[Part]) -> float:
    """At most this share of the draws of `parts` could also have come from `others`."""
    points = {other.what for other in others}
    spans = [other.bounds for other in others if other.shape]
    shares = (
        part.weight
        if not part.shape and part.what in points
        else min(sum(share_between([part], *span) for span in spans), part.weight)
        for part in parts
    )
    return min(sum(shares), 1.0)


def position(values: Floats, low: float, high: float) -> Floats:
    """0 at `low` and 1 at `high`, even in a range that is wider than the largest number."""
    scale = 0.5 if max(-low, high) > 1 else 1
    return np.asarray((values * scale - low * scale) / (high * scale - low * scale))


def _cdf(shape: Shape | None, values: Floats) -> Floats:
    match shape:
        case Uniform(low=low, high=high):
            return position(values.clip(low, high), low, high)
        case LogUniform(low=low, high=high):
            return position(np.log(values.clip(low, high)), *np.log([low, high]))
        case Normal(mean=mean, std=std):
            return np.asarray(_erfc((mean / 2 - values / 2) / std * math.sqrt(2)) / 2, float)
    # A jitter's centre is unknown, so no range can be ruled out.
    return np.asarray(values > values.min(), float)
