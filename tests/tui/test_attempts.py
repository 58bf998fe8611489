"""The landing view, as a user goes through it."""

import pytest

from dr_audit.audit.catalog import open_catalog
from support import DATA, LFS_POINTER, SAMPLES, SIDECAR, WORLD, copy_dataset, cut, edit_json, video
from support.tui import opened, press, screen_text, settle

DEMO = SAMPLES / "demo"


def player(pilot):
    return pilot.app.main.attempts.player


def listed(pilot):
    return pilot.app.main.attempts.list.table.listing.keys.tolist()


def pictures(pilot):
    return [tile.picture for tile in player(pilot).monitor.sheet.tiles]


async def test_an_attempt_shows_its_seeds_draws_and_both_cameras(l11):
    async with opened(l11) as pilot:
        first = pictures(pilot)
        await press(pilot, "j", "j")
        text = screen_text(pilot)
        for expected in ("attempt 2", "seed 1102", "appearance 1, seed 1101", "0.8826", "─ world", "─ wrist"):
            assert expected in text
        assert [picture.rgb.shape for picture in pictures(pilot)] == [(360, 640, 3)] * 2
        assert (pictures(pilot)[0].rgb != first[0].rgb).any()


async def test_keys_typed_ahead_end_on_the_last_row_chosen(heavy):
    async with opened(heavy) as pilot:
        await press(pilot, "G", *"kkkkkkk")
        assert player(pilot).playback.first.key == 18


async def test_stepping_scrubbing_and_playing(l11):
    async with opened(l11) as pilot:
        await press(pilot, ".", ".", ".", ",")
        assert "2/32" in screen_text(pilot)
        timeline = pilot.app.screen.query_one("Timeline")
        await pilot.click(timeline, offset=(timeline.size.width - 2, 0))
        await settle(pilot)
        assert player(pilot).frame >= 30
        await press(pilot, ",", ",", "space")
        while player(pilot).playing:
            await pilot.pause(0.05)
        await settle(pilot)
        assert player(pilot).frame == 32


async def test_zoom_shows_one_camera_at_a_time_in_its_own_shape(l11):
    async with opened(l11) as pilot:
        await press(pilot, "z")
        (tile,) = player(pilot).monitor.sheet.tiles
        assert tile.region.width / (2 * tile.region.height) == pytest.approx(640 / 360, rel=0.05)
        await press(pilot, "v")
        assert "wrist" in screen_text(pilot) and "world" not in screen_text(pilot)
        await press(pilot, "escape")
        assert len(pictures(pilot)) == 2


async def test_the_next_failure_opens_where_it_went_wrong_and_a_success_goes_underneath():
    async with opened(DEMO) as pilot:
        await press(pilot, "n")
        assert "missed_grasp during lift, frame 28" in screen_text(pilot)
        assert player(pilot).frame == 28 and all(pictures(pilot))
        await press(pilot, "c")
        assert player(pilot).playback.second.details.attempt.outcome == "success"
        assert len(pictures(pilot)) == 4
        assert "trajectories part at frame" in screen_text(pilot) and "friction_ratio" in screen_text(pilot)
        await press(pilot, "escape", "N")
        assert (player(pilot).playback.first.key, player(pilot).playback.second) == (1, None)


async def test_any_two_attempts_can_be_pinned():
    async with opened(DEMO) as pilot:
        await press(pilot, "g", "p", "j")
        assert [playable.key for playable in player(pilot).playback.playables] == [1, 0]


async def test_an_attempt_without_frames_says_why(heavy):
    async with opened(heavy) as pilot:
        await press(pilot, "n")
        assert "not saved as an episode" in " ".join(screen_text(pilot).split())


