"""From each of the other views to the attempts behind it."""

import json

import numpy as np

from dr_audit.audit.catalog import open_catalog
from dr_audit.schemas import Group
from dr_audit.tui import reloader
from support import SAMPLES, run, toy
from support.draws import WIDENING, drawn, write_draws
from support.quadruped import write_walks
from support.synthetic import kept, trajectories, write_dataset, write_provenance
from support.tui import opened, press, screen_text, settle

DEMO = SAMPLES / "demo"


def listed(pilot):
    return pilot.app.main.attempts.list.table.listing.keys.tolist()


async def test_a_leak_is_in_the_header_and_enter_shows_the_pair(l11):
    async with opened(l11, eval="1,3") as pilot:
        assert "FAIL  1 error" in screen_text(pilot) and "! train episodes 0, 2" in screen_text(pilot)
        await press(pilot, "2")
        assert "group-leak" in screen_text(pilot) and "dr-audit split" in screen_text(pilot)
        await press(pilot, "enter")
        playables = pilot.app.main.attempts.player.playback.playables
        assert [playable.details.episode_index for playable in playables] == [0, 1]
        await press(pilot, "escape")
        assert pilot.app.main.view.id == "findings"


async def test_moving_an_episode_across_changes_the_verdict_and_undo_restores_it(l11):
    async with opened(l11, eval="2,3") as pilot:
        await press(pilot, "5")
        assert "no leak found" in screen_text(pilot) and "shared" not in screen_text(pilot)
        await press(pilot, "l", "m")
        assert "! shared" in screen_text(pilot) and "FAIL" in screen_text(pilot)
        await press(pilot, "u")
        assert "PASS" in screen_text(pilot)


