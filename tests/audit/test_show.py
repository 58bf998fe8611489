import numpy as np
import pytest
from PIL import Image

from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from support import EPISODES, SIDECAR, WORLD, edit_json, edit_rows, run, run_json


def test_the_summary_gives_counts_cameras_ranges_and_yield(heavy):
    text = " ".join(run("show", heavy).stdout.split())
    for fact in (
        "local/heavy_banana",
        "v3.0, 5 fps",
        "16, with 528 frames",
        "320x180 av1",
        "yield 62%",
        "mass_ratios.011_banana uniform 0.5 to 3.5",
    ):
        assert fact in text


def test_an_episode_names_its_attempt_seeds_and_draws(l11):
    details = run_json("show", l11, "--episode", 2)
    attempt = details["attempt"]
    assert (attempt["attempt_index"], attempt["seed"], attempt["appearance_seed"]) == (2, 1102, 1101)
    friction = next(draw for draw in details["draws"] if draw["parameter"] == "friction_ratio")
    assert (friction["value"], friction["low"], friction["high"]) == (
        pytest.approx(0.8826, abs=1e-4),
        0.7,
        1.3,
    )


def test_the_failures_before_an_episode_are_those_since_the_last_success(heavy):
    before = [
        [f["attempt"] for f in run_json("show", heavy, "--episode", n)["failures_before"]] for n in range(16)
    ]
    assert before[0] == [0, 1]
    failed = run_json("sql", heavy, "SELECT attempt FROM attempts WHERE outcome = 'failure' ORDER BY 1")
    assert [attempt for attempts in before for attempt in attempts] == [row["attempt"] for row in failed]


@pytest.mark.parametrize(
    ("side", "shared_groups", "words"), [("1,3", ["0", "1"], "shared by train"), ("2,3", [], "only in eval")]
)
def test_the_courses_two_splits(l11, side, shared_groups, words):
    assert run_json("show", l11, "--eval", side)["split"]["shared_groups"] == shared_groups
    assert words in run("show", l11, "--episode", 2, "--eval", side).stdout


def test_the_contact_sheet_holds_frames_at_full_resolution(l11, tmp_path):
    assert run("show", l11, "--attempt", 2, "--frames", tmp_path / "sheet.png").exit_code == 0
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    dataset = open_dataset(l11)
    with FrameSource(dataset) as source:
        first = source.picture(episode_footage(dataset, 2), WORLD, 0).rgb
    assert any(np.array_equal(sheet[top : top + 360, 8:648], first) for top in range(120))


def test_an_attempt_without_frames_says_why(heavy, tmp_path):
    assert "keeps no frames of failed attempts" in run("show", heavy, "--attempt", 0).stdout
    assert run("show", heavy, "--attempt", 0, "--frames", tmp_path / "sheet.png").exit_code == 2
    assert not (tmp_path / "sheet.png").exists()


@pytest.mark.parametrize("flag", ["--episode", "--attempt"])
def test_an_unknown_number_lists_the_known_ones(l11, flag):
    result = run("show", l11, flag, 9)
    assert (result.exit_code, "0-3" in result.stderr) == (2, True)


def test_markup_and_escapes_stay_text(l11):
    with edit_rows(l11 / EPISODES) as episodes:
        episodes[0]["tasks"] = ["[/bold] :smile: \x1b[2J"]
    with edit_json(l11 / SIDECAR) as sidecar:
        sidecar["attempts"][0]["actual"]["mass_ratios"] = {'"; DROP [red]\x07': 1.0}
    text = run("show", l11, "--episode", 0).stdout
    assert r"[/bold] :smile: \x1b[2J" in text
    assert r'mass_ratios."; DROP [red]\x07' in text
