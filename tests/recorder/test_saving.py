"""Durable saves and packing, against the real LeRobot."""

import errno
import logging
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from dr_audit.recorder import NeedsRepairError, RecordedDataset
from dr_audit.schemas.changes import Change
from dr_audit.schemas.store import run_folders
from support import REPOSITORY, copy_dataset, run
from support.recording import CAMERA, STATE, VIDEO, add_episode, loaded, new_lerobot_dataset, resumed, stored

pytestmark = pytest.mark.sim


def record(dataset, *episodes):
    for levels in episodes:
        dataset.attempt(levels[0])
        add_episode(dataset, levels)
        dataset.save_episode()


def file_counts(root):
    return [len(list(root.glob(f"{kind}/*/*"))) for kind in ("data", "meta/episodes", f"videos/{CAMERA}")]


def test_a_few_kills_of_each_kind():
    benchmark = [sys.executable, REPOSITORY / "benchmarks/kills.py", "--points", "2", "--untimed"]
    result = subprocess.run(benchmark, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert [line.split()[-1] for line in result.stdout.splitlines()[2:]] == ["2"] * 4


def test_every_state_between_two_renames_loads_and_resumes(tmp_path, monkeypatch):
    """A copy of the folder as it stands is what kill -9 would leave."""
    root, replace, kills = tmp_path / "live", Path.replace, []
    dataset = RecordedDataset(new_lerobot_dataset(root))
    record(dataset, [10, 20])

    def copy_first(source, target):
        if "provenance" not in source.parts:
            kills.append((copy_dataset(root, tmp_path / str(len(kills))), len(returned)))
        return replace(source, target)

    returned = [[10, 20]]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_first)
        record(dataset, [130, 140, 150])
        returned.append([130, 140, 150])
        dataset.finalize()
    assert len(kills) >= 14
    for killed, count in kills:
        found = loaded(killed)
        assert found in (returned[:count], returned[: count + 1])
        with RecordedDataset(resumed(killed)) as again:
            record(again, [200, 210])
        assert loaded(killed) == [*found, [200, 210]]
        assert run("repair", killed).stdout.endswith("nothing to repair\n")
        assert again.meta.stats["observation.state"]["count"] == len(again)


@pytest.mark.parametrize(
    "encoder", [{"vcodec": "libsvtav1"}, {"vcodec": "h264", "g": 30}, {"vcodec": "hevc", "g": 30}], ids=str
)
def test_packing_keeps_every_frame_in_its_place(tmp_path, encoder):
    """With a long keyframe interval, long episodes store their frames out of order and short ones do not."""
    episodes = [[10], list(range(20, 130, 10)), [140, 150], list(range(160, 240, 10))]
    features = STATE | {
        key: VIDEO[CAMERA] | {"shape": (64, 64, 3)} for key in (CAMERA, "observation.images.b")
    }
    bare = new_lerobot_dataset(root := tmp_path / "set", features, fps=30, encoder=encoder)
    with RecordedDataset(bare) as dataset:
        record(dataset, *episodes)
        assert file_counts(root) == [4, 4, 4]
    assert file_counts(root) == [1, 1, 1]
    assert loaded(root) == episodes
    assert pq.read_metadata(root / "data/chunk-000/file-000.parquet").num_row_groups == 4


def test_files_are_packed_on_the_way_and_those_of_a_closed_run_stay(tmp_path):
    episodes = [[level, level + 10] for level in range(10, 230, 20)]
    bare = new_lerobot_dataset(root := tmp_path / "set", video_files_size_in_mb=0.006)
    bare.meta.update_chunk_settings(chunks_size=2)
    with RecordedDataset(bare) as dataset:
        record(dataset, *episodes[:9])
        assert file_counts(root)[0] < 4
    data, listings, videos = file_counts(root)
    assert (data, listings) == (1, 1) and 1 < videos < 5
    closed = {path: path.stat().st_ino for path in root.glob("**/file-*")}
    with RecordedDataset(resumed(root)) as dataset:
        record(dataset, *episodes[9:])
    assert closed == {path: path.stat().st_ino for path in closed}
    assert file_counts(root) == [2, 2, videos + 1]
    assert loaded(root) == episodes