async def test_splits_names_the_groups_and_finds_the_shared_one(tmp_path):
    fingerprints = write_dataset(tmp_path, trajectories(8, 4))
    attempts = [
        kept(n, fingerprints)
        | {"groups": [Group(index=n // 2)], "draws": {"table": "oak" if n < 4 else "slate"}}
        for n in range(8)
    ]
    write_provenance(tmp_path, attempts, [{"name": "table", "category": "appearance"}])
    async with opened(tmp_path, (80, 24), eval="5-7") as pilot:
        await press(pilot, "5")
        await press(pilot, "n")
        selected = [row for row in screen_text(pilot).splitlines() if "▌" in row[:3]][-1]
        assert "2 slate" in selected and "! shared" in selected and "q Quit" in screen_text(pilot)


async def test_a_planned_split_is_saved_and_passes_check(l11, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened(l11) as pilot:
        for keys in (["5"], ["a"], [*"held", "enter"], [*"0.5", "enter"], ["w"], ["enter"]):
            await press(pilot, *keys)
        assert "lerobot-train" in screen_text(pilot)
    assert json.loads((tmp_path / "split.json").read_text())["claim"] == "held-out"
    assert run("check", l11, "--split", "split.json").exit_code == 0


async def test_a_bin_of_physics_leads_to_its_attempts(heavy):
    async with opened(heavy) as pilot:
        await press(pilot, "3", "G", "slash")
        await press(pilot, *"ratios.011", "enter")
        assert "mass_ratios.011_banana" in screen_text(pilot) and "2.17 to 3.5" in screen_text(pilot)
        await press(pilot, "enter")
        await press(pilot, "G", "enter")
        outcomes = open_catalog(heavy).column("SELECT outcome FROM attempts")
        assert {outcomes[attempt] for attempt in listed(pilot)} == {"failure"}


async def test_a_group_shows_its_seed_and_sides_and_leads_to_its_attempts(l11):
    async with opened(l11, eval="1,2,3") as pilot:
        await press(pilot, "4")
        assert "seed 1101" in screen_text(pilot) and screen_text(pilot).count("shared") == 1
        await press(pilot, "l", "enter")
        assert listed(pilot) == [2, 3]


async def test_triage_names_the_driver_and_leads_to_its_failures(heavy):
    async with opened(heavy) as pilot:
        await press(pilot, "6")
        assert "Attempts fail when mass_ratios.011_banana is above" in screen_text(pilot)
        await press(pilot, "enter")
        masses = open_catalog(heavy).column('SELECT "mass_ratios.011_banana" FROM attempts')
        assert listed(pilot) == [attempt for attempt, mass in enumerate(masses) if mass > 2.18]


async def test_a_cell_of_the_atlas_leads_to_its_episodes():
    async with opened(DEMO) as pilot:
        await press(pilot, "7")
        await press(pilot, "a")
        await press(pilot, *"pick_object", "enter")
        await press(pilot, "b")
        await press(pilot, *"nothing", "enter")
        await press(pilot, "enter")
        rows = open_catalog(DEMO).attempt_rows(listed(pilot))
        assert len({row["pick_object"] for row in rows}) == 1 < len(rows)


async def test_the_distance_under_the_mouse(depth_ramp):
    async with opened(depth_ramp) as pilot:
        monitor = pilot.app.main.attempts.player.monitor
        tile = next(tile for tile in monitor.sheet.tiles if tile.picture.scale)
        rows, columns = tile.picture.rgb.shape[:2]
        x, y = tile.region.width * 10 // columns, tile.region.height * 12 // rows
        await pilot.hover(monitor, offset=(tile.region.x + x, tile.region.y + y))
        await settle(pilot)
        reading = screen_text(pilot).partition("⌖ ")[2].split()[0]
        assert abs(float(reading) - 0.5) < 0.05
        assert "v cameras 1/2" in screen_text(pilot)


async def test_plots_take_their_names_and_units_from_the_contract(tmp_path):
    async with opened(write_walks(tmp_path)) as pilot:
        await press(pilot, "enter")
        assert "angular_velocity" in screen_text(pilot) and "rad/s" in screen_text(pilot)


async def test_physics_shows_the_range_in_force_over_a_curriculum(tmp_path):
    steps = np.arange(0, 2000, 20)
    values = np.random.default_rng(0).uniform(-1, 1, 100) * (1 + (steps >= 1000))
    stages = np.where(steps < 1000, "slow", "fast")
    write_draws(tmp_path, {"speed": drawn(values, None, stages=WIDENING)}, step=steps, stage=stages)
    async with opened(tmp_path) as pilot:
        await press(pilot, "3")
        assert "slow" in screen_text(pilot) and "fast" in screen_text(pilot)


async def test_it_follows_a_recording_and_judges_it_at_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(reloader, "FOLLOW_SECONDS", 0.05)
    monkeypatch.setattr(reloader, "_REST_TO_WORK", 0)
    draws = {"mass": 3.0, "friction": 1.0, "start": 0.01, "block": "red"}

    async def until(text):
        for _ in range(1200):
            if text in screen_text(pilot):
                return
            await pilot.pause(0.05)
        raise AssertionError(screen_text(pilot))

    recorder = toy.recording(tmp_path)
    toy.lift(recorder, draws, 0)
    async with opened(tmp_path, settled=False) as pilot:
        await until("RECORDING")
        toy.lift(recorder, draws | {"mass": 3.2}, 1)
        await until("attempt 1  ✗ slipped")
        assert pilot.app.main.attempts.player.monitor.sheet.tiles[0].picture
        recorder.close()
        await until("not checked")


async def test_help_theme_and_reload(l11):
    async with opened(l11, size=(80, 24)) as pilot:
        await press(pilot, "?")
        assert "Play or pause" in screen_text(pilot)
        await press(pilot, "escape", "ctrl+t")
        assert not pilot.app.current_theme.dark
        (l11 / "meta/stats.json").write_text("{")
        await press(pilot, "r")
        await press(pilot, "2")
        assert "stats-missing" in screen_text(pilot)
