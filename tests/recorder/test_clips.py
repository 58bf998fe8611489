import gc
import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from dr_audit.recorder import Recorder, clips, footage
from support.recording import CAMERA, decoded, grey, stored


def fail_with(recorder, frames):
    with recorder.attempt() as attempt:
        for frame in frames:
            recorder.add_frame(frame)
        attempt.fail("dropped")
    return attempt.record


def test_a_failure_keeps_a_small_clip_and_a_trace_and_a_success_nothing(tmp_path):
    picture, state = grey(0, 360, 640), np.zeros(2, np.float32)
    with Recorder(tmp_path, fps=5) as recorder:
        for succeed in (True, False):
            attempt = recorder.attempt()
            for step in range(12):
                picture[:], state[:] = 20 * step, step
                depth = np.zeros((90, 160, 1), np.float32)
                recorder.add_frame({CAMERA: picture, "depth": depth, "state": state, "reward": step and 0.5})
            attempt.succeed() if succeed else attempt.fail()
    success, failure = stored(tmp_path).attempts
    assert (success.clips, success.trace, success.frame_count) == ({}, None, 12)
    assert failure.clips == {CAMERA: f"attempts/{failure.run_id}/1/{CAMERA}.mp4"}
    times, keys, pictures = zip(*decoded(tmp_path / failure.clips[CAMERA]), strict=True)
    assert times == pytest.approx(np.arange(12) / 5)
    assert sum(keys) >= 3
    assert pictures[0].shape == (180, 320, 3)
    assert [picture.mean() for picture in pictures] == pytest.approx(range(0, 240, 20), abs=4)
    trace = pq.read_table(tmp_path / failure.trace).to_pydict()
    assert trace.keys() == {"state", "reward", "frame_index", "timestamp"}
    assert (trace["state"][3], trace["reward"][:2]) == ([3, 3], [0, 0.5])


def test_any_picture_layout_and_any_camera_key(tmp_path):
    frame = {
        "../../odd": grey(100, 33, 47),
        "Float": np.full((3, 16, 16), 100 / 255, np.float32),
        "pil": Image.fromarray(grey(100)),
    }
    with Recorder(tmp_path, fps=29.97) as recorder:
        attempt = fail_with(recorder, [frame] * 2)
    assert attempt.clips.keys() == frame.keys()
    for path in attempt.clips.values():
        assert (tmp_path / path).resolve().parent == (tmp_path / attempt.trace).parent
        assert decoded(tmp_path / path)[1][2].mean() == pytest.approx(100, abs=4)


def test_past_the_budget_the_record_says_so_also_in_a_later_run(tmp_path):
    rng = np.random.default_rng(0)
    frames = [{CAMERA: rng.integers(0, 255, (48, 64, 3), np.uint8)} for _ in range(10)]
    for _ in range(2):
        with Recorder(tmp_path, clip_budget_mb=0.04) as recorder:
            attempts = [fail_with(recorder, frames) for _ in range(8)]
        assert (attempts[-1].outcome, attempts[-1].clips, attempts[-1].trace) == ("failure", {}, None)
        assert attempts[-1].clip_note == "the clip budget of 0.04 MB is spent"
        assert "clip budget" in recorder.problems[0]
    assert 20_000 < sum(path.stat().st_size for path in tmp_path.glob("attempts/*/*/*")) <= 40_000


def test_a_long_attempt_holds_few_frames_in_memory_and_keeps_them_all(tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "WAITING_BYTES", 20 * grey(0).nbytes)
    with Recorder(tmp_path) as recorder:
        fail_with(recorder, [{CAMERA: grey(0)}])
        tracemalloc.start()
        attempt = fail_with(recorder, ({CAMERA: grey(step // 2)} for step in range(500)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        with recorder.attempt() as success:
            for _ in range(50):
                recorder.add_frame({CAMERA: grey(0)})
            success.succeed()
    gc.collect()  # of the success's abandoned encoder
    assert peak < 100 * grey(0).nbytes
    levels = [picture.mean() for *_, picture in decoded(tmp_path / attempt.clips[CAMERA])]
    assert levels == pytest.approx(np.arange(500) // 2, abs=5)


def test_an_attempt_too_long_to_hold_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "ATTEMPT_BYTES", 10**6)
    with Recorder(tmp_path) as recorder:
        attempt = fail_with(recorder, [{"state": np.zeros(4000)}] * 40)
    assert (attempt.frame_count, attempt.trace) == (40, None)
    assert "passed 1 MB" in attempt.clip_note