def test_videos_of_another_codec_are_not_joined(tmp_path):
    later = [[30, 40, 50, 60], [70, 80, 90, 100]]
    with RecordedDataset(new_lerobot_dataset(root := tmp_path / "set")) as dataset:
        record(dataset, [10, 20])
    with RecordedDataset(resumed(root, vcodec="hevc")) as dataset:
        record(dataset, *later)
    assert (file_counts(root), loaded(root)) == ([1, 1, 2], [[10, 20], *later])


@pytest.mark.parametrize("options", [{}, {"batch_encoding_size": 3}, {"streaming_encoding": True}], ids=str)
def test_the_bare_dataset_may_finalize_and_is_then_an_ordinary_one(tmp_path, options):
    dataset = RecordedDataset(bare := new_lerobot_dataset(root := tmp_path / "set", **options))
    record(dataset, [10, 20], [30, 40])
    assert loaded(copy_dataset(root, tmp_path / "killed")) == [[10, 20], [30, 40]]
    bare.finalize()
    assert file_counts(root) == [1, 1, 1]
    with pytest.raises(RuntimeError, match="finalized"):
        dataset.save_episode()
    dataset.close()
    assert bare.hf_dataset[3]["observation.state"][0] == 40
    if not options:
        assert len(pickle.loads(pickle.dumps(bare))) == 4


def test_a_forked_worker_that_ends_leaves_the_recording_alone(tmp_path):
    with RecordedDataset(bare := new_lerobot_dataset(root := tmp_path / "set")) as dataset:
        record(dataset, [10], [20])
        add_episode(dataset, [30])
        if not (child := os.fork()):
            try:
                bare.writer.__del__()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        dataset.save_episode()
    assert loaded(root) == [[10], [20], [30]]


def test_episodes_and_frames_from_before_the_wrapping_are_kept(tmp_path):
    bare = new_lerobot_dataset(root := tmp_path / "set")
    for level in (10, 20):
        add_episode(bare, [level])
        bare.save_episode()
    add_episode(bare, [30])
    with RecordedDataset(bare) as dataset:
        add_episode(dataset, [40])
        dataset.save_episode()
    assert loaded(root) == [[10], [20], [30, 40]]
    assert not list(root.glob("images/**/*.png"))


def no_room(*arguments, **options):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("step", ["encoding", "statistics", "renaming", "an image"])
def test_a_failed_save_costs_that_episode_and_the_loop_may_go_on(tmp_path, monkeypatch, step, first):
    from lerobot.datasets import dataset_metadata, dataset_writer

    replace, write_image = Path.replace, dataset_writer.write_image
    owner, name, failing = {
        "encoding": (dataset_writer, "encode_video_frames", no_room),
        "statistics": (dataset_metadata, "write_stats", no_room),
        "renaming": (Path, "replace", lambda a, b: no_room() if a.name == "info.json" else replace(a, b)),
        # LeRobot only logs this failure.
        "an image": (
            dataset_writer,
            "write_image",
            lambda i, p, **o: "0001" in p.name or write_image(i, p, **o),
        ),
    }[step]
    earlier = [] if first else [[10, 20]]
    with RecordedDataset(new_lerobot_dataset(root := tmp_path / "set")) as dataset:
        record(dataset, *earlier)
        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(owner, name, failing)
            record(dataset, [130] * (200 if step == "an image" else 3))
        record(dataset, [40, 50])
    assert loaded(root) == [*earlier, [40, 50]]
    assert [a.episode_status for a in stored(root).attempts] == ["saved"] * len(earlier) + ["lost", "saved"]
    assert dataset.meta.stats["observation.state"]["max"][0] == 50
    assert pq.read_table(root / "meta/tasks.parquet")["task"].to_pylist() == ["task 0"]


def test_a_pack_without_room_leaves_the_episodes_whole(tmp_path, monkeypatch, caplog):
    with RecordedDataset(new_lerobot_dataset(root := tmp_path / "set")) as dataset:
        record(dataset, [10, 20], [30, 40])
        monkeypatch.setattr(Change, "apply", no_room)
    assert (file_counts(root), loaded(root)) == ([2, 2, 2], [[10, 20], [30, 40]])
    assert any(r.levelno == logging.WARNING and "files of their own" in r.message for r in caplog.records)
    assert stored(root).run.status == "complete"


