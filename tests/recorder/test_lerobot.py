"""Against the real LeRobot."""

from contextlib import suppress
from importlib.metadata import version

import numpy as np
import pyarrow.parquet as pq
import pytest

from dr_audit.audit.sources.similarity.signatures import signature_distance
from dr_audit.recorder import Param, RecordedDataset
from dr_audit.schemas.fingerprint import fingerprint, frame_signature
from support.recording import CAMERA, STATE, VIDEO, decoded, grey, new_lerobot_dataset, stored, stored_runs

pytestmark = pytest.mark.sim


def add_frames(dataset, levels, camera=True):
    """Through one buffer each, as a simulator hands them out."""
    state, picture = np.zeros(2, np.float32), grey(0)
    for level in levels:
        state[:], picture[:] = level, level
        dataset.add_frame(
            {"observation.state": state, "task": "lift"} | ({CAMERA: picture} if camera else {})
        )


def reopened(root):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/test", root=root, video_backend="pyav")


def states(root):
    return [state[0] for state in pq.read_table(root / "data")["observation.state"].to_pylist()]


def video(root):
    return [picture for *_, picture in decoded(root / f"videos/{CAMERA}/chunk-000/file-000.mp4")]


def discard_then_save(dataset):
    add_frames(dataset, [200] * 8)
    dataset.clear_episode_buffer()
    add_frames(dataset, [10, 60, 110])
    dataset.save_episode()
    dataset.finalize()


def test_lerobot_alone_falls_into_the_traps(tmp_path):
    discard_then_save(new_lerobot_dataset(root := tmp_path / "bare"))
    assert states(root) == [110, 110, 110]
    assert len(video(root)) == (8 if version("lerobot") == "0.6.0" else 3)


@pytest.mark.parametrize("options", [{}, {"image_writer_threads": 2}, {"streaming_encoding": True}], ids=str)
def test_the_recorder_shields_from_both_traps(tmp_path, options):
    discard_then_save(RecordedDataset(new_lerobot_dataset(root := tmp_path / "set", **options)))
    assert states(root) == [10, 60, 110]
    assert [picture.mean() for picture in video(root)] == pytest.approx([10, 60, 110], abs=4)
    failure, success = stored(root).attempts
    assert (failure.outcome, len(decoded(root / failure.clips[CAMERA]))) == ("failure", 8)
    assert (success.outcome, success.episode_status, success.episode_index) == ("success", "saved", 0)
    assert signature_distance(success.frame_signature[CAMERA], frame_signature(video(root))) < 6
    assert reopened(root)[2]["observation.state"].tolist() == [110, 110]


def test_every_kind_of_feature_and_torch_values(tmp_path):
    import torch

    numeric = {
        "pose": {"dtype": "float64", "shape": (2, 2), "names": None},
        "done": {"dtype": "bool", "shape": (1,), "names": None},
        "count": {"dtype": "int64", "shape": (1,), "names": None},
    }
    others = {
        "note": {"dtype": "string", "shape": (1,), "names": None},
        "still": {"dtype": "image", "shape": (3, 48, 64), "names": ["channels", "height", "width"]},
        "depth": VIDEO[CAMERA] | {"shape": (48, 64, 1), "info": {"is_depth_map": True}},
    }
    bare = new_lerobot_dataset(root := tmp_path / "set", numeric | others)
    keys = set(bare.features)
    with RecordedDataset(bare, [Param("gain", "actuation")]) as dataset:
        for end in (dataset.clear_episode_buffer, dataset.save_episode):
            gain = torch.tensor([0.5, 2], dtype=torch.bfloat16, requires_grad=True)
            dataset.attempt(torch.tensor(3), {"gain": gain}, task="lift").update(metrics={"m": gain[0]})
            for step in range(3):
                frame = {"pose": torch.rand(2, 2, dtype=torch.float64), "done": np.array([step == 2])}
                frame |= {"count": np.array([2**40 + step]), "note": "a", "still": torch.rand(3, 48, 64)}
                dataset.add_frame(frame | {"depth": np.full((48, 64, 1), 900, np.uint16)})
            end()
        assert stored(root).attempts[1].episode_status == "saved"
    run, rows = stored(root), pq.read_table(root / "data")
    failure, success = run.attempts
    assert dataset.problems == []
    assert success.fingerprint == fingerprint({name: rows[name].to_pylist() for name in numeric})
    assert success.frame_signature.keys() == failure.clips.keys() == {"still"}
    assert pq.read_table(root / failure.trace)["done"].to_pylist() == [False, False, True]
    assert (success.seed, success.metrics, [draw.value for draw in run.draws]) == (
        3,
        {"m": 0.5},
        [0.5, 2] * 2,
    )
    assert set(reopened(root).features) == keys


