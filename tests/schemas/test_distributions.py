import math

import pytest

from dr_audit.schemas import Bucket, Choice, Constant, Jitter, LogUniform, Mixture, Normal, Uniform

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
