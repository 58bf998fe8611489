"""Weak regions, and what the training data held there."""

import numpy as np
import pytest

from dr_audit import audit
from support.rollouts import recorded, world


@pytest.fixture(scope="module")
def weak_above(tmp_path_factory):
    made = world(1, 400)
    return recorded(
        tmp_path_factory.mktemp("weak") / "policy", made, np.where(made.draws["x"] > 0.7, 0.9, 0.05), 5000
    )


def thinned(made, keep):
    kept = (made.draws["x"] < 0.7) | (made.rng.random(made.size) < keep)
    made.draws, made.size = {name: values[kept] for name, values in made.draws.items()}, int(kept.sum())
    return made


TRAINING = {
    "never_attempted": lambda root: recorded(root, world(2, 300, x=(0, 0.72)), 0.1),
    "expert_failed": lambda root: recorded(
        root, made := world(2, 300), np.where(made.draws["x"] > 0.72, 0.97, 0.1)
    ),
    "thin": lambda root: recorded(root, thinned(world(2, 300), 0.1), 0.1),
    "covered": lambda root: recorded(root, world(2, 300), 0.6),
}


@pytest.mark.parametrize("cause", TRAINING)
def test_a_weak_region_has_the_cause_that_was_planted(cause, weak_above, tmp_path):
    data = audit.open(TRAINING[cause](tmp_path / "data"))
    (region,) = data.eval(weak_above).weak_regions
    assert (region.policy, region.cause) == ("policy", cause)
    assert (
        region.limits[0].low == pytest.approx(0.7, abs=0.02)
        and region.rate < 0.2 < 0.9 < region.rate_elsewhere
    )
    kept = data.sql(f"FROM attempts WHERE outcome = 'success' AND {region.condition}")
    assert region.training_episodes == len(kept)


def test_the_two_ends_of_a_range_have_their_own_causes(tmp_path):
    made = world(3, 500)
    rollouts = recorded(tmp_path / "p", made, np.where(abs(made.draws["x"] - 0.5) > 0.3, 0.9, 0.05), 5000)
    report = audit.eval(rollouts, trained_on=recorded(tmp_path / "data", world(2, 300, x=(0, 0.8)), 0.1))
    assert [region.cause for region in report.weak_regions] == ["covered", "never_attempted"]


def test_categories_are_parted_by_cause(tmp_path):
    made, data = world(3, 400), world(4, 300)
    made.draws["object"] = made.rng.choice(["cup", "plum", "bowl", "lemon"], made.size)
    data.draws["object"] = data.rng.choice(["cup", "bowl", "lemon"], data.size)
    fails = np.where(np.isin(made.draws["object"], ["cup", "plum"]), 0.9, 0.05)
    report = audit.eval(
        recorded(tmp_path / "p", made, fails, 5000), trained_on=recorded(tmp_path / "d", data, 0)
    )
    causes = {region.summary: region.cause for region in report.weak_regions}
    assert causes == {"object is cup": "covered", "object is plum": "never_attempted"}


def test_a_parameter_that_training_did_not_record_has_no_cause(weak_above, tmp_path):
    del (data := world(2, 50)).draws["x"]
    (region,) = audit.eval(weak_above, trained_on=recorded(tmp_path / "d", data, 0)).weak_regions
    assert region.cause is None and "does not record x" in region.explanation


def test_harness_errors_make_no_region_weak_and_are_not_in_the_rate(tmp_path):
    made = world(5, 300)
    outcomes = np.where(
        made.draws["y"] > 0.7, "crashed", np.where(made.draws["x"] < 0.3, "failure", "success")
    )
    report = audit.eval(recorded(tmp_path / "p", made, 0, outcome=outcomes))
    (policy,), (region,) = report.policies, report.weak_regions
    assert policy.errors == (outcomes == "crashed").sum() and policy.rollouts == 300
    assert policy.rate == policy.successes / (300 - policy.errors)
    assert (region.limits[0].parameter, region.rate, region.rate_elsewhere) == ("x", 0, 1)
    assert policy.drivers[0].failures_outside.count == 0
