"""The app of `eval --inspect`."""

import shutil

import numpy as np
import pytest

from dr_audit import audit
from dr_audit.audit.analyses.evaluation import evaluate, read_policies
from dr_audit.tui.evaluation.app import EvalApp
from support import SAMPLES, run
from support.rollouts import table
from support.tui import press, screen_text, settle

DEMO = SAMPLES / "demo"


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    """A table with a video, and a recorder's folder."""
    folder, friction = tmp_path_factory.mktemp("logs"), np.random.default_rng(0).uniform(0.2, 1.6, 80)
    shutil.copyfile(min(DEMO.glob("attempts/*/*/*.mp4")), folder / "first.mp4")
    videos = ["outputs\\first.mp4"] * 80
    log = table(folder / "a.csv", success=friction < 1.2, friction_ratio=friction, video=videos)
    return evaluate(read_policies([("[b]act", log), ("expert", DEMO)]), audit.open(DEMO).training())


@pytest.mark.parametrize("size", [(120, 40), (80, 24)])
async def test_from_a_cell_to_its_rollouts_beside_the_nearest_training_episode(evaluation, size):
    data = evaluation.training.catalog
    nearest = data.value("SELECT arg_max(episode_index, friction_ratio) FROM episodes")
    async with EvalApp(evaluation).run_test(size=size) as pilot:
        await settle(pilot)
        await press(pilot, "b", *"noth", "enter")
        text = screen_text(pilot)
        assert all(part in text for part in ("[b]act", "expert", "0 training episodes", "1.2 to", "━"))
        await press(pilot, "enter")
        assert f"Nearest in training: episode {nearest}" in screen_text(pilot)
        assert [tile.picture is not None for tile in pilot.app.screen.player.monitor.sheet.tiles].count(
            True
        ) >= 2
        await press(pilot, "escape", "p", *["left"] * 3, "enter")
        assert pilot.app.screen.player.playback.first.footage.clips
        await press(pilot, "escape", "c")
        assert "never_attempted" in screen_text(pilot)


async def test_without_factors_it_shows_the_conclusions(tmp_path):
    found = evaluate(read_policies([(None, table(tmp_path / "a.csv", success=[True, False]))]))
    async with EvalApp(found).run_test() as pilot:
        await press(pilot, "a", "p", "enter", "c")
        assert "No factor varies" in screen_text(pilot)


def test_it_needs_a_terminal():
    assert "needs a terminal" in run("eval", DEMO, "--inspect").stderr
