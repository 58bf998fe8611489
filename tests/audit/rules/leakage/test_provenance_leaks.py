import shlex

import numpy as np
import pytest

from dr_audit.audit.rules.verdict import Waiver
from dr_audit.schemas import Choice, Uniform
from support import FIXTURES, INFO, copy_dataset, edit_json, run, run_json
from support.leaks import leakage, leaks, recorded, scene
from support.synthetic import trajectories, write_dataset

L11 = FIXTURES / "l11_banana_dr"
PLAIN = ("--ignore", "provenance-missing")


def other_episodes(count=4, length=30):
    return list(trajectories(count, length, seed=1))


def test_the_courses_two_splits_pass_under_their_own_claims():
    assert run("check", L11, "--train", "0,1", "--eval", "2,3", "--claim", "held-out").exit_code == 0
    assert run("check", L11, "--train", "0,2", "--eval", "1,3", "--claim", "in-distribution").exit_code == 0


def test_a_leak_fails_names_the_episodes_and_prints_a_command_that_mends_it(tmp_path, monkeypatch):
    root = copy_dataset(L11, tmp_path / "it's a $dataset")
    monkeypatch.chdir(tmp_path)
    report = run_json("check", root, "--eval", "1,3", "--quick")
    finding = report["findings"][0]
    assert (report["exit_status"], finding["rule"], finding["episodes"]) == (1, "group-leak", [0, 1, 2, 3])
    assert [(pair["train"], pair["eval"]) for pair in finding["pairs"]] == [(0, 1), (2, 3)]
    assert "--claim in-distribution" in finding["remedy"]
    assert run(*shlex.split(finding["remedy"].split("`")[1])[1:]).exit_code == 0
    assert run("check", root, "--split", "split.json", "--quick").exit_code == 0


def test_lerobots_own_eval_split_cuts_through_a_group():
    assert leaks(L11, eval_split=0.25) == [("group-leak", "error", [2, 3])]
    assert leaks(L11, eval_split=0.5) == []


def test_an_episode_on_both_sides_is_one_finding():
    assert leaks(L11, train="0:3", eval="2:4") == [("episode-leak", "error", [2])]
    assert [rule for rule, *_ in leaks(L11, train="0:3", eval="1:4")] == ["episode-leak"]
    waived = [Waiver("episode-leak", "known")]
    assert leaks(L11, train="0:3", eval="2:4", waivers=waived) == [("group-leak", "error", [2])]


def test_another_leak_is_not_hidden_by_an_episode_on_both_sides():
    assert [rule for rule, *_ in leaks(L11, train="0,2", eval="1,2")] == ["episode-leak", "group-leak"]


def test_all_pairs_of_declared_splits_are_compared(l11):
    with edit_json(l11 / INFO) as info:
        info["splits"] = {"train": "0:2", "val": "2:3", "test": "3:4"}
    error, *notes = leakage(l11).findings
    assert error.message == "val episode 2 and test episode 3 share appearance group 1"
    assert "splits-not-trained" in [note.rule for note in notes]
    assert "splits-not-trained" not in [finding.rule for finding in leakage(l11, eval="2,3").findings]


def test_a_shared_attempt_seed(tmp_path):
    root = recorded(tmp_path / "d", 4, seed=[2**64 - 1, 5, 6, 2**64 - 1])
    assert leaks(root, eval="2,3") == [("seed-leak", "error", [0, 3])]
    assert leaks(root, eval="1,2") == []


@pytest.mark.parametrize("scope", ["batch", "run"])
def test_a_seed_of_wider_scope_is_not_shared(tmp_path, scope):
    root = recorded(tmp_path / "d", 4, seed=[7] * 4, seed_scope=[scope] * 4)
    assert leaks(root, eval="2,3") == []
    assert leakage(root, eval_seeds="0:100").exit_status == 2


def test_runtime_and_appearance_seeds_are_separate_streams(tmp_path):
    assert leaks(recorded(tmp_path / "d", 4, seed=[0, 1, 2, 3], group=[2, 3, 0, 1]), eval="2,3") == []


def test_two_datasets_share_seeds_and_groups_by_what_built_them(tmp_path):
    train = recorded(tmp_path / "a", 4, seed=range(100, 104), group=[100, 100, 101, 101])
    other = recorded(
        tmp_path / "b", episodes=other_episodes(), seed=range(103, 107), group=[102, 102, 101, 101]
    )
    found = {f.rule: (f.episodes, f.eval_episodes) for f in leakage(train, eval_dataset=str(other)).findings}
    assert found == {"seed-leak": ([3], [0]), "group-leak": ([2, 3], [2, 3])}


def test_the_same_seed_in_another_collector_is_only_a_warning(tmp_path):
    train = recorded(tmp_path / "a", 4)
    other = recorded(tmp_path / "b", episodes=other_episodes(), run={"collector": "other"})
    assert leaks(train, eval_dataset=str(other)) == [("seed-leak", "warning", [0, 1, 2, 3])]


def test_rollout_seeds_are_compared_with_training_episodes_alone():
    assert leaks(L11, eval_seeds="1000:1102") == [("rollout-seed-leak", "error", [0, 1])]
    assert leakage(L11, eval_seeds="1000:1100").exit_status == 0
    assert leakage(L11, eval="2,3", eval_seeds="1102:1200").exit_status == 0
    assert leakage(L11, eval_seeds="1000:1100", claim="held-out").exit_status == 2


