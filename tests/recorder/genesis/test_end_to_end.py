"""The commands and the replayer, with the real Genesis and the real LeRobot."""

import subprocess
import sys
from importlib.metadata import entry_points, version

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from dr_audit.recorder.genesis.expert import PHASE_SECONDS
from dr_audit.schemas.replay import ENTRY_POINT_GROUP
from support import SAMPLES, WORLD, WRIST, run, run_json
from support.audits import alarms
from support.collector import assert_same_episodes, opened_by_lerobot
from support.recording import stored, stored_runs

pytestmark = pytest.mark.sim

# Friction ratios 1.31, 0.17 and 1.48: clear of the threshold on any version.
TINY = """record --cpu --episodes 2 --seed 125 --fps 3 --img-width 128 --img-height 72 --vcodec h264 --depth
    --dr-appearance --dr-object-color --dr-fov-jitter 2 --dr-rebuild-every 1
    --dr-runtime --dr-friction 0.1 1.5 --dr-cam-pos 0.01 --output-dir"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    root = tmp_path_factory.mktemp("tiny")
    assert run(*TINY.split(), root).exit_code == 0
    return root


def test_lerobot_reopens_a_tiny_recording(tiny):
    dataset = opened_by_lerobot(tiny)
    assert (dataset.num_episodes, len(dataset)) == (2, 36)
    frame = dataset[18]
    assert frame[WORLD].shape == frame[WRIST].shape == (3, 72, 128)
    assert frame["task"] == "pick up the banana and place it in the bowl"
    # At the start the fingertips are about 0.25 m over the table; the world camera is a metre from it.
    assert 300 < frame[f"{WRIST}_depth"][0, 20, 64] < 450
    assert 900 < frame[f"{WORLD}_depth"][0, 50, 64] < 1200


def test_dr_audit_reopens_a_tiny_recording(tiny):
    rows = run_json("sql", tiny, "SELECT seed, outcome, episode_index FROM attempts ORDER BY ALL")
    assert [tuple(row.values()) for row in rows] == [
        (125, "success", 0),
        (126, "failure", None),
        (127, "success", 1),
    ]
    assert alarms(tiny, depth="deep") == []
    records = stored(tiny)
    failed = records.attempts[1]
    assert (failed.failure_reason, failed.failure_phase) == ("missed_grasp", "lift")
    assert [phase.name for phase in failed.phases] == list(PHASE_SECONDS)
    assert failed.clips.keys() == {WORLD, WRIST}
    assert all((draw.read_back is None) == (draw.label is not None) for draw in records.draws)
    assert (records.run.backend, records.run.libraries["genesis-world"]) == ("cpu", version("genesis-world"))
    assert len(records.run.asset_hashes) == 5


def test_kill_9_then_resume(tiny, tmp_path):
    program = [sys.executable, "-c", "from dr_audit.audit.cli import main; main()", *TINY.split(), tmp_path]
    with subprocess.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.kill()
    # No library's log comes between the lines of progress.
    assert [line[:15] for line in lines] == ["Building the sc", "[1/2] attempt 0", "[1/2] attempt 1"]
    assert run("record", "--resume", "--output-dir", tmp_path).exit_code == 0
    assert_same_episodes(tmp_path, tiny)
    crashed, resumed = stored_runs(tmp_path)
    assert (crashed.run.status, crashed.attempts[0].episode_status) == ("crashed", "saved")
    assert [attempt.attempt_index for attempt in resumed.attempts] == [2]


def test_a_preview_of_one_knob_changes_only_that(tmp_path):
    flags = "--cpu --seeds 0 --object-color --img-width 160 --img-height 90 --output-dir"
    result = run("preview", *flags.split(), tmp_path)
    sheet = np.asarray(Image.open(result.stdout.strip()))
    baseline, seeded = sheet[22:, 6:166], sheet[22:, 172:332]
    assert 0.01 < (baseline != seeded).any(axis=-1).mean() < 0.2


def test_a_failure_of_the_demo_replays_and_nominal_friction_flips_it(tmp_path):
    demo = stored(SAMPLES / "demo")
    friction = {draw.attempt_index: draw.value for draw in demo.draws if draw.parameter == "friction_ratio"}
    failed = demo.attempts[min(friction, key=friction.get)]
    draws = [draw for draw in demo.draws if draw.attempt_index == failed.attempt_index]
    replayer = entry_points(group=ENTRY_POINT_GROUP)[demo.run.collector].load()()
    for name, overrides in {"same": {}, "nominal": {"friction_ratio": 1.0}}.items():
        replayer.replay(demo.run, list(demo.parameters.values()), failed, draws, overrides, tmp_path / name)
    replayer.close()

    (same,), (nominal,) = (stored(tmp_path / name).attempts for name in ("same", "nominal"))
    assert (same.outcome, same.failure_reason) == ("failure", failed.failure_reason)
    assert (same.seed, same.groups, same.clips.keys()) == (failed.seed, failed.groups, failed.clips.keys())
    ours, theirs = (
        np.array(pq.read_table(path)["observation.state"].to_pylist())
        for path in (tmp_path / "same" / same.trace, SAMPLES / "demo" / failed.trace)
    )
    # Radians and metres. Another processor or Genesis version rounds differently.
    assert np.abs(ours - theirs).max() < 0.01
    assert (nominal.outcome, opened_by_lerobot(tmp_path / "nominal").num_episodes) == ("success", 1)
    query = "SELECT outcome, friction_ratio FROM attempts"
    assert [run_json("sql", tmp_path / name, query) for name in ("same", "nominal")] == [
        [{"outcome": "failure", "friction_ratio": min(friction.values())}],
        [{"outcome": "success", "friction_ratio": 1.0}],
    ]
