import math

import pytest

from dr_audit.schemas import Bucket, Choice, Constant, Jitter, LogUniform, Mixture, Normal, Uniform
from dr_audit.schemas.parts import can_give, in_bucket, parts_of, range_of

STILL = Bucket(name="still", weight=1, distribution=Constant(value=0))
FAST = Bucket(name="fast", weight=3, distribution=Uniform(low=2, high=5))
NOISY = Bucket(name="noisy", weight=1, distribution=Normal(mean=0, std=1))


@pytest.mark.parametrize(
    ("distribution", "bounds", "words"),
    [
        (LogUniform(low=0.1, high=10), (0.1, 10), "log-uniform 0.1 to 10"),
        (Choice(options=[3, 1]), (1, 3), "one of 3, 1"),
        (Choice(options=["a", "b"]), None, "one of a, b"),
        (Jitter(half_width=0), None, "no jitter"),
        (Mixture(buckets=[STILL, FAST]), (0, 5), "still 25% (constant 0), fast 75% (uniform 2 to 5)"),
        (Mixture(buckets=[STILL, NOISY]), None, "still 50% (constant 0), noisy 50% (normal, mean 0, std 1)"),
    ],
)
def test_bounds_and_words(distribution, bounds, words):
    assert (distribution.bounds(), str(distribution)) == (bounds, words)


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (Uniform, {"low": 2, "high": 1}),
        (Uniform, {"low": 0, "high": math.inf}),
        (LogUniform, {"low": 0, "high": 1}),
        (Normal, {"mean": 0, "std": 0}),
        (Choice, {"options": []}),
        (Choice, {"options": ["a"], "weights": [1, 2]}),
        (Mixture, {"buckets": [STILL, STILL]}),
    ],
)
def test_an_impossible_distribution_is_refused(model, fields):
    with pytest.raises(ValueError):
        model(**fields)


@pytest.mark.parametrize(
    ("parts", "inside", "outside"),
    [
        (parts_of(Uniform(low=0, high=1)), [-1e-8, 1 + 1e-7, None], [1.001, math.nan, "a"]),
        (parts_of(LogUniform(low=1e-6, high=1e3)), [0.9999999e-6, 1e3], [0.0, 1e-7]),
        (parts_of(Normal(mean=0, std=1)), [1e308], [math.inf, -math.inf]),
        (parts_of(Choice(options=["a", "b"])), ["a"], ["c", 0.0]),
        (parts_of(Choice(options=[0, 3])), [0.0, 3.0], [2.0]),
        (in_bucket(parts_of(Mixture(buckets=[STILL, FAST])), "fast"), [2.0], [0.0]),
        (range_of(Choice(options=[0, 3]), []), [2.0], [4.0]),
        (range_of(Jitter(half_width=1), [5.0, 6.0]), [4.0, 7.0], [3.9, 7.1]),
    ],
)
def test_what_a_distribution_can_give(parts, inside, outside):
    assert can_give(parts, inside + outside).tolist() == [True] * len(inside) + [False] * len(outside)
