import numpy as np
import pytest

from dr_audit.audit.rules.verdict import check
from support import INFO, edit_json, video
from support.audits import alarms, audit_of
from support.depth import DEPTH, LENGTH, millimetres, scene, write_depth

STORAGES = ["video", "image", "array"]


def found(root):
    """Every alarm of the whole check, so that one cause is seen to give one finding."""
    report = check(audit_of(root))
    assert not [skipped for skipped in report.skipped if skipped.blocking]
    return [f for f in report.findings if f.severity != "info" and f.rule != "provenance-missing"]


def only(root, rule):
    (finding,) = found(root)
    assert finding.rule == rule
    return finding


def metres(episode):
    return scene(episode)[1].astype(np.float32)


def with_share(share, value):
    def values(episode):
        frames = millimetres(episode)
        frames[:, :, : round(64 * share)] = value
        return frames

    return values


def test_what_lerobot_wrote_is_healthy_and_fully_checked(depth_ramp):
    assert alarms(depth_ramp) == ["provenance-missing"]
    assert not [
        skipped for skipped in check(audit_of(depth_ramp)).skipped if skipped.rule.startswith("depth")
    ]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("values", [metres, with_share(0.3, 0)])
def test_healthy_depth(tmp_path, storage, values):
    assert not found(write_depth(tmp_path, values, storage))


@pytest.mark.parametrize("storage", ["image", "array"])
def test_unmarked_millimetres_are_only_noted(tmp_path, storage):
    root = write_depth(
        tmp_path, lambda episode: np.stack([millimetres(episode)] * 3, -1), storage, marked=False
    )
    assert not found(root)
    assert [f.severity for f in check(audit_of(root)).findings if f.rule == "depth-unit"] == ["info"]


@pytest.mark.parametrize("unit", [None, "cm", ["m"]])
def test_no_usable_unit(depth_ramp, unit):
    with edit_json(depth_ramp / INFO) as info:
        info["features"][DEPTH]["info"]["depth_unit"] = unit
    only(depth_ramp, "depth-unit")


@pytest.mark.parametrize("storage", ["video", "image"])
@pytest.mark.parametrize(
    ("values", "unit"),
    [
        (lambda episode: 1000 * metres(episode), None),
        (lambda episode: metres(episode).round().astype(np.uint16), None),
        (millimetres, "m"),
        (metres, "mm"),
    ],
)
def test_the_wrong_unit(tmp_path, storage, values, unit):
    assert "wrong unit" in only(write_depth(tmp_path, values, storage, unit=unit), "depth-unit").message


@pytest.mark.parametrize("storage", ["video", "image"])
@pytest.mark.parametrize("value", [0, 20_000, 65_535])
def test_mostly_invalid_or_clipped(tmp_path, storage, value):
    root = write_depth(tmp_path, lambda e: with_share(0.75 * (e == 1), value)(e), storage)
    assert only(root, "depth-invalid").episodes == [1]


def test_a_flat_table_is_not_a_far_plane(tmp_path):
    assert not found(
        write_depth(tmp_path, lambda e: np.where(millimetres(e) > 500, 1000, 500).astype(np.uint16))
    )


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("marked", [True, False])
def test_eight_bits(tmp_path, storage, marked):
    root = write_depth(tmp_path, lambda e: (metres(e) * 127).astype(np.uint8), storage, marked=marked)
    assert "8 bits" in only(root, "depth-degraded").message


@pytest.mark.parametrize("storage", ["video", "image"])
def test_depth_that_went_through_eight_bits(tmp_path, storage):
    root = write_depth(tmp_path, lambda e: (metres(e) / 8 * 255).round() * 8 / 255, storage)
    assert "went through 8 bits" in only(root, "depth-degraded").message


def test_a_lossy_codec_whatever_the_metadata_says(tmp_path):
    root = write_depth(tmp_path, x265="crf=30:log-level=none")
    with edit_json(root / INFO) as info:
        info["features"][DEPTH]["info"]["video.extra_options"] = {"x265-params": "lossless=1"}
    assert "lossy" in only(root, "depth-degraded").message


@pytest.mark.parametrize(
    "change",
    [None, {"std": [[[0.0]]]}, {"mean": [[[4.3]]], "min": [[[2.0]]], "max": [[[5.6]]], "std": [[[0.9]]]}],
)
def test_no_usable_statistics(tmp_path, change):
    with edit_json(write_depth(tmp_path) / "meta/stats.json") as stats:
        own = stats.pop(DEPTH)
        stats |= {DEPTH: own | change} if change else {}
    only(tmp_path, "depth-stats-missing")


def test_no_statistics_at_all_is_one_finding(depth_ramp):
    (depth_ramp / "meta/stats.json").unlink()
    only(depth_ramp, "stats-missing")


@pytest.mark.parametrize(("lag", "words"), [(1, "1 frame behind"), (-3, "3 frames ahead of")])
def test_out_of_step(tmp_path, lag, words):
    root = write_depth(tmp_path, lambda e: millimetres(e, frames=np.arange(LENGTH) - lag * (e > 0)))
    finding = only(root, "depth-out-of-step")
    assert words in finding.message and finding.episodes == [1, 2]


@pytest.mark.parametrize("beside", [-4, 3])
def test_a_second_lens_is_not_a_delay(tmp_path, beside):
    assert not found(write_depth(tmp_path, lambda episode: millimetres(episode, beside=beside)))


def test_quick_touches_no_video_and_says_so(depth_ramp):
    (depth_ramp / video(DEPTH)).write_bytes(b"not a video")
    report = check(audit_of(depth_ramp, "quick"))
    assert [finding.rule for finding in report.findings] == ["provenance-missing"]
    assert {s.rule for s in report.skipped} >= {"depth-invalid", "depth-degraded", "depth-out-of-step"}
