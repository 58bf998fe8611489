import json
import subprocess
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dr_audit.audit.analyses.splits import CLAIMS, SplitOptions, save
from dr_audit.audit.analyses.splits.options import lerobot_sides
from dr_audit.audit.analyses.splits.plan import Plan, PlanOptions, plan_split
from dr_audit.audit.analyses.splits.planner import ImpossibleSplitError
from dr_audit.audit.analyses.splits.trainer import trainer_flags
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.foundation.index_lists import format_ranges
from dr_audit.schemas import Group, Stage, Uniform
from support import FIXTURES, WORLD, copy_dataset, run, run_json
from support.leaks import each_column, filmed, leakage, leaks, recorded, scene
from support.synthetic import kept, trajectories, write_dataset, write_provenance

L11, HEAVY = FIXTURES / "l11_banana_dr", FIXTURES / "heavy_banana"
STAGED = {
    "name": "friction_ratio",
    "distribution": Uniform(low=0.7, high=1.3),
    "stages": [Stage(name="hard", distribution=Uniform(low=0.2, high=0.9))],
}


def planned(root, claim=None, fraction=None):
    sides = plan_split(open_catalog(root), SplitOptions(claim=claim), PlanOptions(fraction)).split.sides
    return sorted(sides["train"]), sorted(sides["eval"])


@pytest.mark.parametrize(
    ("claim", "train", "held"), [("held-out", [0, 1], [2, 3]), ("in-distribution", [0, 2], [1, 3])]
)
def test_the_courses_two_splits(tmp_path, claim, train, held):
    output = tmp_path / "split.json"
    result = run("split", L11, "--claim", claim, "--eval-fraction", 0.5, "--output", output)
    file = json.loads(output.read_text())
    assert (file["train"], file["eval"], file["claim"], file["group"]) == (train, held, claim, "appearance")
    assert (
        f"--dataset.episodes='{json.dumps(train + held).replace(' ', '')}' "
        "--dataset.eval_split=0.5 --eval_steps=" in result.stdout
    )
    assert run("check", L11, "--split", output).exit_code == 0