def test_a_handler_that_closes_the_dataset_waits_for_the_save(tmp_path, monkeypatch):
    from lerobot.datasets import dataset_metadata

    def handler(number, frame):
        dataset.finalize()
        sys.exit(3)

    write_info, before = dataset_metadata.write_info, signal.signal(signal.SIGTERM, handler)
    try:
        dataset = RecordedDataset(new_lerobot_dataset(root := tmp_path / "set"))
        monkeypatch.setattr(
            dataset_metadata, "write_info", lambda *a: signal.raise_signal(signal.SIGTERM) or write_info(*a)
        )
        with pytest.raises(SystemExit, match="3"):
            record(dataset, [10, 20])
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (loaded(root), stored(root).attempts[0].episode_status) == ([[10, 20]], "saved")


def test_a_dataset_with_orphan_rows_is_refused_until_it_is_repaired(tmp_path, monkeypatch):
    from lerobot.datasets import dataset_writer

    bare = new_lerobot_dataset(root := tmp_path / "set")
    add_episode(bare, [10, 20])
    bare.save_episode()
    add_episode(bare, [30, 40])
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(dataset_writer, "encode_video_frames", no_room)
        bare.save_episode()
    bare.finalize()
    with pytest.raises(NeedsRepairError, match=f"2 of its rows .* dr-audit repair {root}"):
        RecordedDataset(resumed(root))
    assert run_folders(root) == []
    assert run("repair", root).exit_code == 0
    with RecordedDataset(resumed(root)) as dataset:
        record(dataset, [50])
    assert loaded(root) == [[10, 20], [50]]


def test_a_dataset_resumed_from_its_metadata_alone_takes_more(tmp_path):
    with RecordedDataset(new_lerobot_dataset(root := tmp_path / "set")) as dataset:
        record(dataset, [10, 20])
    away = {path: path.read_bytes() for kind in ("data", "videos") for path in root.glob(f"{kind}/**/file-*")}
    for path in away:
        path.unlink()
    with RecordedDataset(resumed(root)) as dataset:
        record(dataset, [30], [40])
    for path, content in away.items():
        path.write_bytes(content)
    assert loaded(root) == [[10, 20], [30], [40]]


@pytest.mark.parametrize("options", [{}, {"streaming_encoding": True}], ids=str)
@pytest.mark.parametrize("order", ["singly", "batch first", "batch last"])
def test_interleaved_environments_get_their_own_episodes(tmp_path, order, options):
    lengths, fails = np.array([2, 3, 4]), 1
    with RecordedDataset(new_lerobot_dataset(root := tmp_path / "set", **options)) as dataset:
        dataset.batch.start(range(3), seed=[0, 1, 2])
        for step in range(4):
            for env in range(3):
                dataset.attempt_of(env)
                add_episode(dataset, [20 + 70 * env + 10 * step])
            done = np.flatnonzero((step + 1) % lengths == 0)
            if order == "batch first":
                dataset.batch.end(done, success=done != fails)
            for env in done:
                dataset.attempt_of(env)
                assert dataset.has_pending_frames()
                dataset.clear_episode_buffer() if env == fails else dataset.save_episode()
            if order == "batch last":
                dataset.batch.end(done, success=done != fails)
            dataset.batch.start(done, seed=10 * (step + 1) + done)
    assert loaded(root) == [[20, 30], [40, 50], [160, 170, 180, 190]]
    attempts = stored(root).attempts
    assert [(a.seed, a.outcome, a.frame_count, a.episode_index) for a in attempts] == [
        (0, "success", 2, 0),
        (1, "failure", 3, None),
        (2, "success", 4, 2),
        (20, "success", 2, 1),
        (31, "crashed", 1, None),
        (40, "crashed", None, None),
        (42, "crashed", None, None),
    ]
    assert pq.read_table(root / attempts[1].trace)["observation.state"].to_pylist() == [
        [level] * 2 for level in (90, 100, 110)
    ]
    assert dataset.problems == []
