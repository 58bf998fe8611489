"""A group is known by the evidence of what it looks like, whatever script recorded it."""

import numpy as np
import pytest

from dr_audit.schemas import Choice, Group, Uniform
from support import run_json
from support.leaks import leakage, leaks, recorded
from support.synthetic import trajectories

COLOURS = np.random.default_rng(0).uniform(0, 1, (8, 3))
LEAK = [("group-leak", "error", [0, 1, 2, 3])]


def script(root, seeds, colours, *, when="build", name="table", distribution=None, **columns):
    """Two groups of two episodes, with runtime seeds and trajectories of their own."""
    number = ord(root.name[0])
    names = [f"{name}.{channel}" for channel in "rgb"]
    declared = {
        "category": "appearance",
        "when": when,
        "distribution": distribution or Uniform(low=0, high=1),
    }
    columns = {
        "seed": range(10 * number, 10 * number + 4),
        "group": np.repeat(seeds, 2).tolist(),
        "draws": [dict(zip(names, map(float, row), strict=True)) for row in np.repeat(colours, 2, axis=0)],
    } | columns
    run = {"collector": f"{root.name}.py", "parameters": [{"name": each} | declared for each in names]}
    return str(recorded(root, episodes=list(trajectories(4, seed=number)), run=run, **columns))


@pytest.mark.parametrize(
    ("seeds", "colours", "options", "found"),
    [
        ([0, 1], COLOURS[:2], {}, LEAK),
        ([7, 8], COLOURS[:2], {}, LEAK),
        ([0, 1], COLOURS[:2].astype(np.float32), {}, LEAK),
        ([0, 1], COLOURS[:2], {"when": "reset"}, LEAK),
        ([0, 1], COLOURS[:2], {"group": [None] * 4}, LEAK),
        ([0, 1], COLOURS[:2], {"name": "desk"}, LEAK),
        ([7, 8], COLOURS[:2], {"name": "desk"}, [("group-lookalike", "warning", [0, 1, 2, 3])]),
        ([0, 1], COLOURS[2:4], {}, []),
        ([0, 1], COLOURS[2:4], {"when": "reset"}, []),
        ([0, 1], COLOURS[2:4], {"name": "desk"}, []),
        ([0, 1], COLOURS[:2, ::-1], {}, []),
    ],
)
def test_continuous_draws_decide(tmp_path, seeds, colours, options, found):
    train = script(tmp_path / "a", [0, 1], COLOURS[:2])
    assert (
        leaks(train, eval_dataset=script(tmp_path / "b", seeds, colours, **options), claim="held-out")
        == found
    )


@pytest.mark.parametrize(("seeds", "is_leak"), [([0, 1], True), ([7, 8], False)])
def test_draws_from_a_short_list_take_the_same_seed_too(tmp_path, seeds, is_leak):
    options = {"colours": [[0, 0, 1], [1, 0, 0]], "distribution": Choice(options=[0, 1])}
    found = leaks(
        script(tmp_path / "a", [0, 1], **options), eval_dataset=script(tmp_path / "b", seeds, **options)
    )
    assert (LEAK[0] in found) == is_leak


def test_within_one_dataset_split_keeps_equal_draws_together(tmp_path):
    names = [
        {"name": "hue", "category": "appearance", "when": "build", "distribution": Uniform(low=0, high=1)}
    ]
    draws = [{"hue": hue} for hue in (0.11, 0.52, 0.93, 0.11)]
    root = recorded(tmp_path / "d", 4, draws=draws, run={"parameters": names})
    assert leaks(root, eval="3") == [("group-leak", "error", [0, 3])]
    saved = run_json("split", root, "--eval-fraction", 0.25, "--output", tmp_path / "split.json")
    assert saved["eval"] in ([1], [2])


@pytest.mark.parametrize(("label", "found"), [("mug", [("group-leak", "error", [0, 1])]), ("cup", [])])
def test_a_label_names_one_group_in_any_script(tmp_path, label, found):
    def objects(name, labels):
        groups = [[Group(name="object", label=each)] for each in labels]
        return script(tmp_path / name, [0, 1], COLOURS[:2], groups=groups)

    train, other = objects("a", ["mug", "mug", "pan", "pan"]), objects("b", [label] * 4)
    assert leaks(train, eval_dataset=other, group="object") == found


def test_equal_seeds_in_two_scripts_are_said_to_be_unchecked_where_nothing_shows_what_they_built(tmp_path):
    train, other = (script(tmp_path / name, [0, 1], COLOURS[:2], draws=[{}] * 4) for name in "ab")
    assert "group-lookalike" in [each.rule for each in leakage(train, eval_dataset=other).skipped]


@pytest.mark.parametrize(("friction", "severity"), [(0.9, "error"), (1.1, "warning")])
def test_an_attempt_seed_with_equal_draws_is_a_leak_in_any_script(tmp_path, friction, severity):
    train = recorded(tmp_path / "a", 1, draws=[{"friction_ratio": 0.9}])
    other = recorded(
        tmp_path / "b",
        episodes=list(trajectories(1, seed=1)),
        draws=[{"friction_ratio": friction}],
        run={"collector": "other"},
    )
    assert leaks(train, eval_dataset=str(other)) == [("seed-leak", severity, [0])]
