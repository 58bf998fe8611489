import enum
import subprocess
import sys

import numpy as np
import pytest

from dr_audit.recorder import Bucket, Choice, Group, Mixture, Normal, Param, Recorder, Stage, Uniform
from support.recording import stored, stored_runs

UNIT = Uniform(low=0, high=1)
FRICTION = Param("friction", "physics", UNIT)


def values(root):
    return {draw.parameter: draw.value if draw.label is None else draw.label for draw in stored(root).draws}


def test_an_attempt_is_on_disk_before_it_runs_and_its_outcome_when_given(tmp_path):
    with Recorder(tmp_path, [FRICTION]) as recorder:
        attempt = recorder.attempt(2**64 - 1, {"friction": 0.5}, task="lift", stage="a", step=9, level=2)
        live = stored(tmp_path)
        assert (live.run.status, live.draws[0].value) == ("recording", 0.5)
        assert live.attempts == [attempt.record]
        assert (attempt.record.outcome, attempt.record.seed, attempt.record.level) == (
            "running",
            2**64 - 1,
            2,
        )
        attempt.fail(
            "slipped", phase="lift", frame=np.int64(4), metrics={"height": np.float32(0.5), "at": [1, 2]}
        )
        (failed,) = stored(tmp_path).attempts
    assert (failed.failure_reason, failed.failure_phase, failed.failure_frame) == ("slipped", "lift", 4)
    assert failed.metrics == {"height": 0.5, "at.0": 1, "at.1": 2}
    assert stored(tmp_path).run.status == "complete"
    left = sorted(path.name for path in tmp_path.rglob("*") if path.is_file())
    assert left == ["attempts.parquet", "draws.parquet", "parameters.parquet", "run.parquet"]


def test_vectors_dicts_and_categories_become_scalars(tmp_path):
    parameters = [
        Param("pos", "sensor", [UNIT, Normal(mean=5, std=1)], elements="xy", nominal=np.array([0.5, 5])),
        Param("gain", "actuation", UNIT),
        Param("mass", "physics", UNIT, unit="kg"),
        Param("object", "task", Choice(options=["CUP", "LID"])),
    ]
    draws = {
        "pos": np.array([[0.25, 6]], np.float32),
        "gain": (1, True),
        "mass": {"cup": np.array([0.5]), "lid": {"top": 0.75}},
        "object": enum.Enum("Object", "CUP").CUP,
    }
    with Recorder(tmp_path, parameters) as recorder:
        recorder.attempt(0, draws).succeed()
        live = stored(tmp_path).parameters
    expected = {"pos.x": 0.25, "pos.y": 6, "gain.0": 1, "gain.1": 1, "mass.cup": 0.5, "mass.lid.top": 0.75}
    assert values(tmp_path) == expected | {"object": "CUP"}
    assert live == stored(tmp_path).parameters
    assert live.keys() == values(tmp_path).keys()
    assert (live["mass.cup"].unit, live["pos.y"].nominal, live["pos.y"].distribution.kind) == (
        "kg",
        5,
        "normal",
    )
    assert recorder.problems == []


def test_a_build_repeats_in_its_attempts_until_the_next(tmp_path):
    with Recorder(tmp_path, [Param("hue", "appearance", UNIT, when="build")]) as recorder:
        for index, hue in enumerate([0.25, 0.75]):
            recorder.build({"hue": hue}, read_back={"hue": 0.5}, group=Group(index=index, seed=10 + index))
            for _ in range(2):
                recorder.attempt(groups={"room": {"label": "kitchen"}}).succeed()
    run = stored(tmp_path)
    assert [(d.value, d.read_back) for d in run.draws] == [(0.25, 0.5)] * 2 + [(0.75, 0.5)] * 2
    assert run.attempts[3].groups == [Group(index=1, seed=11), Group(name="room", label="kitchen")]


