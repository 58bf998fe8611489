"""Carrying out a plan."""

import json
from itertools import islice

import gymnasium
import numpy as np
import pytest

from dr_audit.recorder import Group, Param, Plan, PlanError, Recorder, Uniform
from dr_audit.recorder.gym import RecordAttempts
from support.audits import alarms
from support.recording import stored, stored_runs

UNIT = Uniform(low=0, high=1)
MASS = [Param("mass", "physics", UNIT)]


def write_plan(path, *regions):
    """Each region is its episodes, and the range of each parameter that it narrows."""
    listed = [
        {"condition": "true", "episodes": episodes, "attempts": episodes, "cause": "thin", "reason": ""}
        | {"stage": f"{path.stem}-{place}", "seeds": {"start": 100 * place, "stop": 100 * place + 30}}
        | {"appearance_seeds": {"start": 1000 * place, "stop": 1000 * place + 2}}
        | {"distributions": {n: {"kind": "uniform", "low": a, "high": b} for n, (a, b) in narrowed.items()}}
        for place, (episodes, narrowed) in enumerate(regions, 1)
    ]
    path.write_text(
        json.dumps({"dataset": "d", "basis": "coverage", "episodes": 0, "attempts": 0, "regions": listed})
    )
    return path


@pytest.fixture
def path(tmp_path):
    return write_plan(tmp_path / "plan.json", (10, {"mass": (2, 3)}), (10, {}))


def collect(root, path, stop_after=None, fails=lambda case: case.seed % 3 == 0):
    with Recorder(root, MASS) as recorder:
        for case in islice((plan := Plan(path)).cases(recorder), stop_after):
            draws = case.steer({"mass": np.random.default_rng(case.seed).random()})
            attempt = recorder.attempt(case.seed, draws, groups=Group(seed=case.appearance_seed))
            attempt.fail() if fails(case) else attempt.succeed()
    assert not recorder.problems
    return plan


def summary(root):
    runs = stored_runs(root)
    attempts = [(a.seed, a.stage, a.outcome, a.groups) for run in runs for a in run.attempts]
    return attempts, [draw.value for run in runs for draw in run.draws]


def test_an_interrupted_plan_goes_on_as_if_it_had_not_been(tmp_path, path):
    assert collect(tmp_path / "whole", path).episodes_made == 20
    for stop_after in (4, 14, None, None):
        collect(tmp_path / "parts", path, stop_after)
    whole = summary(tmp_path / "whole")
    assert summary(tmp_path / "parts") == whole
    looks = [groups[0].seed for _, _, outcome, groups in whole[0] if outcome == "success"]
    assert looks == [1000] * 5 + [1001] * 5 + [2000] * 5 + [2001] * 5
    assert alarms(tmp_path / "parts") == []


def test_a_region_is_given_up_when_its_seeds_run_out(tmp_path, path, caplog):
    plan = collect(tmp_path / "d", path, fails=lambda case: bool(case.draws))
    assert (plan.short, plan.episodes_made) == (plan.regions[:1], 10)
    assert "30 attempts made 0 of 10 episodes" in caplog.text


def test_a_plan_whose_seeds_were_used_since_is_refused(tmp_path, path):
    collect(tmp_path / "d", path, 2)
    with pytest.raises(PlanError, match="make a new plan"):
        collect(tmp_path / "d", write_plan(tmp_path / "other.json", (3, {})))


def test_draws_are_steered_inside_vectors_and_dicts(tmp_path):
    narrowed = dict.fromkeys(["pos.y", "sizes.1", "masses.lid", "tint"], (2, 3))
    parameters = [
        Param("pos", "task", UNIT, elements="xyz"),
        *(Param(name, "physics", UNIT) for name in ("sizes", "masses")),
        Param("tint", "appearance", UNIT, when="build"),
    ]
    own = {"pos": np.zeros(3), "sizes": [0.5, 0.5], "masses": {"cup": 0.5, "lid": 0.5}, "tint": 0.5}
    tints = []
    with Recorder(tmp_path / "d", parameters) as recorder:
        for case in Plan(write_plan(tmp_path / "p.json", (4, narrowed))).cases(recorder):
            draws, theirs = case.steer(own), case.draws
            assert draws.keys() == own.keys() and draws["pos"].tolist() == [0, theirs["pos.y"], 0]
            assert (draws["sizes"], draws["masses"]["lid"]) == (
                [0.5, theirs["sizes.1"]],
                theirs["masses.lid"],
            )
            recorder.attempt(case.seed, draws).succeed()
            tints.append(draws["tint"])
    assert tints[0] == tints[1] != tints[2] == tints[3] and not own["pos"].any()
    assert not recorder.problems
    assert {
        name for name, each in stored(tmp_path / "d").parameters.items() if each.stages
    } == narrowed.keys()


def test_the_gymnasium_wrapper_follows_a_plan(tmp_path):
    with Recorder(tmp_path / "d", MASS) as recorder:
        env = RecordAttempts(gymnasium.make("CartPole-v1"), recorder, draws=["mass"], success=lambda *_: True)
        for case in Plan(write_plan(tmp_path / "p.json", (2, {"mass": (2, 3)}))).cases(recorder):
            env.reset(seed=case.seed, options=case.draws)
            while not any(env.step(0)[2:4]):
                pass
    assert [(a.seed, a.stage) for a in stored(tmp_path / "d").attempts] == [(100, "p-1"), (101, "p-1")]
    assert not recorder.problems


def test_a_parameter_that_is_not_declared_is_refused(tmp_path, path):
    with Recorder(tmp_path / "d") as recorder, pytest.raises(PlanError, match="needs a Param"):
        next(Plan(path).cases(recorder))


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: text.replace('"low": 2', '"low": 4'),
        lambda text: text.replace("plan-2", "plan-1"),
        lambda text: text.replace('"stop": 130', '"stop": 3'),
    ],
)
def test_a_damaged_plan_is_refused_by_name(path, damage):
    path.write_text(damage(path.read_text()))
    with pytest.raises(PlanError, match=r"cannot read the plan .*plan\.json"):
        Plan(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_that_was_saved_on_windows_is_read(path, encoding):
    expected = Plan(path).file
    path.write_text(path.read_text(), encoding)
    assert Plan(path).file == expected
