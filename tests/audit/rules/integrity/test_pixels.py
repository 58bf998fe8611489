"""Faults that only the pictures show, made by encoding real frames again."""

import shutil

import numpy as np
import pytest

from support import (
    DATA,
    EPISODES,
    SAMPLES,
    SIDECAR,
    WORLD,
    WRIST,
    copy_dataset,
    cut,
    edit_json,
    edit_rows,
    video,
)
from support.audits import alarms
from support.damage import (
    LENGTH,
    change_table,
    damage,
    damage_report,
    edit_frames,
    read_frames,
    span,
    spoil_packet,
)

ALL = [0, 1, 2, 3]
BOTH = (WORLD, WRIST)
LEFT, PUSHT = "observation.images.left", "observation.image"


def without_image_statistics(root):
    change_table(root / EPISODES, lambda t: t.drop_columns([n for n in t.column_names if "stats/" in n]))


@pytest.mark.parametrize("camera", BOTH)
@pytest.mark.parametrize(
    ("first", "stop", "depth"),
    [(0, 33, "default"), (16, 33, "default"), (0, 12, "default"), (19, 29, "default"), (2, 7, "deep")],
)
def test_a_frozen_camera(small, camera, first, stop, depth):
    with edit_frames(small, camera) as frames:
        frames[span(2, first, stop)] = [frames[span(2)][first]] * (stop - first)
    assert damage(small, depth) == [("camera-frozen", [2])]


def test_a_camera_frozen_in_every_episode(small):
    with edit_frames(small, WORLD) as frames:
        frames[:] = [frames[at - at % LENGTH] for at in range(len(frames))]
    assert alarms(small) == ["camera-frozen"]


def test_a_frozen_camera_of_embedded_images(depth_ramp):
    with edit_rows(depth_ramp / DATA) as rows:
        for row in rows[10:20]:
            row[LEFT] = rows[10][LEFT]
    assert damage(depth_ramp) == [("camera-frozen", [1])]


def test_a_camera_at_half_the_rate_is_healthy(small):
    with edit_frames(small, WRIST) as frames:
        frames[:] = [frames[at - at % LENGTH % 2] for at in range(len(frames))]
    assert damage(small, "deep") == []


def test_sensor_noise_is_healthy_and_hides_no_freeze(small):
    rng = np.random.default_rng(0)
    with edit_frames(small, WORLD, crf="23") as frames:
        frames[:] = [(f + rng.normal(0, 4, f.shape)).clip(0, 255).astype(np.uint8) for f in frames]
        frames[span(1)] = [frames[LENGTH]] * LENGTH
    assert damage(small, "deep") == [("camera-frozen", [1])]


@pytest.mark.parametrize(
    ("frames_hit", "depth"), [(span(1), "default"), (span(1, 0, 1), "default"), (span(1, 5, 7), "deep")]
)
def test_blank_frames(small, frames_hit, depth):
    with edit_frames(small, WRIST) as frames:
        frames[frames_hit] = [np.zeros_like(frame) for frame in frames[frames_hit]]
    assert damage(small, depth) == [("frames-blank", [1])]


@pytest.mark.parametrize("camera", BOTH)
def test_frame_0_from_the_previous_episode(small, camera):
    with edit_frames(small, camera) as frames:
        for episode in (1, 2, 3):
            frames[episode * LENGTH] = frames[episode * LENGTH - 1]
    assert damage(small) == damage(small, "deep") == [("first-frame-stale", [1, 2, 3])]


def test_frame_0_from_an_attempt_that_was_not_kept(small):
    for camera in BOTH:
        with edit_frames(small, camera) as frames:
            frames[0] = frames[span(1)][-1]
    assert alarms(small) == ["first-frame-stale"]


@pytest.mark.parametrize("foreign", [span(3, 10, 11), span(3, 10, 14), span(3, 12)])
def test_frames_of_another_episode_mixed_in(small, foreign):
    with edit_frames(small, WORLD) as frames:
        frames[foreign.start - 2 * LENGTH : foreign.stop - 2 * LENGTH] = frames[foreign]
    assert damage(small, "deep") == [("video-cut", [1])]


def test_cameras_swapped_in_one_episode(small):
    without_image_statistics(small)
    with edit_frames(small, WORLD) as world, edit_frames(small, WRIST) as wrist:
        world[span(2)], wrist[span(2)] = wrist[span(2)], world[span(2)]
    assert damage(small) == [("camera-swapped", [2])]


