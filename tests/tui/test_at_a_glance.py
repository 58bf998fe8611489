"""Names, swatches, plots and the contact sheet."""

import re

import numpy as np
import pytest

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.browse.colours import drawn_colours
from dr_audit.audit.browse.stills import RowStill
from dr_audit.audit.catalog import open_catalog
from dr_audit.schemas import Choice, Uniform
from dr_audit.tui.app import InspectApp
from dr_audit.tui.launch import Start
from dr_audit.tui.short_names import ShortNames
from support import SAMPLES, SIDECAR, run, run_json
from support.draws import drawn, write_draws
from support.tui import opened, press, screen_text, settle

DEMO = SAMPLES / "demo"
LINKS = [
    f"robot.{side}_leg.link{n}.{what}_scale"
    for side in ("left", "right")
    for n in range(12)
    for what in ("mass", "damping")
]


@pytest.mark.parametrize(
    ("names", "width"),
    [
        (LINKS, 24),
        (LINKS, 15),
        ([f"alongnamewithoutwords{n}andatail" for n in range(9)], 9),
        (["a_b_c_d_left_e_f_g", "a_b_c_d_right_e_f_g"], 8),
    ],
)
def test_shortened_names_stay_apart(names, width):
    fit = ShortNames(names).fit
    short = [fit(name, width) for name in names]
    assert len(set(short)) == len(names) and max(map(len, short)) <= width


def test_names_are_cut_between_words():
    names = ShortNames(["object_poses.011_banana.x", "object_poses.014_lemon.x", "friction_ratio"])
    assert names.fit("object_poses.011_banana.x", 16) == "object…banana.x"
    assert [names.fit("friction_ratio", width) for width in (13, 14)] == ["friction…", "friction_ratio"]


async def test_swatches_names_and_booleans(tmp_path):
    byte, looks = Uniform(low=0, high=255), ["oak", "slate"] * 2
    parameters = {
        f"tint.{c}": drawn([value] * 4, byte) for c, value in zip("rgb", (255.0, 128.0, 0.0), strict=True)
    }
    parameters |= {f"start.{n}": drawn([0.8] * 4) for n in range(3)}
    parameters["table"] = drawn(None, Choice(options=looks[:2]), label=looks, category="appearance")
    parameters["wet"] = drawn(np.ones(4), Choice(options=[True, False]))
    write_draws(tmp_path, parameters)
    colours = drawn_colours(open_catalog(tmp_path).parameters)
    assert list(colours) == ["tint.r", "tint.g", "tint.b"] and colours["tint.r"].of([300.0, 0.0, 0.0]) is None
    async with opened(tmp_path, (160, 40)) as pilot:
        text = " ".join(screen_text(pilot).split())
        assert all(part in text for part in ("tint ▇▇ #ff8000", "1 slate", "appearance 0 oak", "wet true"))


async def test_of_many_parameters_the_one_that_goes_with_failure_comes_first(tmp_path):
    rng = np.random.default_rng(0)
    parameters = {name: drawn(rng.uniform(0.7, 1.3, 80)) for name in LINKS}
    write_draws(
        tmp_path, parameters, outcome=np.where(parameters[LINKS[-2]]["value"] < 0.9, "failure", "success")
    )
    async with opened(tmp_path, (80, 24)) as pilot:
        assert pilot.app.main.attempts.details.size.height > 15  # with no frames, the draws have the room
        first = next(row[40:] for row in screen_text(pilot).splitlines() if "link" in row[40:])
        assert re.search(r"rig\w*\W+link11\W+mas", first)


async def test_inferred_groups_are_marked_as_such(l11):
    (l11 / SIDECAR).unlink()
    assert run("import", l11, "--as", "pixels").exit_code == 0
    (axis,) = run_json("coverage", l11, "--by", "appearance")["axes"]
    assert (axis["name"], [each["label"] for each in axis["bins"]]) == ("appearance (inferred)", ["0", "1"])
    async with opened(l11, (80, 24)) as pilot:
        assert screen_text(pilot).count(" 1 inferred") == 2


async def test_plots_the_sheet_and_a_failure_beside_a_success():
    async with opened(DEMO, (80, 24)) as pilot:
        view = pilot.app.main.attempts
        await press(pilot, "n")
        assert "✗ missed_grasp" in screen_text(pilot) and "during lift, frame 28" in screen_text(pilot)

        await press(pilot, "f")
        await press(pilot, *"joint4", "enter")
        state, action = (
            s.values[28] for s in view.player.playback.first.series if s.element == "panda_joint4"
        )
        assert f"joint4 {state:.3g} action {action:.3g}" in screen_text(pilot)
        assert view.player.plots.size == (80, 18)

        await press(pilot, "escape", "x", "slash", *"failed", "enter")
        await press(pilot, "e", "v", "l")
        assert "last frames · wrist · 9 in the list" in screen_text(pilot) and view.list.table.key == 14
        shown = pilot.app.session.thumbnails.get(RowStill(14, view.sheet.camera.key, last=True)).image
        last = view.player.playback.first.picture(view.sheet.camera.key, 10**6).rgb
        assert np.array_equal(shown, last)

        await press(pilot, "enter")
        assert view.player.playback.second.details.attempt.outcome == "success"
        assert screen_text(pilot).partition("≠ ")[2].startswith("friction_ratio")
        await press(pilot, "escape")
        assert pilot.app.focused is view.sheet and view.player.playback.second is None


async def test_the_scroll_bar_is_where_the_list_was_opened():
    data = AuditedDataset(DEMO, SplitOptions(), config=False)
    async with InspectApp(Start(data, data.read(), attempt=28)).run_test(size=(120, 40)) as pilot:
        await settle(pilot)
        table = pilot.app.main.attempts.list.table
        assert table.vertical_scrollbar.position == table.scroll_y > 0