def test_equal_reset_draws_under_different_seeds(tmp_path):
    draws = [{"friction_ratio": 0.8 + i / 17, "object.x": 0.4 + i / 31} for i in (0, 1, 2, 3, 4, 1)]
    assert leaks(recorded(tmp_path / "d", 6, draws=draws), eval="4:") == [("scene-leak", "error", [1, 5])]


@pytest.mark.parametrize(
    ("names", "declared"),
    [
        (["friction_ratio", "object.x"], Uniform(low=0, high=3)),
        (["friction_ratio", "object.x"], Choice(options=[0, 1, 2])),
        (["static_friction", "dynamic_friction"], Uniform(low=0, high=3)),
    ],
)
def test_bucketed_draws_repeat_without_a_leak(tmp_path, names, declared):
    buckets = np.random.default_rng(0).integers(3, size=(20, 2)).astype(float)
    if "static_friction" in names:
        buckets[:, 1] = buckets[:, 0]
    parameters = [{"name": name, "distribution": declared} for name in names]
    draws = [dict(zip(names, row, strict=True)) for row in buckets]
    assert leaks(recorded(tmp_path / "d", 20, draws=draws, run={"parameters": parameters}), eval="10:") == []


@pytest.mark.parametrize(("starts", "found"), [([0, 1, 2, 3, 4, 5, 6, 2], [2, 7]), ([0, 1] * 4, None)])
def test_an_equal_start_is_a_leak_only_where_starts_vary(tmp_path, starts, found):
    offsets = np.random.default_rng(0).normal(0, 0.3, (8, 9)).astype(np.float32)
    episodes = list(trajectories(8))
    for episode, start in zip(episodes, starts, strict=True):
        episode["observation.state"] += offsets[start] - episode["observation.state"][0].copy()
    write_dataset(tmp_path, episodes)
    assert leaks(tmp_path, eval="6:") == ([("scene-leak", "error", found)] if found else [])


def test_any_column_can_be_the_group(tmp_path):
    write_dataset(tmp_path, trajectories(4), tasks=("pick", "place"))
    assert leakage(tmp_path, eval="1,3", group="task").exit_status == 0
    assert leaks(tmp_path, eval="3", group="task") == [("group-leak", "error", [1, 3])]


def test_an_episode_without_a_group_leaves_held_out_unverified(tmp_path):
    root = recorded(tmp_path / "d", 4, group=[0, 0, 1, None])
    report = leakage(root, eval="2,3")
    assert report.exit_status == 2
    assert "eval episode 3" in next(each.reason for each in report.skipped if each.blocking)
    assert leakage(root, eval="1,3").exit_status == 1
    assert leakage(root, train="0,1", eval="2").exit_status == 0


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ((), 0),
        (("--claim", "in-distribution"), 0),
        (("--claim", "held-out"), 2),
        (("--claim", "ood"), 2),
        (("--eval-seeds", "0:5"), 2),
        (("--hold-out", "seed > 3"), 2),
    ],
)
def test_a_plain_dataset_passes_unless_the_claim_needs_provenance(tmp_path, options, status):
    write_dataset(tmp_path, trajectories(4))
    assert run("check", tmp_path, "--eval", "3", *PLAIN, *options).exit_code == status


@pytest.mark.parametrize(("table", "leaking"), [((120, 90, 60), True), ((60, 120, 140), False)])
def test_frames_can_show_that_one_appearance_seed_built_two_scenes(tmp_path, table, leaking):
    train = recorded(tmp_path / "a", 2, group=[5, 5], scenes=[scene()] * 2)
    other = recorded(
        tmp_path / "b", episodes=other_episodes(2), seed=[8, 9], group=[5, 5], scenes=[scene(table)] * 2
    )
    assert leaks(train, eval_dataset=str(other)) == [("group-leak", "error", [0, 1])] * leaking
    assert leaks(train, eval_dataset=str(other), depth="quick") == [("group-leak", "error", [0, 1])]


@pytest.mark.parametrize(("colour", "leaking"), [(0.25, True), (0.75, False)])
def test_draws_can_show_that_one_appearance_seed_built_two_scenes(tmp_path, colour, leaking):
    run_fields = {"parameters": [{"name": "table", "category": "appearance", "when": "build"}]}
    train = recorded(tmp_path / "a", 2, group=[5, 5], draws=[{"table": 0.25}] * 2, run=run_fields)
    other = recorded(
        tmp_path / "b",
        episodes=other_episodes(2),
        seed=[8, 9],
        group=[5, 5],
        draws=[{"table": colour}] * 2,
        run=run_fields,
    )
    assert leaks(train, eval_dataset=str(other)) == [("group-leak", "error", [0, 1])] * leaking


@pytest.mark.parametrize(("table", "warned"), [((120, 90, 60), True), ((160, 60, 100), False)])
def test_another_collector_that_built_the_same_scene_is_a_warning(tmp_path, table, warned):
    train = recorded(tmp_path / "a", 2, scenes=[scene(), scene((60, 120, 140))])
    other = recorded(
        tmp_path / "b",
        episodes=other_episodes(1),
        seed=[9],
        group=[9],
        scenes=[scene(table)],
        run={"collector": "fork"},
    )
    assert leaks(train, eval_dataset=str(other)) == [("group-lookalike", "warning", [0])] * warned
