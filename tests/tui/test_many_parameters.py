"""Many long names, two causes of failure, and clips but no episodes: on the screen and as text."""

import re

import numpy as np
import pytest
from textual.app import App

from dr_audit.audit.browse import Browser
from dr_audit.audit.catalog import open_catalog
from dr_audit.recorder import Choice, Group, Param, Recorder, Uniform
from dr_audit.tui.styles import LIGHT
from support import run
from support.draws import drawn, write_draws
from support.tui import opened, press, screen_text

LINKS = [f"robot.left_arm.link_{n}.joint_damping_scale" for n in range(60)]
FRICTION, SENSING = "robot.left_gripper.fingertip_pad.sliding_friction", "robot.right_gripper.slip_detection"
TARGETS = [f"pick up the {colour} cup and hand it over" for colour in ("red", "green", "blue")]
SLIPPED = "object_slipped_from_{}_gripper".format


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Attempt 0 succeeds, 1 fails for the second cause and 2 for the first. Only those two have clips."""
    root, rng = tmp_path_factory.mktemp("many"), np.random.default_rng(0)
    parameters = [Param(name, "physics", Uniform(low=0, high=1)) for name in [*LINKS, FRICTION]]
    parameters += [
        Param(SENSING, "actuation", Choice(options=[True, False])),
        Param("target", "task", Choice(options=TARGETS)),
    ]
    first = [{}, {SENSING: False, "target": TARGETS[2]}, {FRICTION: 0.1}]
    with Recorder(root, parameters, fps=10) as recorder:
        recorder.build({}, group=Group(name="appearance", index=0, seed=1))
        for index in range(320):
            draws = {name: rng.random() for name in [*LINKS, FRICTION]}
            draws |= {SENSING: bool(rng.integers(2)), "target": TARGETS[rng.integers(3)]}
            if index < 3:
                draws |= {FRICTION: 0.6, SENSING: True} | first[index]
            with recorder.attempt(index, draws) as attempt:
                if index in (1, 2):
                    recorder.add_frame({"observation.images.top": np.full((16, 16, 3), 200, np.uint8)})
                if draws[FRICTION] < 0.25:
                    attempt.fail(SLIPPED("left"))
                elif draws["target"] == TARGETS[2] and not draws[SENSING]:
                    attempt.fail(SLIPPED("right"))
                else:
                    attempt.succeed()
    return root


def words(text):
    return " ".join(text.replace("│", " ").split())


def test_named_choices_can_be_suspects_and_chance_among_many_is_not(recording, tmp_path):
    assert set(Browser(open_catalog(recording)).suspects) == {FRICTION, SENSING, "target"}
    failed = np.arange(400) % 2 == 0
    unrelated = {f"p{n}": drawn(np.linspace(0.7, 1.3, 200).repeat(2)) for n in range(300)}
    # 3.5 standard errors, which one of 300 parameters reaches in about one dataset of eight.
    borderline = {"p0": drawn(np.where(failed ^ (np.arange(400) < 165), 0.8, 1.2))}
    for name, parameters, suspects in (("many", unrelated | borderline, []), ("one", borderline, ["p0"])):
        root = write_draws(tmp_path / name, parameters, outcome=np.where(failed, "failure", "success"))
        assert list(Browser(open_catalog(root)).suspects) == suspects


async def test_attempts_at_80_columns(recording):
    async with opened(recording, (80, 24)) as pilot:
        await press(pilot, "n")
        text = screen_text(pilot)
        assert "7 Coverage" in text and SLIPPED("right") in text and "d 63 draws" in text
        assert "✗ object…right" in text and "✗ object…left" in text

        await press(pilot, "d")
        assert LINKS[10] in screen_text(pilot)
        await press(pilot, "c")
        marked = [row for row in screen_text(pilot).splitlines() if "≠" in row]
        assert "false" in marked[0] or "target" in marked[0]
        assert sum("link" in row for row in marked) == 5
        await press(pilot, "escape")
        assert pilot.app.focused is pilot.app.main.attempts.list.table

        await press(pilot, "x")
        assert "first frames · top" in screen_text(pilot)
        await press(pilot, "4")
        assert "succeeded" in screen_text(pilot) and "None of its" not in screen_text(pilot)


async def test_the_other_views_at_80_columns(recording):
    async with opened(recording, (80, 24)) as pilot:
        await press(pilot, "6")
        text = words(screen_text(pilot))
        assert "They also fail when" in text and re.search(
            r"reason \S+left_gripper .* \S+right_gripper \d", text
        )

        await press(pilot, "3", "slash")
        await press(pilot, *"slip_det", "enter")
        await press(pilot, "t")
        assert "true┤" in screen_text(pilot) and "false┤" in screen_text(pilot)

        await press(pilot, "7")
        await press(pilot, "a")
        await press(pilot, *"target", "enter")
        assert any(
            all(each in row for each in ("red", "green", "blue")) for row in screen_text(pilot).splitlines()
        )


def test_the_text_of_show_gathers_parameters_under_their_range(recording):
    summary, details = run("show", recording).stdout, run("show", recording, "--attempt", 1).stdout
    assert "uniform 0 to 1: 61 parameters" in summary and "and 58 more" in summary
    assert f"{SENSING}\n" in summary  # and no range of 0 to 1
    assert details.count("uniform 0 to 1") == 1 and all(name in details for name in LINKS)
    assert f"{SENSING} false" in words(details)


def test_the_text_of_triage_leaves_out_what_says_nothing(recording):
    text = run("triage", recording).stdout
    assert "The other 60 parameters have no clear effect" in text and "link_" not in text
    assert text.count("  threshold  ") == 1  # a boolean has none


def test_long_names_under_a_map_are_given_whole(recording):
    text = run("coverage", recording, "--by", "target", "--by", SENSING).stdout
    assert "#1 #2 #3" in words(text) and all(target in text for target in TARGETS)


async def test_the_theme_that_the_environment_names_is_applied(l11, monkeypatch):
    monkeypatch.setenv("TEXTUAL_THEME", LIGHT.name)
    monkeypatch.setattr(App.theme, "_default", LIGHT.name)  # as Textual does when it is imported
    async with opened(l11, settled=False) as pilot:
        assert pilot.app.screen.styles.background.hex.lower() == LIGHT.background
