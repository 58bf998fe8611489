from contextlib import nullcontext

import numpy as np
import pyarrow.parquet as pq
import pytest

from dr_audit.recorder import Group, Param, Recorder, Stage, Uniform
from support.recording import stored

UNIT = Uniform(low=0, high=1)


def test_a_batch_records_what_single_attempts_do(tmp_path):
    stages = [Stage(name="hard", distribution=Uniform(low=0, high=9))]
    parameters = [
        Param("hue", "appearance", when="build"),
        Param("cmd", "task", UNIT, elements="xy", stages=stages),
        Param("push", "disturbance", when="event"),
        Param("terrain", "geometry"),
    ]
    seeds = np.array([5, 2**64 - 1], np.uint64)
    commands, terrains, buckets = np.array([[0.5, 1], [7, 8]]), ["flat", "stairs"], ["stand", "run"]
    with Recorder(tmp_path / "single", parameters) as single:
        single.build({"hue": 0.5}, group=Group(index=0))
        for i in range(2):
            attempt = single.attempt(
                seeds[i],
                {"cmd": commands[i], "terrain": terrains[i]},
                buckets={"cmd": buckets[i]},
                groups=Group(name="tile", index=i, seed=3, label=terrains[i]),
                task="walk",
                stage=["easy", "hard"][i],
                step=100,
                level=i,
                env_index=4 + i,
            )
            attempt.read_back({"cmd": commands[i] / 2})
            attempt.phase("stand")
            attempt.update(frame_count=30 + i, metrics={"return": i})
            if i:
                attempt.draw({"push": 2}, frame=7)
                attempt.phase("walk", frame=5)
                attempt.fail("fell", frame=8)
            else:
                attempt.succeed()
    with Recorder(tmp_path / "batch", parameters) as batched:
        batched.build({"hue": 0.5}, group=Group(index=0))
        batched.batch.start(
            np.array([4, 5]),
            seed=seeds,
            draws={"cmd": commands, "terrain": terrains},
            buckets={"cmd": buckets},
            groups={"tile": {"index": [0, 1], "seed": 3, "label": terrains}},
            task="walk",
            stage=["easy", "hard"],
            step=100,
            level=np.arange(2),
        )
        batched.batch.read_back([5, 4], {"cmd": commands[::-1] / 2})
        batched.batch.draw([5], {"push": [2]}, frame=[7])
        batched.batch.end(
            np.arange(6) > 3,
            success=np.array([True, False]),
            failure_reason="fell",
            failure_frame=[-1, 8],
            frame_count=np.array([[30], [31]]),
            phases={"stand": 0, "walk": [-1, 5]},
            metrics={"return": np.arange(2)},
        )

    def contents(name):
        run = stored(tmp_path / name)
        return sorted(r.model_dump_json(exclude={"run_id", "clip_note"}) for r in run.attempts + run.draws)

    assert contents("batch") == contents("single")
    assert len(contents("batch")) == 2 + 9
    assert single.problems == batched.problems == []


def test_environments_end_in_their_own_time(tmp_path):
    with Recorder(tmp_path) as recorder:
        assert recorder.batch.start(range(3), seed=42) == [0, 1, 2]
        assert [a.outcome for a in stored(tmp_path).attempts] == ["running"] * 3
        recorder.batch.end([1], success=True)
        recorder.batch.end([], success=[])
        assert recorder.batch.start([1, 2], seed=42, seed_scope="run") == [3, 4]
        recorder.batch.end([2, 0], success=[False, True])
    assert [(a.env_index, a.outcome, a.seed_scope) for a in stored(tmp_path).attempts] == [
        (0, "success", "batch"),
        (1, "success", "batch"),
        (2, "crashed", "batch"),
        (1, "crashed", "run"),
        (2, "failure", "run"),
    ]


def test_one_call_logs_finished_attempts_and_counts_stray_draws(tmp_path):
    with Recorder(tmp_path, [Param("x", "task", UNIT)]) as recorder:
        x = np.array([0.5, 2, 3, 1])
        recorder.batch.log(range(4), draws={"x": x}, success=x <= 1, failure_reason="far", seed=[1, 2])
    assert [a.failure_reason for a in stored(tmp_path).attempts] == [None, "far", "far", None]
    assert recorder.problems == [
        "seed was not recorded: 2 values for 4 attempts",
        "attempt 1 drew x = 2.0, outside its declared range (uniform 0 to 1) (and 1 more like it)",
    ]


def test_an_attempt_of_a_batch_can_be_given_frames(tmp_path):
    with Recorder(tmp_path) as recorder:
        recorder.batch.start([0, 1], seed=[10, 11])
        with recorder.attempt_of(1) as attempt:
            recorder.add_frame({"action": 1.0})
            attempt.fail("fell")
        recorder.batch.end([0], success=True)
    assert [(a.seed, a.outcome, bool(a.trace)) for a in stored(tmp_path).attempts] == [
        (10, "success", False),
        (11, "failure", True),
    ]


@pytest.mark.parametrize("ending", ["singly", "in blocks", "batch"])
def test_the_frames_of_environments_may_interleave(tmp_path, ending):
    with Recorder(tmp_path) as recorder:
        recorder.batch.start(range(3), seed=[0, 1, 2])
        for step in range(4):
            done = [env for env, length in enumerate([2, 3, 9]) if (step + 1) % length == 0]
            for env in range(3):
                attempt = recorder.attempt_of(env)
                with attempt if ending == "in blocks" else nullcontext():
                    recorder.add_frame({"action": 10 * env + step})
                    if env in done and ending != "batch":
                        attempt.fail("fell") if env else attempt.succeed()
            if ending == "batch":
                recorder.batch.end(done, success=[env == 0 for env in done], failure_reason="fell")
            if step < 3:
                recorder.batch.start(done, seed=[10 + env for env in done])
    attempts = stored(tmp_path).attempts
    assert [(a.seed, a.outcome, a.frame_count, a.failure_frame) for a in attempts] == [
        (0, "success", 2, None),
        (1, "failure", 3, 2),
        (2, "crashed", 4, 3),
        (10, "success", 2, None),
        (11, "crashed", 1, 0),
    ]
    assert pq.read_table(tmp_path / attempts[1].trace)["action"].to_pylist() == [10, 11, 12]
    assert (attempts[1].failure_reason, recorder.problems) == ("fell", [])


def test_an_attempt_may_get_its_frames_after_its_environment_has_moved_on(tmp_path):
    with Recorder(tmp_path) as recorder:
        recorder.batch.start([0], seed=[10])
        attempt = recorder.attempt_of(0)
        recorder.batch.start([0], seed=[11])
        recorder.add_frame({"action": 1.0})
        attempt.fail("fell")
        recorder.attempt_of(0).succeed()
    assert [(a.seed, a.outcome, a.frame_count) for a in stored(tmp_path).attempts] == [
        (10, "failure", 1),
        (11, "success", None),
    ]
