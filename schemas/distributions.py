"""What a parameter was meant to be drawn from."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, SerializerFunctionWrapHandler, model_serializer, model_validator

from dr_audit.schemas.base import Model

Bounds = tuple[float, float]
Positive = Annotated[FiniteFloat, Field(gt=0)]


class _Interval(Model):
    low: FiniteFloat
    """The least value."""
    high: FiniteFloat
    """The greatest value."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        return self

    def bounds(self) -> Bounds | None:
        return self.low, self.high


class Uniform(_Interval):
    """Every value from `low` to `high` is equally likely."""

    kind: Literal["uniform"] = "uniform"
    """Tells it from other distributions."""

    def __str__(self) -> str:
        return f"uniform {self.low:g} to {self.high:g}"


class LogUniform(_Interval):
    """The logarithm is uniform between those of `low` and `high`."""

    kind: Literal["log_uniform"] = "log_uniform"
    """Tells it from other distributions."""
    low: Positive
    """The least value, which must be above 0."""

    def __str__(self) -> str:
        return f"log-uniform {self.low:g} to {self.high:g}"


class Normal(Model):
    """A Gaussian with `mean` and `std`, unbounded."""

    kind: Literal["normal"] = "normal"
    mean: FiniteFloat
    std: Positive

    def bounds(self) -> Bounds | None:
        return None

    def __str__(self) -> str:
        return f"normal, mean {self.mean:g}, std {self.std:g}"


class Choice(Model):
    """One of `options` (all numbers or all names), equally likely unless `weights` are given.

    `boolean` is written only if it is true: 1 and 0 then stand for true and false.
    """

    kind: Literal["choice"] = "choice"
    """Tells it from other distributions."""
    options: Annotated[list[FiniteFloat] | list[str], Field(min_length=1)]
    """The values that can be drawn."""
    weights: list[Positive] | None = None
    """How likely each option is, relative to the others."""
    boolean: bool = False
    """Set if the options were given as True and False. They and their draws are stored as 1 and 0."""

    @model_validator(mode="before")
    @classmethod
    def _note_booleans(cls, fields: Any) -> Any:
        options = fields.get("options") if isinstance(fields, dict) else None
        given = list(options) if isinstance(options, list | tuple) else []
        return fields | {"boolean": True} if given and all(isinstance(o, bool) for o in given) else fields

    @model_serializer(mode="wrap")
    def _boolean_only_if_set(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # With a return type, pydantic would put that in the JSON Schema in place of the fields.
        return {name: value for name, value in dump(self).items() if name != "boolean" or value}

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if self.weights is not None and len(self.weights) != len(self.options):
            raise ValueError(f"{len(self.options)} options but {len(self.weights)} weights")
        return self

    def bounds(self) -> Bounds | None:
        numbers = [option for option in self.options if isinstance(option, float)]
        return (min(numbers), max(numbers)) if numbers else None

    def __str__(self) -> str:
        return "one of " + ", ".join(
            truth(option) if self.boolean else _short(option) for option in self.options
        )


class Constant(Model):
    """Always `value`."""

    kind: Literal["constant"] = "constant"
    value: FiniteFloat | str

    def bounds(self) -> Bounds | None:
        return None if isinstance(self.value, str) else (self.value, self.value)

    def __str__(self) -> str:
        return f"constant {_short(self.value)}"


class Jitter(Model):
    """Uniform within `half_width` of a centre that was not recorded."""

    kind: Literal["jitter"] = "jitter"
    half_width: Annotated[FiniteFloat, Field(ge=0)]

    def bounds(self) -> Bounds | None:
        return None

    def __str__(self) -> str:
        return f"within {self.half_width:g} of an unrecorded centre" if self.half_width else "no jitter"


class Bucket(Model):
    """A named case of a mixture, drawn in proportion to `weight`."""

    name: str
    weight: Positive
    distribution: Annotated[Uniform | LogUniform | Normal | Choice | Constant, Field(discriminator="kind")]


class Mixture(Model):
    """First one of `buckets`, then a value from that bucket's distribution."""

    kind: Literal["mixture"] = "mixture"
    buckets: Annotated[list[Bucket], Field(min_length=1)]

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len({bucket.name for bucket in self.buckets}) < len(self.buckets):
            raise ValueError("two buckets have the same name")
        return self

    def shares(self) -> dict[str, float]:
        shares = normalized([bucket.weight for bucket in self.buckets])
        return {bucket.name: share for bucket, share in zip(self.buckets, shares, strict=True)}

    def bounds(self) -> Bounds | None:
        return enclosing([bucket.distribution.bounds() for bucket in self.buckets])

    def __str__(self) -> str:
        shares = self.shares()
        return ", ".join(
            f"{each.name} {shares[each.name]:.0%} ({each.distribution})" for each in self.buckets
        )


Distribution = Annotated[
    Uniform | LogUniform | Normal | Choice | Constant | Jitter | Mixture, Field(discriminator="kind")
]


def is_continuous(distribution: Distribution) -> bool:
    """Whether no value should come twice by chance."""
    match distribution:
        case Uniform(low=low, high=high) | LogUniform(low=low, high=high):
            return low < high
        case Jitter(half_width=half_width):
            return half_width > 0
        case Mixture(buckets=buckets):
            return all(is_continuous(bucket.distribution) for bucket in buckets)
    return isinstance(distribution, Normal)


def normalized(weights: list[float]) -> list[float]:
    """Shares that add up to 1. However large or unequal the weights, no sum overflows and no share is 0."""
    exponent = math.frexp(max(weights))[1]
    scaled = [max(math.ldexp(weight, -exponent), 1e-100) for weight in weights]
    total = math.fsum(scaled)
    return [weight / total for weight in scaled]


def enclosing(parts: list[Bounds | None]) -> Bounds | None:
    """The smallest range around all parts; None if any part is unbounded."""
    known = [part for part in parts if part is not None]
    if not known or len(known) < len(parts):
        return None
    return min(low for low, _ in known), max(high for _, high in known)


def truth(value: float | str) -> str:
    """A draw of a boolean choice, in words."""
    return str(value == 1).lower() if value in (0, 1) else _short(value)


def _short(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