def test_no_order_of_calls_costs_an_episode(tmp_path):
    with RecordedDataset(new_lerobot_dataset(root := tmp_path / "set", STATE)) as dataset:
        add_frames(dataset, [0], camera=False)
        dataset.attempt(0)  # late
        dataset.save_episode()

        with dataset.attempt(1) as attempt:
            dataset.clear_episode_buffer()  # to be safe
            add_frames(dataset, [1], camera=False)
            attempt.fail("missed")
        dataset.save_episode()  # after the block, and a failure

        with pytest.raises(KeyboardInterrupt), dataset.attempt(2):
            add_frames(dataset, [2], camera=False)
            raise KeyboardInterrupt
        dataset.save_episode()

        dataset.attempt(3)
        add_frames(dataset, [3], camera=False)
        dataset.attempt(4)  # in the middle of an episode
        add_frames(dataset, [4], camera=False)
        dataset.save_episode()

        dataset.attempt(5)
        dataset.clear_episode_buffer()  # before any frame

        attempt = dataset.attempt(6)
        add_frames(dataset, [6], camera=False)
        dataset.clear_episode_buffer()
        attempt.fail("told afterwards")

        dataset.attempt(7)
        try:
            add_frames(dataset, [7], camera=False)
            raise RuntimeError("unstable")
        except RuntimeError:
            dataset.clear_episode_buffer()
    assert states(root) == [0, 1, 2, 3, 4]
    assert [(a.seed, a.outcome, a.episode_index, a.failure_reason) for a in stored(root).attempts] == [
        (0, "success", 0, None),
        (1, "failure", 1, "missed"),
        (2, "crashed", 2, "KeyboardInterrupt"),
        (3, "crashed", None, "stopped before it had an outcome"),
        (4, "success", 3, None),
        (5, "failure", None, None),
        (6, "failure", None, "told afterwards"),
        (7, "crashed", None, "RuntimeError: unstable"),
    ]


def test_a_frame_that_lerobot_refuses_is_in_no_clip(tmp_path):
    with RecordedDataset(new_lerobot_dataset(tmp_path / "set")) as dataset:
        attempt = dataset.attempt(0)
        add_frames(dataset, [10])
        with pytest.raises(ValueError, match="Missing features"):
            dataset.add_frame({CAMERA: grey(200), "task": "lift"})
        add_frames(dataset, [20])
        dataset.clear_episode_buffer()
    assert attempt.record.frame_count == len(decoded(dataset.root / attempt.record.clips[CAMERA])) == 2


def test_the_loop_may_finalize_the_bare_dataset_with_an_attempt_open(tmp_path):
    dataset = RecordedDataset(bare := new_lerobot_dataset(root := tmp_path / "set", STATE))
    add_frames(dataset, [1], camera=False)
    dataset.save_episode()
    dataset.attempt(1)
    bare.finalize()
    dataset.close()
    assert [(a.outcome, a.episode_status) for a in stored(root).attempts] == [
        ("success", "saved"),
        ("crashed", "never_saved"),
    ]
    assert "has no seed or draws" in dataset.problems[0]


def test_an_exception_leaves_a_valid_dataset_that_resumes(tmp_path):
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    root = tmp_path / "set"
    with pytest.raises(KeyboardInterrupt), RecordedDataset(new_lerobot_dataset(root)) as dataset:
        dataset.attempt(0)
        add_frames(dataset, [10, 20])
        dataset.save_episode()
        dataset.attempt(1)
        add_frames(dataset, [200] * 5)
        raise KeyboardInterrupt
    bare = LeRobotDataset.resume("local/test", root=root, rgb_encoder=RGBEncoderConfig(vcodec="h264"))
    with RecordedDataset(bare) as dataset:
        dataset.attempt(2)
        add_frames(dataset, [30])
        dataset.save_episode()
    first, second = stored_runs(root)
    assert (first.run.status, first.attempts[1].outcome) == ("incomplete", "crashed")
    assert len(decoded(root / first.attempts[1].clips[CAMERA])) == 5
    assert [(a.attempt_index, a.episode_index) for a in second.attempts] == [(2, 1)]
    assert len(reopened(root)) == 3


def test_a_dataset_that_ctrl_c_drops_is_finalized_at_once(tmp_path):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    def collect():
        dataset = RecordedDataset(new_lerobot_dataset(tmp_path / "d", STATE))
        for seed in range(3):
            dataset.attempt(seed, task="t")
            dataset.add_frame({"observation.state": np.full(2, seed, np.float32)})
            if seed == 2:
                raise KeyboardInterrupt
            dataset.save_episode()

    with suppress(KeyboardInterrupt):
        collect()
    run = stored(tmp_path / "d")
    assert (run.run.status, [a.outcome for a in run.attempts]) == (
        "incomplete",
        ["success"] * 2 + ["crashed"],
    )
    assert len(LeRobotDataset("local/test", root=tmp_path / "d")) == 2