def test_draws_during_an_attempt_carry_their_frame_and_read_back_joins_the_latest(tmp_path):
    with Recorder(tmp_path, [FRICTION, Param("push", "disturbance", when="event")]) as recorder:
        attempt = recorder.attempt(0, {"friction": 0.5})
        for step in range(3):
            attempt.draw({"push": step})
            recorder.add_frame({"action": step})
        attempt.read_back({"friction": 0.4, "push": 1.9})
        assert recorder.problems == []
        draws = [(d.parameter, d.frame, d.value, d.read_back) for d in stored(tmp_path).draws]
        attempt.draw({"push": 5}, frame=2)
    assert draws == [
        ("friction", None, 0.5, 0.4),
        ("push", 0, 0, None),
        ("push", 1, 1, None),
        ("push", 2, 2, 1.9),
    ]
    assert "drawn twice" in recorder.problems[0]


def test_a_failure_defaults_to_the_last_frame_and_takes_its_frames_phase(tmp_path):
    with Recorder(tmp_path) as recorder:
        for frame in (None, 1):
            attempt = recorder.attempt()
            for step in range(5):
                attempt.phase("reach" if step < 3 else "lift")
                recorder.add_frame({"action": step})
            attempt.fail("dropped", frame=frame)
    attempts = stored(tmp_path).attempts
    assert [(a.failure_frame, a.failure_phase) for a in attempts] == [(4, "lift"), (1, "reach")]
    assert [(phase.name, phase.start_frame) for phase in attempts[0].phases] == [("reach", 0), ("lift", 3)]


STAGED = Param(
    "x", "task", UNIT, stages=[Stage(name="hard", start_step=9, distribution=Uniform(low=2, high=3))]
)
BUCKETS = [
    Bucket(name="slow", weight=1, distribution=UNIT),
    Bucket(name="fast", weight=1, distribution=Uniform(low=5, high=6)),
]
MIXED = Param("x", "task", Mixture(buckets=BUCKETS))


@pytest.mark.parametrize(
    ("parameter", "inside", "outside", "details"),
    [
        (Param("x", "task", Uniform(low=0, high=0.3)), np.float32(0.3), 0.301, {}),
        (Param("x", "task", UNIT), 1, "one", {}),
        (Param("x", "task", Normal(mean=0, std=1)), 9, np.inf, {}),
        (Param("x", "task", Choice(options=[0.1, 0.3])), np.float32(0.1), 0.2, {}),
        (Param("x", "task", Choice(options=["a", "b"])), "b", "c", {}),
        (STAGED, 2.5, 0.5, {"stage": "hard"}),
        (STAGED, 0.5, 2.5, {"stage": "easy"}),
        (STAGED, 2.5, 1.5, {}),
        (MIXED, 5.5, 3, {}),
        (MIXED, 0.5, 5.5, {"buckets": {"x": "slow"}}),
    ],
)
def test_a_draw_outside_its_range_is_recorded_and_reported(
    tmp_path, caplog, parameter, inside, outside, details
):
    with Recorder(tmp_path, [parameter]) as recorder:
        recorder.attempt(0, {"x": inside}, **details).succeed()
        assert recorder.problems == []
        recorder.attempt(1, {"x": outside}, **details).succeed()
    assert values(tmp_path) == {"x": outside}
    assert "attempt 1 drew x" in caplog.text


