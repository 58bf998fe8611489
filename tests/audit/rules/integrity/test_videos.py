"""Videos and embedded images that do not line up with their rows, or do not decode."""

import shutil

import numpy as np
import pytest

from support import DATA, EPISODES, FIXTURES, INFO, SAMPLES, WORLD, WRIST, edit_json, edit_rows, video
from support.damage import (
    LENGTH,
    damage,
    damage_report,
    edit_frames,
    edit_values,
    read_frames,
    span,
    spoil_packet,
    to_v2,
    v2_video,
    write_frames,
)

ALL = [0, 1, 2, 3]
HEALTHY = [FIXTURES / name for name in ("l11_banana_dr", "heavy_banana", "depth_ramp")] + sorted(
    info.parents[1] for info in SAMPLES.glob(f"*/{INFO}")
)


@pytest.mark.parametrize("depth", ["default", "deep"])
@pytest.mark.parametrize("root", HEALTHY, ids=lambda root: f"{root.parent.name}/{root.name}")
def test_healthy_datasets_are_clean(root, depth):
    assert damage_report(root, depth).findings == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cr5-v21", ["first-frame-stale", "timestamp-off-frames"]),  # row 0 is the last episode's last
        (
            "gr00t-gr1-v20",
            ["column-missing", "file-missing", "splits-stale", "timestamp-off-frames", "totals-wrong"],
        ),
        ("reachy2-rerun-v30", ["file-missing", "splits-stale", "totals-wrong"]),
    ],
)
def test_public_datasets_give_their_real_oddities(shared, name, expected):
    assert sorted(rule for rule, _ in damage(shared(f"public/{name}"))) == expected


def shift(entry, camera, start=0.0, end=0.0):
    entry[f"videos/{camera}/from_timestamp"] += start
    entry[f"videos/{camera}/to_timestamp"] += end


@pytest.mark.parametrize(
    ("change", "expected", "by_quick"),
    [
        (lambda rows: shift(rows[1], WRIST, end=-0.6), ("video-length", [1]), True),
        (lambda rows: shift(rows[3], WRIST, end=1), ("video-length", [3]), True),
        (lambda rows: shift(rows[2], WORLD, -1, -1), ("video-window-overlap", [1, 2]), True),
        (lambda rows: shift(rows[2], WORLD, -13.2, -13.2), ("video-window-overlap", [0, 2]), True),
        (
            lambda rows: rows[0].update({f"videos/{WORLD}/from_timestamp": None}),
            ("video-window-missing", [0]),
            True,
        ),
        (lambda rows: shift(rows[3], WORLD, 1, 1), ("video-ends-early", [3]), False),
        (lambda rows: shift(rows[3], WORLD, 100, 100), ("video-ends-early", [3]), False),
        (lambda rows: shift(rows[1], WORLD, 0.03, 0.03), ("video-off-grid", [1]), False),
        (lambda rows: shift(rows[3], WORLD, 0.1, 0.1), ("video-off-grid", [3]), False),
        (lambda rows: rows[1].update({f"videos/{WORLD}/file_index": 1}), ("file-missing", [1]), False),
    ],
)
def test_a_wrong_window(small, change, expected, by_quick):
    with edit_rows(small / EPISODES) as rows:
        change(rows)
    assert damage(small) == [expected]
    assert damage(small, "quick") == ([expected] if by_quick else [])


def test_quick_touches_no_video_and_says_so(small):
    shutil.rmtree(small / "videos")
    report = damage_report(small, "quick")
    assert report.findings == []
    assert {"frames-corrupt", "video-ends-early", "camera-frozen"} <= {each.rule for each in report.skipped}


def test_the_tail_of_a_discarded_attempt(small):
    for camera in (WORLD, WRIST):
        with edit_frames(small, camera) as frames, edit_rows(small / EPISODES) as rows:
            frames[2 * LENGTH : 2 * LENGTH] = frames[span(3, 28)]
            shift(rows[1], camera, end=1)
            for row in rows[2:]:
                shift(row, camera, 1, 1)
    assert damage(small, "deep") == [("video-length", [1])]


def test_frames_lost_from_the_middle_of_a_file(small):
    with edit_frames(small, WRIST) as frames:
        del frames[40:44]
    assert damage(small, "deep") == [("video-ends-early", [3])]


def test_holes_in_a_video(small):
    with edit_frames(small, WRIST, bf="0") as frames:
        frames[43:46] = [None] * 3
    assert damage(small) == [("video-frames-dropped", [1])]


