from itertools import product

import numpy as np
import pytest
from PIL import Image

from dr_audit.audit.rules.verdict import Waiver
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.audit.sources.frames import source as frame_source
from support import FIXTURES, WORLD, WRIST, run, run_json, video
from support.leaks import (
    TIME_CHANGES,
    VALUE_CHANGES,
    each_column,
    filmed,
    leakage,
    leaks,
    noisy,
    recorded,
    scene,
)
from support.synthetic import trajectories, write_dataset

HEAVY = FIXTURES / "heavy_banana"
VECTORS = ("observation.state", "action")


def leak(*episodes, severity="error"):
    return [("content-leak", severity, list(episodes))]


@pytest.fixture(scope="module")
def heavy_values():
    dataset = open_dataset(HEAVY)
    return [{name: dataset.values(index)[name] for name in VECTORS} for index in dataset.episodes]


@pytest.mark.parametrize(("values", "time"), list(product(VALUE_CHANGES, TIME_CHANGES)))
def test_any_copy_of_a_real_episode_is_found_without_frames(tmp_path, heavy_values, values, time):
    original = len(values) * len(time) % 16
    copy = each_column(lambda m: VALUE_CHANGES[values](TIME_CHANGES[time](m)))(heavy_values[original])
    write_dataset(tmp_path, [*heavy_values, copy])
    assert leaks(tmp_path, eval="12:" if original < 12 else "16") == leak(original, 16)


@pytest.mark.parametrize(("size", "codec"), [((320, 180), "libx264"), ((128, 96), "libx264")])
def test_reencoded_copies_in_another_dataset_are_named_in_its_numbering(tmp_path, heavy_values, size, codec):
    made = [(9, "noise", "both cut"), (3, "exact", "whole"), (14, "rounded", "delayed")]
    dataset = open_dataset(HEAVY)
    with FrameSource(dataset) as source:

        def camera(key):
            def render(index, values):
                original, _, time = made[index]
                for frame in TIME_CHANGES[time](np.arange(33)):
                    rgb = source.picture(episode_footage(dataset, original), key, frame).rgb
                    yield np.asarray(Image.fromarray(rgb).resize(size))

            return render

        copies = [
            each_column(lambda m, v=values, t=time: VALUE_CHANGES[v](TIME_CHANGES[t](m)))(
                heavy_values[original]
            )
            for original, values, time in made
        ]
        write_dataset(
            tmp_path, copies, fps=5, cameras={key: camera(key) for key in (WORLD, WRIST)}, codec=codec
        )
    report = leakage(HEAVY, eval_dataset=str(tmp_path), claim="in-distribution")
    (finding,) = [each for each in report.findings if each.severity != "info"]
    assert (finding.rule, finding.severity) == ("content-leak", "error")
    assert (finding.episodes, finding.eval_episodes) == ([3, 9, 14], [0, 1, 2])
    pairs = [(pair.train, pair.eval, pair.in_eval_dataset, pair.shift) for pair in finding.pairs]
    assert pairs == [(3, 1, True, 0), (9, 0, True, -4), (14, 2, True, 3)]
    assert all("frames agree on every camera" in line for line in finding.evidence)


@pytest.mark.parametrize("name", ["heavy_banana", "l11_banana_dr"])
@pytest.mark.parametrize("depth", ["quick", "default"])
def test_the_real_datasets_have_no_copies(name, depth):
    assert leaks(FIXTURES / name, depth=depth, eval="1,3", claim="in-distribution") == []


def test_a_copy_is_found_whatever_its_provenance_claims(tmp_path):
    episodes = list(trajectories(8))
    root = recorded(tmp_path / "d", episodes=[*episodes, episodes[2]])
    assert leaks(root, eval="6:") == leak(2, 8)


def test_a_copy_with_its_originals_provenance_is_one_finding(tmp_path):
    episodes, same = list(trajectories(4)), [0, 1, 2, 3, 1]
    draws = [{"friction_ratio": 0.8 + i / 10, "object.x": 0.4 + i / 30} for i in same]
    root = recorded(
        tmp_path / "d", episodes=[episodes[i] for i in same], seed=same, group=[0, 0, 1, 1, 0], draws=draws
    )
    assert leaks(root, eval="2:") == [("seed-leak", "error", [1, 4])]
    assert "hold the same content" in leakage(root, eval="2:").findings[0].message
    assert leaks(root, eval="2:", waivers=[Waiver("seed-leak", "known")]) == leak(1, 4)


def test_a_dataset_merged_with_a_noisy_copy_of_itself(tmp_path):
    episodes = list(trajectories(20))
    write_dataset(tmp_path, [*episodes, *map(each_column(noisy(1e-3)), episodes)])
    (finding,) = [each for each in leakage(tmp_path, eval="20:").findings if each.severity != "info"]
    assert [(pair.train, pair.eval) for pair in finding.pairs] == [(i, i + 20) for i in range(20)]


def test_one_episode_copied_many_times_with_noise(tmp_path):
    episodes = list(trajectories(30))
    write_dataset(tmp_path, [*episodes, *map(each_column(noisy(1e-3)), [episodes[4]] * 2)])
    assert leaks(tmp_path, eval="30:") == leak(4, 30, 31)


def test_copies_within_one_side_or_without_a_split_are_a_warning(tmp_path):
    episodes = list(trajectories(6))
    write_dataset(tmp_path, [*episodes, episodes[1]])
    duplicates = [("duplicate-episodes", "warning", [1, 6])]
    assert leaks(tmp_path) == leaks(tmp_path, eval="3") == duplicates


