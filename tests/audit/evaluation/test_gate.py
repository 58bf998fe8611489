"""Leaks, the baseline, and each format of the verdict."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from dr_audit import audit
from support import SAMPLES, run
from support.rollouts import recorded, table, world

HOSTILE = "<b>new\x1b[31m"


def found(report):
    return [(finding.rule, finding.severity) for finding in report.findings]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return audit.open(recorded(tmp_path_factory.mktemp("data"), world(0, 60), 0))


@pytest.mark.parametrize(
    ("draws", "first_seed", "expected"),
    [
        (0, 0, [("rollout-seed-leak", "error")]),
        (1, 0, [("rollout-seed-leak", "warning")]),
        (0, 500, [("rollout-scene-leak", "error")]),
        (1, 500, []),
    ],
)
def test_rollouts_that_repeat_a_training_seed_or_scene(draws, first_seed, expected, data, tmp_path):
    report = data.eval(recorded(tmp_path, world(draws, 60), 0.5, first_seed))
    assert found(report) == expected and report.exit_status == (draws == 0)
    assert bool(expected) or {"rollout-seed-leak", "rollout-scene-leak"} <= set(report.passed)


def test_coarse_draws_repeat_by_chance_and_are_no_leak(tmp_path):
    made = [world(seed, 300) for seed in (0, 1)]
    for each in made:
        each.draws = {name: values.round(1) for name, values in each.draws.items()}
    report = audit.eval(
        recorded(tmp_path / "p", made[0], 0.5, 900), trained_on=recorded(tmp_path / "d", made[1], 0)
    )
    assert found(report) == [] and [each.rule for each in report.skipped] == ["rollout-scene-leak"]


def test_only_the_training_side_can_leak(tmp_path):
    demo = audit.open(SAMPLES / "demo", config=False)
    held = demo.sql(
        "SELECT episode_index, seed, appearance_seed FROM episodes WHERE appearance = 5"
    ).to_pydict()
    episodes = held.pop("episode_index")
    log = table(tmp_path / "p.csv", success=[True] * len(episodes), **held)
    assert found(demo.eval(log, eval=episodes)) == []
    assert found(demo.eval(log, claim="in-distribution")) == [("rollout-seed-leak", "error")]
    leaks = demo.eval(log).findings
    assert [each.rule for each in leaks] == ["rollout-seed-leak", "rollout-group-leak"] and leaks[
        0
    ].episodes == episodes


def test_a_claim_that_the_rollouts_cannot_show_does_not_pass(tmp_path):
    log = table(tmp_path / "p.csv", success=[True, False])
    assert audit.eval(log, trained_on=SAMPLES / "demo").exit_status == 0
    assert audit.eval(log, trained_on=SAMPLES / "demo", claim="held-out").exit_status == 2


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder, draws = tmp_path_factory.mktemp("logs"), world(5, 120).draws
    old = table(folder / "old.csv", seed=range(900, 1020), success=np.ones(120, bool), **draws)
    return (
        old,
        f"{HOSTILE}={table(folder / 'new.csv', seed=range(900, 1020), success=draws['x'] < 0.6, **draws)}",
    )


@pytest.mark.parametrize("name", ["text", "json", "junit", "github", "markdown", "html"])
def test_a_worse_policy_fails_the_gate_in_every_format(name, logs, data):
    result = run("eval", *logs, "--baseline", "old", "--trained-on", data.root, "--format", name)
    assert result.exit_code == 1 and "\x1b" not in result.stdout
    assert all(
        text in result.stdout for text in ("worse-than-baseline", "old is better", "x is above", "covered")
    )
    if name == "junit":
        assert ElementTree.fromstring(result.stdout).get("failures") == "1"
    if name == "json":
        report = audit.EvalReport.model_validate_json(result.stdout)
        assert (
            "old is better" in audit.render(report, "html") and json.loads(result.stdout)["verdict"] == "fail"
        )
    if name == "html":
        assert (
            "<b>new" not in result.stdout
            and result.stdout.count("<svg") == 2
            and "training episodes" in result.stdout
        )


def test_a_better_policy_passes_and_an_unknown_baseline_is_refused(logs):
    assert audit.eval(logs, baseline=HOSTILE).exit_status == audit.eval(logs).exit_status == 0
    with pytest.raises(audit.AuditError, match="none of the policies"):
        audit.eval(logs, baseline="older")
    with pytest.raises(audit.AuditError, match="--trained-on"):
        audit.eval(logs, eval="0:3")
