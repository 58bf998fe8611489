import shlex

import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.fingerprint import dataset_fingerprint
from support import FIXTURES, SAMPLES, run, run_json, toy


@pytest.fixture(scope="module")
def lifts(tmp_path_factory):
    return toy.collect(tmp_path_factory.mktemp("replay") / "toy lifts")


@pytest.fixture(scope="module")
def failure(lifts):
    return open_catalog(lifts).value("SELECT min(attempt) FROM attempts WHERE mass > 2.5")


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(toy.install(tmp_path / "site"))


def printed_command(text, name):
    line = next(line for line in text.splitlines() if f"dr-audit {name} " in line)
    return shlex.split(line[line.index("dr-audit") :])[1:]


def test_an_unchanged_replay_matches_and_states_its_tolerances(lifts, failure):
    result = run("replay", lifts, "--attempt", failure)
    assert result.exit_code == 0
    assert result.stdout.startswith(f"Reproduced: attempt {failure} (failure: slipped")
    assert "matches in all 12 frames (largest gap 0, tolerance 0.0001)" in result.stdout


def test_the_command_that_triage_prints_flips_the_failure_and_changes_nothing(lifts):
    before = sorted(lifts.rglob("*")), dataset_fingerprint(open_catalog(lifts).dataset)
    report = run_json(*printed_command(run("triage", lifts).stdout, "replay"))
    assert (report["matches"], report["flipped_by"]) == (True, ["mass"])
    assert [change["second"] for change in report["trials"][0]["changes"]] == [1.0]
    assert (sorted(lifts.rglob("*")), dataset_fingerprint(open_catalog(lifts).dataset)) == before


def test_a_change_that_does_not_matter_flips_nothing(lifts, failure):
    result = run("replay", lifts, "--attempt", failure, "--set", "block = blue")
    assert result.stdout.startswith(f"Not flipped: attempt {failure} still fails with block=blue.")


def test_a_success_can_be_flipped_too(lifts):
    success = open_catalog(lifts).value("SELECT min(attempt) FROM attempts WHERE outcome = 'success'")
    assert run_json("replay", lifts, "--attempt", success, "--set", "mass=3")["flipped_by"] == ["mass"]


def test_explain_starts_with_what_triage_blames(lifts, failure):
    report = run_json("replay", lifts, "--attempt", failure, "--explain")
    assert [trial["overrides"] for trial in report["trials"]] == [{"mass": 1.0}]
    assert report["flipped_by"] == ["mass"]
    assert {"friction", "start"} <= report["untried"].keys()


def test_explain_tries_the_suspects_together_if_none_flips_it_alone(tmp_path):
    with toy.recording(tmp_path / "one") as recorder:
        toy.lift(recorder, {"mass": 3.0, "friction": 0.3, "start": 0.0, "block": "red"}, 0)
    report = run_json("replay", tmp_path / "one", "--attempt", 0, "--explain")
    assert [(len(trial["overrides"]), trial["flips"]) for trial in report["trials"]] == [
        (1, False),
        (1, False),
        (2, True),
    ]
    assert report["flipped_by"] == []


def test_a_changed_simulator_is_a_mismatch_that_names_the_version(lifts, failure, monkeypatch):
    monkeypatch.setattr(toy, "PHYSICS", {"version": "2.0", "gravity": 9.0})
    result = run("replay", lifts, "--attempt", failure)
    assert result.exit_code == 1
    assert "DIFFERS: the trajectories part at frame 4, in observation.state.1" in result.stdout
    assert 'libraries.toy  "1.0"     "2.0"' in result.stdout
    assert run("replay", lifts, "--attempt", failure, "--tolerance", 0.1).exit_code == 0


def test_no_flip_is_claimed_if_the_unchanged_replay_succeeds_too(lifts, failure, monkeypatch):
    monkeypatch.setattr(toy, "PHYSICS", {"version": "2.0", "gravity": 1.6})
    report = run_json("replay", lifts, "--attempt", failure, "--set", "mass=1")
    assert (report["matches"], report["flipped_by"], report["trials"][0]["flips"]) == (False, [], False)


def test_a_replayer_that_ignores_the_change_is_caught(lifts, failure, monkeypatch):
    honest = toy.ToyReplayer.replay
    monkeypatch.setattr(toy.ToyReplayer, "replay", lambda *given: honest(*given[:5], {}, given[6]))
    result = run("replay", lifts, "--attempt", failure, "--set", "mass=1")
    assert (result.exit_code, result.stderr) == (2, "dr-audit: the replayer did not apply mass=1.0\n")


def test_output_keeps_each_rerun_as_a_dataset(lifts, failure, tmp_path):
    run("replay", lifts, "--attempt", failure, "--set", "mass=1", "--output", tmp_path / "out")
    outcomes = {
        f.name: open_catalog(f).value("SELECT outcome FROM attempts") for f in (tmp_path / "out").iterdir()
    }
    assert outcomes == {"unchanged": "failure", "trial-1": "success"}


def test_a_terminal_gets_the_flip_beside_the_original(lifts, failure, monkeypatch):
    opened = []

    def launch(start):
        beside = start.beside
        opened.append((start.attempt, beside.title, beside.catalog.dataset.root.is_dir()))

    monkeypatch.setattr("dr_audit.tui.launch.has_terminal", lambda: True)
    monkeypatch.setattr("dr_audit.tui.launch.launch", launch)
    for flags in ([], ["--no-tui"], ["--format", "json"]):
        assert run("replay", lifts, "--attempt", failure, "--set", "mass=1", *flags).exit_code == 0
    assert opened == [(failure, "replay with mass=1", True)]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--set", "mas=1"], "there is no parameter mas (did you mean mass?)"),
        (["--set", "mass"], "NAME=VALUE"),
        (["--set", "mass=1,5"], "mass takes a finite number"),
        (["--set", "mass=nan"], "mass takes a finite number"),
        (["--set", "mass=1", "--explain"], "not both"),
        (["--attempt", 99], "there is no attempt 99"),
        (["--output", "{dataset}/replays"], "inside the dataset"),
        (["--output", "{dataset}/.."], "not empty"),
    ],
)
def test_bad_usage_is_refused_in_one_line(lifts, failure, flags, complaint):
    result = run("replay", lifts, "--attempt", failure, *(str(flag).format(dataset=lifts) for flag in flags))
    assert result.exit_code == 2
    assert complaint in result.stderr


def test_a_run_without_a_replayer_says_so():
    result = run("replay", FIXTURES / "heavy_banana", "--attempt", 0)
    assert result.exit_code == 2
    assert "no replayer is installed for the collector robo-genesis-101" in result.stderr


@pytest.mark.sim
def test_a_real_genesis_failure_is_reproduced_and_flipped():
    report = run_json(*printed_command(run("triage", SAMPLES / "demo").stdout, "replay"))
    assert report["recorded"]["outcome"] == "failure"
    assert report["match"]["draws_match"] and report["match"]["outcome_matches"]
    assert report["match"]["trajectory"] is not None
    assert report["flipped_by"] == list(report["trials"][0]["overrides"])