@st.composite
def recordings(draw):
    count = draw(st.integers(2, 24))
    sometimes_earlier = st.tuples(*(st.one_of(*[st.just(i)] * 2, st.integers(0, i)) for i in range(count)))
    rarely = draw(st.integers(1, 8))
    return {
        "content": [n if i % rarely == 1 else i for i, n in enumerate(draw(sometimes_earlier))],
        "seed": [n if i % rarely == 2 else i for i, n in enumerate(draw(sometimes_earlier))],
        "group": [i // size for size in [draw(st.integers(1, 5))] for i in range(count)],
        "stage": [
            None if i < start else "hard" for start in [draw(st.integers(1, count))] for i in range(count)
        ],
        "tasks": ("a", "b", "c")[: draw(st.integers(1, 3))],
    }


@given(recordings(), st.floats(0.05, 0.9))
def test_every_planned_split_passes_check(tmp_path_factory, recording, fraction):
    sources, rng = list(trajectories(24)), np.random.default_rng(0)
    episodes = [
        each_column(lambda m, i=i: m[i % 3 :])(sources[n]) for i, n in enumerate(recording.pop("content"))
    ]
    draws = [
        {"friction_ratio": rng.uniform(*((0.2, 0.9) if stage else (0.7, 1.3)))}
        for stage in recording["stage"]
    ]
    root = recorded(
        tmp_path_factory.mktemp("d"),
        episodes=episodes,
        draws=draws,
        run={"parameters": [STAGED]},
        **recording,
    )
    catalog = open_catalog(root)
    for options in [*({"claim": claim} for claim in CLAIMS), {"hold_out": "friction_ratio > 1"}]:
        try:
            split = plan_split(catalog, SplitOptions(**options), PlanOptions(fraction)).split
        except ImpossibleSplitError:
            continue
        train, evaluate = split.sides.values()
        assert (
            leakage(root, train=format_ranges(train), eval=format_ranges(evaluate), **options).exit_status
            == 0
        )
        flags = dict(flag.split("=", 1) for flag in trainer_flags(catalog, train, evaluate).flags)
        selected = json.loads(flags["--dataset.episodes"])
        if "--dataset.eval_split" in flags:
            assert (
                lerobot_sides(catalog.dataset, selected, float(flags["--dataset.eval_split"])) == split.sides
            )
        else:
            assert set(selected) == train


@given(st.integers(2, 5), st.integers(2, 4), st.floats(0.05, 0.9), st.integers(0, 100))
def test_moving_one_episode_of_a_held_out_group_fails(tmp_path_factory, groups, size, fraction, pick):
    root = recorded(
        tmp_path_factory.mktemp("d"), groups * size, group=np.repeat(range(groups), size).tolist()
    )
    train, evaluate = planned(root, "held-out", fraction)
    moved = evaluate.pop(pick % len(evaluate))
    ((rule, severity, episodes),) = leaks(root, train=format_ranges([*train, moved]), claim="held-out")
    assert (rule, severity, moved in episodes) == ("group-leak", "error", True)


@pytest.mark.parametrize("claim", ["held-out", "in-distribution"])
def test_tasks_are_balanced(tmp_path, claim):
    tasks = ("a",) * 40 + ("b",) * 20
    root = recorded(tmp_path / "d", 60, tasks=tasks, group=[i // 4 for i in range(60)])
    _, evaluate = planned(root, claim, 0.2)
    assert Counter(tasks[episode] for episode in evaluate) == {"a": 8, "b": 4}


def test_one_appearance_under_two_names_stays_on_one_side(tmp_path):
    names = ["table", "table", "desk", "desk"]
    declared = {"category": "appearance", "when": "build", "distribution": Uniform(low=0, high=1)}
    fingerprints = write_dataset(tmp_path / "d", list(trajectories(4)))
    for place, (name, seed) in enumerate(zip(names, [1, 2, 3, 1], strict=True)):
        attempt = kept(place, fingerprints) | {"groups": [Group(seed=seed)], "draws": {name: seed / 7}}
        write_provenance(
            tmp_path / "d", [attempt | {"seed": place}], [{"name": name} | declared], run_id=f"r{place}"
        )
    assert run_json("split", tmp_path / "d", "--output", tmp_path / "s.json")["eval"] in ([0, 3], [1], [2])


def test_in_distribution_takes_from_every_group_and_leaves_it_in_training(tmp_path):
    root = recorded(tmp_path / "d", 20, group=[i // 4 for i in range(20)])
    assert planned(root, "in-distribution", 0.25)[1] == [3, 7, 11, 15, 19]
    assert {episode // 4 for episode in planned(root, "in-distribution", 0.9)[0]} == set(range(5))


def test_a_task_for_each_episode_still_gives_the_fraction(tmp_path):
    write_dataset(tmp_path, trajectories(20), tasks=tuple(map(str, range(20))))
    assert len(planned(tmp_path, None, 0.25)[1]) == 5


def test_whole_tasks_can_be_held_out_and_the_flags_then_select_training_alone(tmp_path):
    write_dataset(tmp_path / "d", trajectories(8), tasks=("a", "b", "c", "d"))
    saved = run_json("split", tmp_path / "d", "--group", "task", "--output", tmp_path / "split.json")
    assert (saved["eval"], saved["flags_select_eval"]) == ([3, 7], False)
    assert saved["lerobot_flags"][-1] == "--dataset.episodes=[0,1,2,4,5,6]"
    assert "no fraction gives this split" in " ".join(saved["notes"])


def test_a_subrange_leaves_out_what_is_tied_to_training(tmp_path):
    draws = [{"friction_ratio": value} for value in (0.8, 0.9, 1.2, 1.25)]
    root = recorded(tmp_path / "d", 4, seed=[0, 1, 1, 3], draws=draws)
    saved = run_json("split", root, "--hold-out", "friction_ratio > 1", "--output", tmp_path / "split.json")
    assert (saved["train"], saved["eval"], saved["unused"]) == ([0, 1], [3], [2])


def test_ood_evaluates_on_a_stage_outside_the_others_range(tmp_path):
    draws = [{"friction_ratio": value} for value in (0.8, 1.0, 1.2, 0.85, 0.3)]
    root = recorded(
        tmp_path / "d", 5, stage=[None] * 3 + ["hard"] * 2, draws=draws, run={"parameters": [STAGED]}
    )
    assert planned(root, "ood") == ([0, 1, 2], [4])


def test_one_trajectory_under_many_appearances_can_be_split(tmp_path):
    filmed(tmp_path, list(trajectories(1)) * 4, [scene(table=(50 * i, 90, 90)) for i in range(4)])
    plan = plan_split(open_catalog(tmp_path), options=PlanOptions(0.5))
    assert (plan.split.train, "--quick" in plan.notes[0]) == ({0, 1}, True)


@pytest.mark.parametrize(
    ("columns", "options", "reason"),
    [
        ({"group": [0] * 4}, ["--claim", "held-out"], "only one appearance group"),
        ({"group": [None] * 4}, ["--claim", "held-out"], "no known appearance group"),
        ({"group": [0, 0, 1, 1], "seed": [0, 1, 1, 2]}, [], "tie all 2 appearance groups together"),
        ({"seed": [3] * 4}, ["--claim", "in-distribution"], "tie all the episodes together"),
        ({}, ["--claim", "ood"], "ood needs episodes drawn outside"),
        ({}, ["--hold-out", "friction_ratio > 2"], "no episode has friction_ratio > 2"),
        ({}, ["--eval-fraction", "1"], "between 0 and 1"),
    ],
)
def test_an_impossible_split_says_why_and_writes_nothing(tmp_path, columns, options, reason):
    result = run(
        "split", recorded(tmp_path / "d", 4, **columns), *options, "--output", tmp_path / "split.json"
    )
    assert (result.exit_code, reason in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["d"]


def test_the_statistics_describe_training_and_install_with_the_printed_commands(tmp_path):
    root = copy_dataset(HEAVY, tmp_path / "it's $here")
    before = (root / "meta/stats.json").read_text()
    saved = run_json("split", root, "--output", tmp_path / "split.json")
    assert (root / "meta/stats.json").read_text() == before
    for command in saved["install_statistics"] * 2:
        subprocess.run(command, shell=True, check=True)
    assert (root / "meta/stats.original.json").read_text() == before

    stats, original = json.loads((root / "meta/stats.json").read_text()), json.loads(before)
    dataset = open_catalog(root).dataset
    actions = np.concatenate([dataset.values(episode)["action"] for episode in saved["train"]]).astype(float)
    for key in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(stats["action"][key], getattr(actions, key)(axis=0))
    np.testing.assert_allclose(stats["action"]["q90"], np.quantile(actions, 0.9, axis=0))
    assert stats[WORLD]["count"] == stats["action"]["count"] == [len(actions)]
    shapes = [
        {(n, key): np.shape(v) for n, entry in each.items() for key, v in entry.items()}
        for each in (stats, original)
    ]
    assert shapes[0] == shapes[1]
    report = run_json("check", root, "--split", tmp_path / "split.json", "--quick")
    assert not [finding for finding in report["findings"] if finding["rule"].startswith("stats")]


@pytest.mark.parametrize(
    ("name", "text"),
    [("split.json", '{"steps": 3}'), ("split.json", "notes"), ("split.stats.json", '{"a": 1}')],
)
def test_another_file_is_never_overwritten(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert run("split", L11, "--output", tmp_path / "split.json").exit_code == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}


def test_nothing_is_written_into_the_dataset(l11, tmp_path):
    (tmp_path / "link").symlink_to(l11 / "meta")
    for output in (l11 / "split.json", tmp_path / "link" / "split.json"):
        assert "inside the dataset" in run("split", l11, "--output", output).stderr


def test_a_failed_write_leaves_the_earlier_split_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    arguments = ("split", L11, "--output", tmp_path / "split.json", "--claim")
    assert run(*arguments, "in-distribution").exit_code == run(*arguments, "held-out").exit_code == 0
    before = {path.name: path.read_text() for path in tmp_path.iterdir()}
    monkeypatch.setattr("os.fsync", full)
    assert run(*arguments, "in-distribution").exit_code == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_an_edited_split_with_an_empty_side_is_not_saved(tmp_path):
    catalog = open_catalog(L11)
    split = plan_split(catalog).split.moved(range(4), "train")
    with pytest.raises(save.AuditError, match="eval side"):
        save.save_split(catalog, Plan(split), tmp_path / "split.json")