async def test_filtering_by_sql_or_words_and_sorting(heavy):
    heavy_ones = open_catalog(heavy).column(
        'SELECT attempt FROM attempts WHERE "mass_ratios.011_banana" > 3 ORDER BY friction_ratio'
    )
    async with opened(heavy) as pilot:
        await press(pilot, "/", *"failed", "enter")
        assert "10 of 26 attempts" in screen_text(pilot)
        await press(pilot, "escape", "/", *"mass_ratios.011_banana > 3", "enter")
        await press(pilot, "s")
        await press(pilot, *"friction", "enter")
        assert listed(pilot) == heavy_ones
        await press(pilot, "S")
        assert listed(pilot) == heavy_ones[::-1]


@pytest.mark.parametrize(
    "typed",
    ["masss > 3", "seed > 0); COPY (SELECT 1) TO 'stolen.csv'; --", "0 < (FROM read_text('meta/info.json'))"],
)
async def test_a_filter_that_is_wrong_or_reaches_for_a_file_changes_nothing(l11, monkeypatch, typed):
    monkeypatch.chdir(l11)
    async with opened(l11) as pilot:
        await press(pilot, "/")
        pilot.app.focused.value = typed
        await press(pilot, "enter")
        assert "The filter was not applied" in screen_text(pilot)
        assert (listed(pilot), pilot.app.focused.value) == ([0, 1, 2, 3], typed)
    assert not (l11 / "stolen.csv").exists()


async def test_a_click_selects_a_row_or_sorts_by_a_column(heavy):
    async with opened(heavy) as pilot:
        table = pilot.app.main.attempts.list.table
        await pilot.click(table, offset=(10, 4))
        await settle(pilot)
        assert player(pilot).playback.first.key == 3
        for _ in range(2):
            await pilot.click(table, offset=(4, 0))
            await settle(pilot)
        assert listed(pilot)[0] == 25


async def test_labels_are_saved_at_once_and_can_be_undone(tmp_path):
    root = copy_dataset(DEMO, tmp_path / "demo")

    def saved():
        return open_catalog(root).column("SELECT label FROM labels")

    async with opened(root) as pilot:
        await press(pilot, "m")
        await press(pilot, *"odd", "enter")
        assert saved() == ["odd"] and "✎ odd" in screen_text(pilot)
        await press(pilot, "/", *"dropped", "enter")
        await press(pilot, "M")
        await press(pilot, *"slip", "enter")
        assert sorted(saved()) == ["odd", "slip", "slip", "slip"]
        await press(pilot, "u")
        assert saved() == ["odd"]


async def test_frames_never_appear_under_the_seeds_of_another_attempt(l11):
    with edit_json(l11 / SIDECAR) as sidecar:
        del sidecar["attempts"][0]
        for attempt in sidecar["attempts"]:
            attempt["committed_episode_index"] -= 1
    async with opened(l11) as pilot:
        await press(pilot, "g")
        assert "FAIL" in screen_text(pilot) and "unmatched" in screen_text(pilot)
        assert not any(pictures(pilot))
        await press(pilot, "G")
        assert all(pictures(pilot)) and "No attempt is known" in screen_text(pilot)


@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        (lambda root: (root / SIDECAR).unlink(), "provenance-missing"),
        (lambda root: cut(root / SIDECAR), "provenance-unreadable"),
        (lambda root: cut(root / DATA), "file-unfinished"),
        (lambda root: (root / video(WORLD)).unlink(), "file-missing"),
        (lambda root: (root / video(WORLD)).write_text(LFS_POINTER), "file-lfs-pointer"),
    ],
)
async def test_a_damaged_dataset_shows_what_is_there_and_names_what_is_not(l11, damage, rule):
    damage(l11)
    async with opened(l11) as pilot:
        assert pictures(pilot)[1]
        await press(pilot, "2")
        assert rule in screen_text(pilot)


@pytest.mark.parametrize("name", ["cr5-v21", "gr00t-gr1-v20", "reachy2-rerun-v30"])
async def test_every_view_opens_on_a_public_dataset(shared, name):
    async with opened(shared(f"public/{name}"), size=(80, 24)) as pilot:
        for key in "2345671":
            await press(pilot, key)
        assert "episode 0" in screen_text(pilot) and "FAIL" in screen_text(pilot)