def test_cameras_swapped_throughout(small):
    world, wrist = (small / video(camera) for camera in BOTH)
    contents = world.read_bytes(), wrist.read_bytes()
    wrist.write_bytes(contents[0])
    world.write_bytes(contents[1])
    assert damage(small) == [("frames-unlike-record", ALL)]


def test_one_video_under_two_cameras(small):
    shutil.copy(small / video(WORLD), small / video(WRIST))
    assert damage(small) == [("camera-duplicate", ALL)]


@pytest.mark.parametrize("source", [0, 3])
def test_one_episode_with_the_video_of_another(small, source):
    with edit_frames(small, WRIST) as frames:
        frames[span(1)] = frames[span(source)]
    assert damage(small) == [("frames-repeated", sorted([source, 1]))]


def swap_episodes(root, a, b):
    for camera in BOTH:
        with edit_frames(root, camera) as frames:
            frames[span(a)], frames[span(b)] = frames[span(b)], frames[span(a)]


def test_episodes_swapped_across_groups(small):
    swap_episodes(small, 1, 2)
    assert damage(small) == [("frames-unlike-record", [1, 2])]
    without_image_statistics(small)
    ((rule, episodes),) = damage(small)
    assert rule == "episode-unlike-group" and {1, 2} <= set(episodes)


def test_a_signature_tells_episodes_of_one_group_apart(tmp_path):
    root = copy_dataset(SAMPLES / "l11_banana_dr", tmp_path / "sample")
    with edit_rows(root / EPISODES) as rows:
        for name in (f"videos/{WORLD}/from_timestamp", f"videos/{WORLD}/to_timestamp"):
            rows[0][name], rows[1][name] = rows[1][name], rows[0][name]
    assert damage(root) == [("frames-unlike-record", [0, 1])]


@pytest.mark.parametrize(("dataset", "episode"), [("small", 2), ("heavy", 4)])
def test_an_episode_filed_under_the_wrong_group(request, dataset, episode):
    root = request.getfixturevalue(dataset)
    with edit_json(root / SIDECAR) as sidecar:
        kept = [attempt for attempt in sidecar["attempts"] if attempt["committed"]]
        kept[episode] |= {key: kept[0][key] for key in ("appearance_domain_index", "appearance_seed")}
    assert damage(root) == [("episode-unlike-group", [episode])]


@pytest.mark.parametrize(("jitter", "expected"), [(0.15, [("groups-look-alike", [])]), (0.0, []), (0.01, [])])
def test_groups_that_look_the_same(heavy, small, jitter, expected):
    """The four episodes of one real scene, filed as two groups."""
    for path in (DATA, EPISODES):
        with edit_rows(heavy / path) as rows:
            rows[:] = [row for row in rows if row["episode_index"] < 4]
    with edit_json(small / SIDECAR) as sidecar:
        sidecar["requested"]["appearance"]["table_color_jitter"] = jitter
    shutil.copy(small / SIDECAR, heavy / SIDECAR)
    assert [
        found for found in damage(heavy) if found[0] not in ("totals-wrong", "splits-stale", "stats-mismatch")
    ] == expected


@pytest.fixture
def pusht(tmp_path):
    return copy_dataset(SAMPLES / "pusht", tmp_path / "pusht")


def test_a_freeze_of_one_small_object_on_white(pusht):
    with edit_rows(pusht / EPISODES) as rows:
        first = rows[3]["dataset_from_index"]
    with edit_frames(pusht, PUSHT, fps=10) as frames:
        frames[first + 2 : first + 16] = [frames[first + 2]] * 14
    assert damage(pusht, "deep") == [("camera-frozen", [3])]


def test_clips_that_are_missing_cut_or_corrupt(pusht):
    clips = sorted(pusht.glob("attempts/*/*/*.mp4"))
    clips[0].unlink()
    cut(clips[1])
    spoil_packet(clips[2], len(read_frames(clips[2])) // 3)
    clips[3].with_name("trace.parquet").write_text("no table")
    (finding,) = damage_report(pusht).findings
    assert (finding.rule, finding.severity) == ("clip-unreadable", "warning")
    assert finding.attempts == sorted(int(clip.parent.name) for clip in clips[:4])
