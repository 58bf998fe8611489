"""Datasets that other people's programs wrote, with the oddities that those have."""

import re
import shutil

import pyarrow.parquet as pq
import pytest

from dr_audit import audit
from dr_audit.audit.rules import all_rules
from dr_audit.audit.rules.integrity.common import state_column
from support import DATA, EPISODES, INFO, SIDECAR, WORLD, WRIST, edit_json, run, run_json, video
from support.damage import edit_frames, shrunk, span


def check(root, **options):
    report = audit.open(root, config=False).check(ignore="provenance-missing", **options)
    assert report.error is None
    return {finding.rule: finding for finding in report.findings}, {s.rule: s.reason for s in report.skipped}


@pytest.mark.parametrize(("key", "severity"), [("data_path", "warning"), ("video_path", "error")])
def test_a_template_with_an_unknown_field_is_one_finding(l11, key, severity):
    with edit_json(l11 / INFO) as info:
        info[key] = info[key].rpartition("/")[0] + "/{episode_file}"
    findings, _ = check(l11, quick=True)
    assert {name: finding.severity for name, finding in findings.items()} == {"path-template": severity}
    assert f"{key} in meta/info.json has {{episode_file}}" in findings["path-template"].message
    assert run_json("sql", l11, "SELECT count(*) AS n FROM frames") == [{"n": 132}]


def _label_as_v2(root):
    with edit_json(root / INFO) as info:
        info["codebase_version"] = "v2.1"


def _swap_folders(root):
    (root / "videos/chunk-000").mkdir()
    (root / video(WRIST)).parent.rename(root / "videos/chunk-000" / WRIST)


@pytest.mark.parametrize(
    ("change", "found", "remedy"),
    [
        (_label_as_v2, EPISODES, "laid out as LeRobot v3.0"),
        (
            lambda root: (root / EPISODES).rename(root / "meta/episodes.parquet"),
            "episodes.parquet",
            "Move it",
        ),
        (lambda root: (root / EPISODES).rename(root / "meta/episodes.jsonl"), "episodes.jsonl", "v2.1"),
        (_swap_folders, f"videos/chunk-000/{WRIST}", "`video_path`"),
        (lambda root: (root / EPISODES).unlink(), "is missing", "Download"),
    ],
)
def test_a_file_in_another_layout_is_not_to_be_downloaded_again(l11, change, found, remedy):
    change(l11)
    findings, _ = check(l11, quick=change is not _swap_folders)
    assert "file-missing" in findings
    assert all(found in each.message and remedy in each.remedy for each in findings.values())


def test_an_absent_camera_leaves_the_other_checked(tmp_path):
    l11 = shrunk("l11_banana_dr", tmp_path / "l11")
    (l11 / video(WRIST)).unlink()
    findings, skipped = check(l11)
    assert list(findings) == ["file-missing"]
    assert skipped["frames-blank"] == (
        "the frames of wrist in episodes 0-3 are unreadable or misaligned; the other cameras were checked"
    )
    with edit_frames(l11, WORLD) as frames:
        frames[span(2)] = [frames[span(2)][0]] * len(frames[span(2)])
    assert check(l11)[0]["camera-frozen"].episodes == [2]


def test_depth_is_not_compared_with_videos_that_are_absent(depth_ramp):
    shutil.rmtree(depth_ramp / "videos")
    report = audit.open(depth_ramp, config=False).check(ignore="provenance-missing")
    assert [finding.rule for finding in report.findings] == ["file-missing"]
    reasons = [s.reason for s in report.skipped if s.rule == "depth-out-of-step" and "depth_h" in s.reason]
    assert reasons == ["observation.depth_h or observation.images.head cannot be read in episodes 0-2"]


@pytest.mark.parametrize(
    ("name", "is_state"),
    [("state.joints", True), ("observation.joint_pos", True), ("qpos", True), ("action.joints", False)],
)
def test_the_state_is_found_under_other_names(l11, name, is_state):
    pq.write_table(pq.read_table(l11 / DATA).rename_columns({"observation.state": name}), l11 / DATA)
    with edit_json(l11 / INFO) as info:
        info["features"][name] = info["features"].pop("observation.state")
    assert state_column(audit.open(l11).catalog.dataset) == (name if is_state else None)


def test_no_remedy_about_rows_or_frames_takes_a_simulator_for_granted():
    for rule in all_rules().values():
        if rule.family == "integrity" or rule.name.startswith("depth"):
            remedy = rule.explanation.partition("Remedy:")[2]
            assert remedy and not re.search("simulat|render|plane", remedy), rule.name


def test_no_provenance_is_an_error_only_to_check(l11):
    (l11 / SIDECAR).unlink()
    for result in (run("show", l11), run("show", l11, "--episode", 1), run("sql", l11, "FROM episodes")):
        assert result.exit_code == 0 and "error" not in result.output.replace(str(l11), "")
    result = run("check", l11, "--quick")
    assert result.exit_code == 1 and "error provenance-missing" in result.stdout
