"""Whatever the recorder accepts opens."""

import functools
import json

import pytest

from dr_audit.recorder import Choice, Group, Normal, Param, Recorder, Schedule, Stage, Uniform
from support import run

MOST = 2**63 - 1
HUGE = 1e300


def nested(depth):
    return functools.reduce(lambda inner, _: {"a": inner}, range(depth), 1)


def declared(distribution=None, **fields):
    return {"parameters": [Param("x", "physics", distribution, **fields)]}


# By name: what the recorder is given, what each attempt `n` starts with, and what it fails with.
CASES = {
    "seed": ({}, lambda n: {"seed": 2**64 - 1 - n}, {}),
    "attempt index": ({}, lambda n: {"attempt_index": MOST - n}, {}),
    "scattered indices": ({}, lambda n: {"attempt_index": n * 2**58}, {}),
    "environment": ({}, lambda n: {"env_index": MOST - n}, {}),
    "step and level": ({"top_level": MOST}, lambda n: {"step": MOST - n, "level": n % 2 * MOST}, {}),
    "stage": (
        declared(stages=[Stage(name="", start_step=MOST, distribution=Uniform(low=0, high=20))]),
        lambda n: {"step": n, "draws": {"x": n}},
        {},
    ),
    "group": ({}, lambda n: {"groups": Group(index=MOST - n, seed=2**64 - 1 - n)}, {}),
    "group names": ({}, lambda n: {"groups": {name: {"index": n} for name in ("A", "a", "", "a\0")}}, {}),
    "failure frame": ({}, lambda n: {}, {"frame": MOST}),
    "metrics": ({}, lambda n: {}, {"metrics": {"": HUGE, "a": float("nan"), "A": float("inf")}}),
    "names": ({}, lambda n: {"draws": dict.fromkeys(["", "\0", "X", "x", "a" * 10**5, "\udc80"], n)}, {}),
    "huge draws": (
        declared(Uniform(low=-HUGE, high=HUGE)),
        lambda n: {"draws": {"x": HUGE / 6 * (n - 6)}},
        {},
    ),
    "tiny draws": (declared(Normal(mean=0, std=5e-324)), lambda n: {"draws": {"x": 5e-324 * n}}, {}),
    "huge weights": (
        declared(Choice(options=[0, 1], weights=[HUGE, HUGE])),
        lambda n: {"draws": {"x": n % 2}},
        {},
    ),
    "names and numbers": (declared(), lambda n: {"draws": {"x": n if n % 2 else "a"}}, {}),
    "changing shape": (declared(), lambda n: {"draws": {"x": [n] * (n * 40 + 1)}}, {}),
    "deep draws": (declared(), lambda n: {"draws": {"x": nested(100)}}, {}),
    "deep settings": ({"settings": nested(200)}, lambda n: {}, {}),
    "long number": ({"settings": {"n": 10**4000}}, lambda n: {}, {}),
    "targets": ({"target_episodes": MOST, "max_attempts": MOST}, lambda n: {}, {}),
    "schedule": (
        {"schedule": Schedule(seed=2**64 - 1, appearance_seed=2**64 - 1, rebuild_every=MOST)},
        lambda n: {"groups": Group(index=n, seed=n)},
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_every_command_reads_the_run(tmp_path, case):
    details, start, failure = CASES[case]
    with Recorder(tmp_path, **details) as recorder:
        for n in range(12):
            attempt = recorder.attempt(**{"seed": n} | start(n))
            attempt.succeed() if n % 3 else attempt.fail("fell", **failure)
    for command in (["show"], ["show", "--attempt", attempt.index], ["triage"], ["diff", tmp_path]):
        assert run(command[0], tmp_path, *command[1:]).exit_code == 0
    assert json.loads(run("sql", tmp_path, "SELECT count(*) n FROM attempts", "--format", "json").stdout) == [
        {"n": 12}
    ]
    checked = run("check", tmp_path, "--format", "json")
    assert checked.exit_code < 2, [
        s for s in json.loads(checked.stdout)["skipped"] if "crashed" in s["reason"]
    ]
    assert "provenance-unreadable" not in [
        finding["rule"] for finding in json.loads(checked.stdout)["findings"]
    ]