@pytest.mark.parametrize(
    "mistake",
    [
        {"seed": -1},
        {"seed": 2**64},
        {"seed": "abc"},
        {"level": 1.5},
        {"groups": "kitchen"},
        {"groups": {"appearance": 3}},
        {"buckets": ["slow"]},
        {"read_back": {"friction": "high"}},
        {"read_back": {"friction": object()}},
        {"read_back": {"ragged": [[1, 2], [3]]}},
        {"read_back": 0.5},
        {"attempt_index": 0},
        {"seed_scope": "world"},
    ],
    ids=lambda mistake: str(mistake).partition(" at 0x")[0],
)
def test_a_mistake_is_reported_and_costs_nothing_else(tmp_path, mistake):
    with Recorder(tmp_path, [FRICTION]) as recorder:
        recorder.attempt().succeed()
        recorder.attempt(draws={"friction": 0.5}, task="lift \ud800", **mistake).succeed(metrics={"ok": 1})
    assert len(recorder.problems) == 1
    _, attempt = stored(tmp_path).attempts
    assert (attempt.outcome, attempt.task, attempt.metrics) == ("success", "lift ?", {"ok": 1})
    assert values(tmp_path) == {"friction": 0.5}


def test_an_undeclared_draw_is_kept_and_reported_once(tmp_path, caplog):
    with Recorder(tmp_path) as recorder:
        for seed in range(3):
            recorder.attempt(seed, {"wind": 2}).succeed()
        assert len(caplog.records) == 1
    assert values(tmp_path) == {"wind": 2}
    assert recorder.problems == ["wind is recorded, but was not declared (and 2 more like it)"]


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: [Param("x", "colour")], "parameter x: category"),
        (lambda: [Param("x", "task", (0, 1))], "parameter x: distribution"),
        (lambda: [Param("x", "task", Uniform(low=2, high=1))], "above high"),
        (lambda: [Param("x", "task", [UNIT, UNIT], elements="xyz")], "one for each element"),
        (lambda: [Param("x", "task", stages=[Stage(name="a", distribution=UNIT)] * 2)], "same name"),
        (lambda: [FRICTION, FRICTION], "declared twice"),
        (lambda: {"friction": UNIT}, "list of Param"),
    ],
)
def test_a_bad_declaration_fails_before_anything_is_written(tmp_path, declare, message):
    with pytest.raises(ValueError, match=message):
        Recorder(tmp_path, declare())
    assert list(tmp_path.iterdir()) == []


def test_an_exception_is_a_crash_with_its_reason_and_trace(tmp_path):
    with pytest.raises(OSError), Recorder(tmp_path) as recorder:
        recorder.attempt(0)
        with recorder.attempt(1):
            recorder.add_frame({"action": 1})
            (tmp_path / "my meshes/cup.obj").read_text()
    run = stored(tmp_path)
    assert run.run.status == "incomplete"
    assert [(a.outcome, a.failure_reason) for a in run.attempts] == [
        ("crashed", "stopped before it had an outcome"),
        ("crashed", "FileNotFoundError: [Errno 2] No such file or directory: 'cup.obj'"),
    ]
    assert (tmp_path / run.attempts[1].trace).is_file()


def test_a_program_that_never_closes_its_recorder_is_closed_at_exit(tmp_path):
    program = """
import sys
from dr_audit.recorder import Recorder
assert not {"torch", "genesis", "textual", "lerobot", "gymnasium", "duckdb"} & sys.modules.keys()
recorder = Recorder(sys.argv[1])
recorder.attempt(7)
1 / 0
"""
    result = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert result.stderr.endswith("ZeroDivisionError: division by zero\n")
    run = stored(tmp_path)
    assert (run.run.status, run.attempts[0].failure_reason) == (
        "incomplete",
        "ZeroDivisionError: division by zero",
    )


def test_resuming_adds_a_run_and_counts_on(tmp_path):
    with Recorder(tmp_path, target_episodes=2) as recorder:
        recorder.attempt().succeed()
        recorder.attempt().fail()
    with Recorder(tmp_path, target_episodes=2) as recorder:
        recorder.attempt(attempt_index=1).fail()
        recorder.attempt().succeed()
    first, second = stored_runs(tmp_path)
    assert (first.run.status, second.run.status, second.run.resumes) == (
        "incomplete",
        "complete",
        first.run.run_id,
    )
    assert [attempt.attempt_index for attempt in second.attempts] == [1, 2]
