"""Which claim applies when flags, the split file and the settings all speak; and whose run a config is."""

import json
import shlex
from pathlib import Path

import pytest

from support import FIXTURES, copy_dataset, run, run_json
from support.leaks import recorded
from support.synthetic import trajectories, write_provenance

L11 = FIXTURES / "l11_banana_dr"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def errors(file, settings, *flags):
    Path("split.json").write_text(json.dumps({"eval": [1, 3]} | file))
    Path("dr-audit.toml").write_text(f'split = "split.json"\n{settings}')
    report = run_json("check", L11, "--quick", *flags)
    return {finding["rule"] for finding in report["findings"] if finding["severity"] == "error"}


@pytest.mark.parametrize(
    ("file", "settings", "flags", "found"),
    [
        ({"claim": "held-out"}, 'claim = "in-distribution"', [], {"group-leak"}),
        ({"claim": "in-distribution"}, 'claim = "held-out"', [], {"group-leak"}),
        ({"claim": "in-distribution"}, 'claim = "in-distribution"', [], set()),
        ({}, 'claim = "in-distribution"', [], set()),
        ({"claim": "held-out"}, 'claim = "held-out"', ["--claim", "in-distribution"], set()),
        ({"claim": "held-out"}, 'claim = "ood"', [], {"group-leak", "ood-unmet"}),
        ({"claim": "held-out"}, 'hold-out = "seed % 2 = 1"', [], {"group-leak"}),
        ({"claim": "held-out", "group": "appearance"}, 'group = "seed"', [], {"group-leak"}),
        ({"claim": "held-out", "hold_out": "seed % 2 = 1"}, 'claim = "held-out"', [], set()),
        ({"hold_out": "seed > 1101"}, 'claim = "in-distribution"', [], {"hold-out-unmet"}),
        ({"hold_out": "seed % 2 = 1"}, "", ["--group", "appearance"], {"group-leak"}),
        ({"claim": "in-distribution"}, "", ["--group", "appearance"], {"group-leak"}),
        ({}, 'claim = "in-distribution"', ["--group", "appearance"], {"group-leak"}),
        (
            {"claim": "in-distribution", "group": "seed"},
            'claim = "held-out"\ngroup = "appearance"',
            [],
            {"group-leak"},
        ),
    ],
)
def test_a_flag_outranks_both_files_and_of_those_the_stricter_is_tested(file, settings, flags, found):
    assert errors(file, settings, *flags) == found


@pytest.mark.parametrize(
    ("settings", "evaluate"),
    [('claim = "in-distribution"', [1, 3]), ('hold-out = "seed = 1100"', [0]), ("", [2, 3])],
)
def test_split_follows_the_settings_and_check_then_passes(settings, evaluate):
    Path("dr-audit.toml").write_text(f'split = "split.json"\n{settings}')
    assert run_json("split", L11, "--eval-fraction", 0.5, "--output", "split.json")["eval"] == evaluate
    assert run("check", L11, "--quick").exit_code == 0


def test_a_claim_in_the_settings_needs_sides_only_to_be_checked():
    Path("dr-audit.toml").write_text('claim = "held-out"')
    commands = [["show"], ["triage"], ["coverage", "--by", "seed"], ["check"], ["show", "--claim", "ood"]]
    assert [run(*command, L11).exit_code for command in commands] == [0, 0, 0, 2, 2]


@pytest.mark.parametrize(
    ("file", "settings", "named"),
    [
        ({"group": "nope"}, "", "split.json"),
        ({"hold_out": "nope > 1"}, "", "split.json"),
        ({"excluded": [1]}, "", "split.json has episode 1 in eval and in excluded"),
        ({}, 'eval-seeds = "5:1"', "dr-audit.toml sets eval-seeds"),
    ],
)
def test_a_bad_option_is_reported_with_its_file(file, settings, named):
    Path("split.json").write_text(json.dumps({"eval": [1, 3]} | file))
    Path("dr-audit.toml").write_text(f'split = "split.json"\n{settings}')
    assert named in json.loads(run("show", L11, "--format", "json").stdout)["error"]


def test_the_remedy_for_a_leak_never_overwrites_a_split_file():
    errors({"claim": "held-out"}, "")
    before = Path("split.json").read_text()
    remedy = run_json("check", L11, "--quick")["findings"][0]["remedy"]
    assert run(*shlex.split(remedy.split("`")[1])[1:]).exit_code == 0
    assert (Path("split.json").read_text(), Path("split-2.json").exists()) == (before, True)


def status(root, /, *flags, **dataset):
    Path("config.json").write_text(json.dumps({"dataset": {"eval_split": 0.5} | dataset}))
    return run("check", root, "--train-config", "config.json", *flags).exit_code


def test_a_train_config_must_be_of_this_dataset(tmp_path):
    mine = recorded(tmp_path / "mine", 4, run={"repo_id": "me/pick"})
    other = recorded(tmp_path / "other", episodes=list(trajectories(4, seed=1)))
    assert status(mine, repo_id="you/place", root="/data/place") == 2
    assert status(mine, repo_id="you/mine") == 2
    assert status(mine, repo_id="me/pick", root=str(other)) == 2
    assert status(mine, "--trained-as", "you/else", repo_id="you/place") == 2
    assert status(mine, "--trained-as", "you/place", repo_id="you/place", root="/data/place") == 0
    assert status(mine, repo_id="me/pick", root="/cluster/scratch/7") == 0
    assert status(mine, repo_id="x/y", root="mine") == 0
    assert status(mine, repo_id="x/y", root=str(copy_dataset(mine, tmp_path / "copy"))) == 0
    assert status(other, repo_id="local/other", root="/cluster/other") == 0


def test_a_merged_dataset_is_not_named_after_a_shard(tmp_path):
    root = recorded(tmp_path / "merged", 4, run={"repo_id": "me/shard-0"})
    assert run_json("show", root)["repo_id"] == "me/shard-0"
    write_provenance(root, [{"outcome": "failure"}], run_id="second", repo_id="me/shard-1")
    assert run_json("show", root)["repo_id"] is None
    assert (
        run_json("split", root, "--output", "s.json")["lerobot_flags"][0] == "--dataset.repo_id=local/merged"
    )
    assert status(root, repo_id="me/shard-0") == 2