def test_frames_that_no_episode_claims_are_only_noted(small):
    with edit_frames(small, WRIST) as frames:
        frames += frames[:7]
    (finding,) = damage_report(small, "deep").findings
    assert (finding.rule, finding.severity) == ("video-frames-unused", "info")


def test_wall_clock_timestamps_are_healthy_only_if_they_hit_their_frames(small):
    jitter = np.random.default_rng(0).integers(0, 40, 4 * LENGTH) * (np.arange(4 * LENGTH) % LENGTH > 0)
    with edit_values(small, "timestamp") as times:
        times += jitter / 1000
    assert damage(small) == [("timestamp-off-frames", ALL)]
    for camera in (WORLD, WRIST):
        with edit_frames(small, camera, ticks=(200 * np.arange(4 * LENGTH) + jitter).tolist(), bf="0"):
            pass
    assert damage(small, "deep") == []


@pytest.mark.parametrize("fps", [4, 10])
def test_a_video_at_another_rate(small, fps):
    with edit_frames(small, WORLD, fps=fps):
        pass
    assert damage(small) == [("video-fps", ALL)]


def test_a_video_of_another_size(small):
    with edit_frames(small, WORLD) as frames:
        frames[:] = [np.ascontiguousarray(frame[:80, :128]) for frame in frames]
    assert damage(small) == [("frame-size", ALL)]


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"video.codec": "av1"}, [("video-declaration", [])]),
        ({"video.fps": 30}, [("video-declaration", [])]),
        ({"video.width": 640}, [("video-declaration", [])]),
        ({"video.codec": "libx264"}, []),
        ({"video.codec": "avc1"}, []),
    ],
)
def test_a_camera_against_its_declaration(small, details, expected):
    with edit_json(small / INFO) as info:
        info["features"][WORLD]["info"] |= details
    assert damage(small) == expected


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {"g": "40", "bf": "3", "x264-params": "open-gop=1"}),
        ("libx265", {"g": "12", "preset": "ultrafast", "x265-params": "log-level=none"}),
    ],
)
def test_long_and_open_groups_of_pictures_are_healthy(small, codec, options):
    with edit_frames(small, WORLD, codec=codec, **options), edit_json(small / INFO) as info:
        info["features"][WORLD]["info"]["video.codec"] = codec
    assert damage(small) == damage(small, "deep") == []


@pytest.mark.parametrize("depth", ["default", "deep"])
@pytest.mark.parametrize(("dataset", "packet"), [("small", 44), ("small", 45), ("heavy", 44), ("heavy", 45)])
def test_a_corrupt_packet_between_the_samples(request, dataset, packet, depth):
    root = request.getfixturevalue(dataset)
    spoil_packet(root / video(WRIST), packet)
    assert damage(root, depth) == [("frames-corrupt", [1])]


def test_a_file_that_is_no_video(small):
    (small / video(WRIST)).write_bytes(b"<html>Not found</html>")
    report = damage_report(small)
    assert [(finding.rule, finding.episodes) for finding in report.findings] == [("frames-corrupt", ALL)]
    assert "camera-frozen" in {skipped.rule for skipped in report.skipped}


@pytest.mark.parametrize(
    ("frame", "cell", "depth"),
    [
        (15, {"bytes": b"\x89PNG\r\n\x1a\n", "path": "a.png"}, "default"),
        (14, None, "default"),
        (14, {"bytes": b"?"}, "deep"),
    ],
)
def test_an_embedded_image_that_does_not_decode(depth_ramp, frame, cell, depth):
    with edit_rows(depth_ramp / DATA) as rows:
        rows[frame]["observation.images.left"] = cell
    assert damage(depth_ramp, depth) == [("frames-corrupt", [1])]


@pytest.mark.parametrize("version", ["v2.1", "v2.0"])
def test_the_older_formats(small, version):
    assert damage(to_v2(small, version), "deep") == []
    path = small / v2_video(WRIST, 2)
    frames = read_frames(path)
    for changed, rule in [
        (frames[:-3], "video-length"),
        (frames + frames[:5], "video-length"),
        (frames[:9] + [None] * 3 + frames[12:], "video-frames-dropped"),
        ([frames[0]] * LENGTH, "camera-frozen"),
    ]:
        write_frames(path, changed, bf="0")
        assert damage(small) == [(rule, [2])]
