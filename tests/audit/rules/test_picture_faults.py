"""Faults that only the pictures show, each beside a healthy scene that resembles it."""

import numpy as np
import pytest

from dr_audit.audit.rules import all_rules
from dr_audit.audit.rules.verdict import judge, run_rules
from dr_audit.audit.sources.frames import FrameSource
from support.audits import audit_of, rules_where
from support.damage import edit_frames
from support.tabletop import FRONT, LENGTH, SIDE, tabletop

ALL, EARLY, LATE = list(range(12)), list(range(6)), list(range(6, 12))


def report_of(root, depth="default"):
    audit = audit_of(root, depth)
    report = judge(audit, run_rules(audit, rules_where(lambda rule: ".pixels." in rule.check.__module__)))
    assert not [skipped for skipped in report.skipped if skipped.blocking], report.skipped
    return report


def found(root, depth="default"):
    findings = report_of(root, depth).findings
    assert all(finding.frames and finding.remedy.startswith("Look at") for finding in findings)
    return [(finding.rule, finding.cohorts or finding.episodes) for finding in findings]


def unchecked(root):
    return [skipped.reason for skipped in report_of(root).skipped if skipped.rule == "draw-not-shown"]


@pytest.mark.parametrize("depth", ["default", "deep"])
def test_a_healthy_scene_in_many_looks(tmp_path, depth):
    report = report_of(tabletop(tmp_path, cameras=(FRONT, SIDE)), depth)
    assert not report.findings and "draw-not-shown" in report.passed


@pytest.mark.parametrize(
    ("name", "episodes"), [("table", ALL), ("table", LATE), ("table", EARLY), ("light", ALL)]
)
def test_a_draw_that_is_not_applied_while_another_is(tmp_path, name, episodes):
    assert found(tabletop(tmp_path, unapplied={name: episodes})) == [("draw-not-shown", episodes)]


@pytest.mark.parametrize("name", ["object_colour", "wall"])
def test_a_colour_that_may_be_out_of_sight_is_listed_and_not_warned_of(tmp_path, name):
    assert found(tabletop(tmp_path, unseen=name)) == []
    assert unchecked(tmp_path) == [f"the pictures cannot tell whether {name} took effect"]


@pytest.mark.parametrize("episodes", [[3, 8], LATE, ALL])
def test_the_draws_tell_in_which_episodes_red_and_blue_are_swapped(tmp_path, episodes):
    tabletop(tmp_path, episodes, lambda frames: frames[..., ::-1])
    assert found(tmp_path) == [("colours-swapped", episodes)]


def test_without_draws_both_orders_of_colour_are_named(tmp_path):
    tabletop(tmp_path, LATE, lambda frames: frames[..., ::-1], drawn=False, unapplied={"table": ALL})
    assert found(tmp_path) == [("colours-swapped", [EARLY, LATE])]


def test_colours_that_vary_without_a_record_are_no_swap(tmp_path):
    assert found(tabletop(tmp_path, drawn=False)) == []


@pytest.mark.parametrize("axes", [1, (1, 2)])
def test_half_of_the_episodes_upside_down(tmp_path, axes):
    tabletop(tmp_path, LATE, lambda frames: np.flip(frames, axes))
    assert found(tmp_path) == [("frames-flipped", [EARLY, LATE])]


def test_cameras_swapped_in_half_of_the_episodes(tmp_path):
    tabletop(tmp_path, cameras=(FRONT, SIDE), swapped=LATE)
    assert found(tmp_path) == [("camera-swapped", [EARLY, LATE])]


@pytest.mark.parametrize(("lag", "episodes"), [(3, ALL), (3, [2, 7]), (1, ALL)])
def test_pictures_that_trail_by_more_than_a_frame(tmp_path, lag, episodes):
    tabletop(tmp_path, episodes, lambda frames: frames[(np.arange(LENGTH) - lag).clip(0)])
    assert found(tmp_path) == [("frames-trail-rows", episodes)] * (lag > 1)


@pytest.mark.parametrize("depth", ["default", "deep"])
def test_a_last_frame_from_after_the_reset(tmp_path, depth):
    assert found(tabletop(tmp_path, ends_on_next=LATE), depth) == [("last-frame-reset", LATE)]


@pytest.mark.parametrize(
    ("width", "keyframe_every", "is_stale"), [(28, LENGTH, True), (28, 7, False), (64, 7, True)]
)
def test_a_slight_leap_counts_only_if_frame_0_is_a_keyframe(tmp_path, width, keyframe_every, is_stale):
    tabletop(tmp_path, drawn=False)
    with edit_frames(tmp_path, FRONT, fps=10, g=str(keyframe_every), sc_threshold="0", crf="10") as frames:
        frames[5 * LENGTH][:8, :width] = 0
    assert found(tmp_path) == [("first-frame-stale", [5])] * is_stale


def test_a_robot_that_goes_home_in_one_unchanging_scene(tmp_path):
    assert (
        found(tabletop(tmp_path, drawn=False, unapplied={"table": ALL, "light": ALL}, returns=True), "deep")
        == []
    )


def test_one_video_in_every_episode_costs_a_few_frames_of_each_however_often_it_is_asked(
    tmp_path, monkeypatch
):
    films, decoded, decode = [], [], FrameSource.decode
    tabletop(tmp_path, ALL, lambda frames: films.append(frames) or films[0], drawn=False)
    monkeypatch.setattr(FrameSource, "decode", lambda *given: decoded.append(given[1:]) or decode(*given))
    audit = audit_of(tmp_path)
    for _ in range(2):
        (finding,) = all_rules()["frames-repeated"].check(audit)
        assert sorted(finding.episodes) == ALL
    assert len(set(decoded)) == len(decoded) == 4 * len(ALL)


def test_black_frames_with_specks(tmp_path):
    specks = np.random.default_rng(0).random((LENGTH, 48, 64, 1)) < 0.002
    assert found(tabletop(tmp_path, [4], lambda frames: frames * specks)) == [("frames-blank", [4])]


def test_a_bright_robot_on_black_is_not_blank(tmp_path):
    tabletop(tmp_path, ALL, lambda frames: frames * (frames.min(axis=-1, keepdims=True) > 245), drawn=False)
    assert found(tmp_path) == []


@pytest.mark.parametrize("episodes", [[5], ALL])
def test_a_freeze_to_the_end(tmp_path, episodes):
    tabletop(tmp_path, episodes, lambda frames: frames[np.arange(LENGTH).clip(max=6)])
    assert found(tmp_path) == [("camera-frozen", episodes)]


@pytest.mark.parametrize("depth", ["default", "deep"])
def test_a_robot_in_the_tables_colour_is_no_freeze(tmp_path, depth):
    assert found(tabletop(tmp_path, camouflaged=[2, 3]), depth) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("push", []),
        ("push-friction_unapplied", []),
        ("push-colour_unapplied", [("draw-not-shown", list(range(24)))]),
        ("push-bgr", [("colours-swapped", list(range(12, 24)))]),
    ],
)
def test_a_box_pushed_in_mujoco(shared, name, expected):
    assert found(shared(f"mujoco/{name}"), "deep") == expected
