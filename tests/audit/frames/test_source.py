from contextlib import closing

import av
import numpy as np
import pytest

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.audit.sources.frames.video import VideoReader
from support import EPISODES, FIXTURES, WORLD, WRIST, cut, edit_rows, video
from support.damage import write_frames


def frame(root, episode, camera, number):
    dataset = open_dataset(root)
    with FrameSource(dataset) as source:
        return source.picture(episode_footage(dataset, episode), camera, number).rgb


@pytest.mark.parametrize("name", ["l11_banana_dr", "heavy_banana"])
def test_jumping_about_gives_the_frames_of_a_straight_decode(name):
    dataset = open_dataset(FIXTURES / name)
    with av.open(str(dataset.root / video(WRIST))) as container:
        straight = [
            each.to_ndarray(format="rgb24")
            for each, _ in zip(container.decode(video=0), range(99), strict=False)
        ]
    with FrameSource(dataset) as source:
        for position in [0, 1, 2, 2, 1, 7, 98, 33, 32, 65, 66, 40, 0]:
            picture = source.picture(episode_footage(dataset, position // 33), WRIST, position % 33)
            assert np.array_equal(picture.rgb, straight[position]), position


@pytest.mark.parametrize(("keyframe_every", "seeks"), [(2, 6), (100, 1)])
def test_it_seeks_only_where_that_spares_decoding(tmp_path, monkeypatch, keyframe_every, seeks):
    frames = [np.full((48, 64, 3), 2 * number, np.uint8) for number in range(100)]
    write_frames(tmp_path / "a.mp4", frames, 10, g=str(keyframe_every), sc_threshold="0")
    seek, calls = VideoReader._seek, []
    monkeypatch.setattr(VideoReader, "_seek", lambda *given: calls.append(1) or seek(*given))
    with closing(VideoReader(tmp_path / "a.mp4", threads=1)) as reader:
        for number in (20, 25, 40, 55, 70, 85, 86):
            assert reader.frame_at(number / 10, 0.1).time == pytest.approx(number / 10)
    assert len(calls) == seeks


def test_a_frame_past_its_window_is_refused_not_taken_from_the_next_episode(l11):
    with edit_rows(l11 / EPISODES) as episodes:
        episodes[1][f"videos/{WORLD}/to_timestamp"] -= 0.4
    assert frame(l11, 1, WORLD, 30).shape == (360, 640, 3)
    with pytest.raises(UnreadableError, match="outside this episode's part"):
        frame(l11, 1, WORLD, 31)


def test_one_broken_camera_leaves_the_other(l11):
    cut(l11 / video(WORLD), keep=0.3)
    assert frame(l11, 3, WRIST, 32).shape == (360, 640, 3)
    with pytest.raises(UnreadableError, match="is cut short"):
        frame(l11, 3, WORLD, 32)


def test_a_playlist_in_place_of_a_video_is_not_followed(l11):
    (l11 / video(WORLD)).rename((l11 / video(WORLD)).with_name("other.mp4"))
    (l11 / video(WORLD)).write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UnreadableError, match="cannot be read"):
        frame(l11, 0, WORLD, 0)


def test_an_episode_that_runs_past_its_video_says_so(shared):
    root = shared("public/cr5-v21")
    assert frame(root, 1, "observation.images.top", 100).shape == (480, 640, 3)
    with pytest.raises(UnreadableError, match="has no frame at"):
        frame(root, 1, "observation.images.top", 166)


@pytest.mark.sim
@pytest.mark.parametrize("name", ["l11_banana_dr", "heavy_banana", "depth_ramp"])
def test_frames_equal_those_of_lerobots_loader(name):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    dataset = open_dataset(FIXTURES / name)
    theirs = LeRobotDataset(f"local/{name}", root=dataset.root, video_backend="pyav")
    colour = [camera.key for camera in dataset.cameras if not camera.is_depth]
    assert len(colour) == 2
    with FrameSource(dataset) as source:
        for episode in dataset.episodes.values():
            for number in (0, episode.length // 2, episode.length - 1):
                item = theirs[episode.declared_range[0] + number]
                for key in colour:
                    expected = (item[key] * 255).round().byte().permute(1, 2, 0).numpy()
                    ours = source.picture(episode_footage(dataset, episode.index), key, number).rgb
                    assert np.array_equal(ours, expected), (episode.index, number, key)
