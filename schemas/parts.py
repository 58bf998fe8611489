"""Any declared distribution as a weighted list of single values and continuous shapes."""

import math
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
        slack = ROUNDING * max(abs(low), abs(high))
        return (values >= low - slack) & (values <= high + slack)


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
            weights = distribution.weights or [1.0] * len(options)
            total = math.fsum(weights)
            shares_of: dict[Any, float] = dict.fromkeys(options, 0.0)
            for option, weight in zip(options, weights, strict=True):
                shares_of[option] += weight / total
            return [Part(option, share) for option, share in shares_of.items()]
        case Constant(value=value):
            return [Part(value)]
        case Uniform(low=low, high=high) | LogUniform(low=low, high=high) if high - low <= ROUNDING * abs(
            low
        ):
            return [Part(low)]
    return [Part(distribution)]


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


def share_within(parts: list[Part], others: list[Part]) -> float:
    """At most this share of the draws of `parts` could also have come from `others`."""
    points = {other.what for other in others}
    spans = [other.bounds for other in others if other.shape]
    share = 0.0
    for part in parts:
        if part.shape:
            inside = sum(float(np.diff(cdf([part], np.array(span)))[0]) for span in spans)
        else:
            inside = part.what in points or (
                isinstance(part.what, float) and any(low <= part.what <= high for low, high in spans)
            )
        share += part.weight * min(inside, 1.0)
    return min(share, 1.0)


def _cdf(shape: Shape | None, values: Floats) -> Floats:
    match shape:
        case Uniform(low=low, high=high):
            return np.asarray(np.clip((values - low) / (high - low), 0, 1))
        case LogUniform(low=low, high=high):
            return np.asarray(np.log(np.clip(values, low, high) / low) / math.log(high / low))
        case Normal(mean=mean, std=std):
            return np.asarray(_erfc((mean - values) / (std * math.sqrt(2))) / 2, float)
    # A jitter's centre is unknown, so no range can be ruled out.
    return np.asarray(values > values.min(), float)
