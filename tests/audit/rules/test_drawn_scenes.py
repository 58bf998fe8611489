"""Rules that hold pictures against values and provenance, on small drawn scenes."""

import numpy as np
import pytest

from support.audits import alarms, findings_of, only
from support.draws import course_dataset
from support.leaks import recorded, scene
from support.synthetic import trajectories

TABLES = [(120, 90, 60), (60, 140, 90), (170, 70, 110), (90, 100, 170)]
CAMERA = "observation.images.top"


def fingers(values):
    """The scene behind two fingers, which snap shut with the gripper."""
    for frame, state in zip(scene()(values), values["observation.state"], strict=True):
        gap = 30 if state[-1] > 0.02 else 8
        frame[40:, 48 - gap - 8 : 48 - gap] = frame[40:, 48 + gap : 48 + gap + 8] = 20
        yield frame


def course(root, tables, jitter=0):
    """Six episodes in three groups, with a camera that is moved by up to `jitter` pixels."""

    def render(index, values):
        shift = np.random.default_rng(index).integers(-jitter, jitter + 1, 2)
        return (np.roll(frame, shift, (0, 1)) for frame in scene(tables[index // 2])(values))

    return course_dataset(root, "++++++", cameras={CAMERA: render})


def test_a_gripper_that_snaps_shut_is_no_cut(tmp_path):
    recorded(tmp_path, 4, scenes=[fingers] * 4, group=[0] * 4)
    assert alarms(tmp_path, depth="deep") == []


def test_another_scene_at_that_same_frame_is_one(tmp_path):
    def spliced(values):
        return [*list(fingers(values))[:15], *list(scene(TABLES[1])(values))[15:]]

    recorded(tmp_path, 4, scenes=[fingers] * 3 + [spliced], group=[None] * 4)
    assert only("video-cut", tmp_path, depth="deep").episodes == [3]


@pytest.mark.parametrize("stolen", [True, False])
def test_the_start_of_a_longer_episodes_video(tmp_path, stolen):
    episodes = [{name: rows[: 30 - n] for name, rows in e.items()} for n, e in enumerate(trajectories(4))]
    source = episodes[0 if stolen else 2]
    scenes = [scene(), scene(), lambda values: list(scene()(source))[:28], scene()]
    recorded(tmp_path, episodes=episodes, scenes=scenes, group=[0] * 4)
    assert [finding.episodes for finding in findings_of("frames-repeated", tmp_path)] == [[0, 2]] * stolen


@pytest.mark.parametrize(("tables", "found"), [([TABLES[0]] * 3, ["groups-look-alike"]), (TABLES, [])])
def test_camera_jitter_does_not_hide_that_groups_look_alike(tmp_path, tables, found):
    assert alarms(course(tmp_path, tables, jitter=5)) == found


@pytest.mark.parametrize(("last", "found"), [(1, ["group-lookalike"]), (2, [])])
def test_a_rebuild_that_did_not_take(tmp_path, last, found):
    assert alarms(course(tmp_path, [*TABLES[:2], TABLES[last]]), eval="4,5", claim="held-out") == found


@pytest.mark.parametrize(("ranges", "found"), [(None, ["reset-constant"]), ({}, [])])
def test_one_trajectory_under_several_looks_needs_equal_physics(tmp_path, ranges, found):
    recorded(tmp_path, episodes=list(trajectories(1)) * 4, scenes=[*map(scene, TABLES)], ranges=ranges)
    assert alarms(tmp_path, eval="3") == found


@pytest.mark.parametrize(("group", "found"), [(0, ["warning"]), (1, ["info"])])
def test_equal_values_under_other_frames_are_doubtful_within_one_look(tmp_path, group, found):
    episodes, scenes = list(trajectories(5)), [scene()] * 5 + [scene(TABLES[1])]
    recorded(tmp_path, episodes=[*episodes, episodes[0]], scenes=scenes, ranges={}, group=[0] * 5 + [group])
    assert [finding.severity for finding in findings_of("content-leak", tmp_path, eval="5")] == found
