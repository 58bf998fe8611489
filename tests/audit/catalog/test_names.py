"""A drawn parameter that has the name of a column."""

import pytest

from support import run, run_json
from support.leaks import recorded
from support.synthetic import trajectories
from support.tui import opened, press, screen_text

DRAWN = [0.05 + 0.09 * step for step in range(9)] + [0.95]


@pytest.fixture(scope="module", params=["length", "frame_count", "Seed"])
def named(request, tmp_path_factory):
    name = request.param
    draws = [{name: value} for value in DRAWN]
    root = tmp_path_factory.mktemp("d")
    return recorded(
        root, 10, ranges={name: (0, 1)}, draws=draws, frame_count=[30] * 10, seed=range(30, 40)
    ), name


def commands(root, name, output):
    condition = f"{name} > 0.9"
    return [
        ("check", root, "--require", condition, "50%"),
        ("check", root, "--require-frames", condition, "50%"),
        ("check", root, "--eval", "9", "--hold-out", condition),
        ("check", root, "--eval", "9", "--group", name),
        ("coverage", root, "--by", name),
        ("coverage", root, "--by", "task", "--where", condition),
        ("split", root, "--output", output, "--hold-out", condition),
        ("split", root, "--output", output, "--exclude", condition),
        ("sql", root, f"SELECT count(*) AS n FROM episodes WHERE {condition}"),
    ]


def test_the_bare_name_is_refused_everywhere_with_both_spellings(named, tmp_path):
    root, name = named
    for command in commands(root, name, tmp_path / "split.json"):
        result = run(*command)
        assert result.exit_code == 2, command
        assert f"draw.{name} for" in result.stderr and f"episodes.{name.lower()} for" in result.stderr, (
            command
        )


def test_each_spelling_means_its_own(named, tmp_path):
    root, name = named
    required, frames, held, grouped, _, where, split, _, sql = commands(
        root, f"draw.{name}", tmp_path / "s.json"
    )
    assert [run(*command).exit_code for command in (required, frames, held, grouped)] == [1, 1, 0, 0]
    assert (run_json(*where)["total"], run_json(*split)["eval"], run_json(*sql)) == (1, [9], [{"n": 1}])
    required, frames, *_, by, where, _, _, sql = commands(
        root, f"episodes.{name.lower()}", tmp_path / "s.json"
    )
    assert [run(*command).exit_code for command in (required, frames, by)] == [0, 0, 0]
    assert (run_json(*where)["total"], run_json(*sql)) == (10, [{"n": 10}])


def test_a_function_a_text_or_an_alias_of_that_name_is_not_ambiguous(named):
    root, name = named
    assert run_json("sql", root, f"SELECT length(task) AS {name}, '{name}' AS t FROM episodes LIMIT 1") == [
        {name: 4, "t": name}
    ]


async def test_the_tuis_filter_says_so_too(named):
    root, name = named
    async with opened(root) as pilot:
        await press(pilot, "slash", *f"{name}>0.9", "enter")
        assert "is ambiguous" in screen_text(pilot)


def test_a_draw_with_the_name_of_a_feature_is_ambiguous_only_beside_frames(tmp_path):
    episodes = [values | {"gain": values["action"][:, :1] * 0 + 5} for values in trajectories(10)]
    root = recorded(
        tmp_path / "d", episodes=episodes, ranges={"gain": (0, 1)}, draws=[{"gain": v} for v in DRAWN]
    )
    assert run("check", root, "--require", "gain > 0.9", "10%").exit_code == 0
    assert "frames.gain for" in run("coverage", root, "--by", "gain").stderr
    statuses = [
        run("check", root, "--require-frames", f"{name} > 0.9", "50%").exit_code
        for name in ("gain", "draw.gain", "frames.gain")
    ]
    assert statuses == [2, 1, 0]