@pytest.mark.parametrize(
    "other",
    [scene(table=(100, 100, 70)), scene(fruit=(230, 150, 40)), scene(zoom=1.04)],
    ids=["table", "small object", "field of view"],
)
def test_an_equal_trajectory_under_another_appearance_is_no_copy(tmp_path, other):
    episodes = list(trajectories(4))
    filmed(tmp_path, [*episodes, episodes[0], episodes[1]], [scene()] * 4 + [other, scene()])
    assert leaks(tmp_path, eval="5") == leak(1, 5)
    assert leaks(tmp_path, eval="4")[0] == leak(0, 4, severity="warning")[0]


@pytest.mark.parametrize(
    "change",
    [lambda m: m[::2], lambda m: m[1::3], lambda m: m.repeat(2, axis=0), lambda m: m[30:42]],
    ids=["half rate", "a third", "doubled", "a short piece"],
)
def test_a_trajectory_at_another_rate_is_found_and_split_keeps_it_together(tmp_path, change):
    episodes = list(trajectories(9, length=60))
    write_dataset(root := tmp_path / "d", [*episodes, each_column(change)(episodes[2])])
    assert leaks(root, eval="7:") == leak(2, 9, severity="warning")
    file = tmp_path / "split.json"
    assert (
        run("split", root, "--claim", "in-distribution", "--eval-fraction", 0.3, "--output", file).exit_code
        == 0
    )
    findings = run_json("check", root, "--split", file)["findings"]
    assert "content-leak" not in [finding["rule"] for finding in findings]


def test_motions_that_are_each_filmed_many_times_are_only_noted(tmp_path):
    scenes = [scene(table=(40 + 60 * (index // 3), 90, 60)) for index in range(9)]
    filmed(tmp_path, list(trajectories(3, length=12)) * 3, scenes)
    assert leaks(tmp_path, eval="6:") == []
    assert "content-leak" in [finding.rule for finding in leakage(tmp_path, eval="6:").findings]


def test_among_many_appearances_of_one_trajectory_the_copy_is_found(tmp_path):
    scenes = [scene(table=(40 + 25 * (i % 6), 40 + 25 * (i // 6), 90)) for i in range(30)]
    filmed(tmp_path, list(trajectories(1, length=12)) * 31, [*scenes, scenes[7]])
    assert leaks(tmp_path, eval="20:") == leak(7, 30)


def test_every_camera_must_agree(tmp_path):
    episodes = list(trajectories(3))
    cameras = {
        WRIST: lambda index, values: scene()(values),
        WORLD: lambda index, values: scene(table=(60 + 30 * index, 90, 60))(values),
    }
    write_dataset(tmp_path, [*episodes, episodes[0]], cameras=cameras)
    assert leaks(tmp_path, eval="3") == leak(0, 3, severity="warning")


def test_without_frames_the_provenance_may_show_that_only_appearance_differs(tmp_path):
    episodes, scenes = list(trajectories(4)), [0, 1, 2, 3] * 2
    draws = [{"friction_ratio": 0.8 + i / 10, "object.x": 0.4 + i / 30} for i in scenes]
    twice = [episodes[i] for i in scenes]
    assert (
        leaks(recorded(tmp_path / "a", episodes=twice, group=[0] * 4 + [1] * 4, draws=draws), eval="4:") == []
    )
    one_look = recorded(tmp_path / "b", episodes=twice, group=[0] * 8, draws=draws)
    assert leaks(one_look, eval="4:", claim="in-distribution") == leak(*range(8))


def test_quick_touches_no_video_and_says_so(tmp_path, monkeypatch):
    episodes = list(trajectories(4))
    filmed(tmp_path, [*episodes, episodes[0]], [scene()] * 5)
    monkeypatch.delattr(frame_source, "VideoReader")
    report = leakage(tmp_path, eval="4", depth="quick")
    assert (report.findings[0].rule, report.findings[0].episodes) == ("content-leak", [0, 4])
    assert any("--quick" in each.reason for each in report.skipped if each.rule == "content-leak")


def test_unreadable_frames_leave_it_to_the_values(tmp_path):
    episodes = list(trajectories(4))
    filmed(tmp_path, [*episodes, episodes[0]], [scene()] * 5)
    (tmp_path / video("observation.images.top")).unlink()
    assert leaks(tmp_path, eval="4") == leak(0, 4)


def test_sides_with_no_feature_in_common_cannot_be_verified(tmp_path):
    write_dataset(tmp_path / "a", trajectories(3))
    write_dataset(tmp_path / "b", trajectories(3, width=5))
    assert leakage(tmp_path / "a", eval_dataset=str(tmp_path / "b")).exit_status == 2


def test_values_that_are_not_finite_hide_no_copy(tmp_path):
    episodes = list(trajectories(8))
    episodes[0]["action"][3] = np.nan
    episodes[1]["action"][5] = 1e30
    write_dataset(tmp_path, [*episodes, each_column(lambda m: m[3:])(episodes[2])])
    assert leaks(tmp_path, eval="8") == leak(2, 8)


def test_episodes_too_short_to_align_are_still_compared_exactly(tmp_path):
    episodes = [
        each_column(lambda m, n=n: m[10 : 10 + n])(e) for n, e in zip([1, 2, 1], trajectories(3), strict=True)
    ]
    write_dataset(tmp_path, [*episodes, episodes[1]])
    assert leaks(tmp_path, eval="2:") == leak(1, 3)
