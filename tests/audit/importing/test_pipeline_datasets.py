"""From a pipeline's files and its converted dataset to `check`, `triage` and `split`."""

import h5py
import pytest

from dr_audit import audit
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.importing.suggestions import import_commands
from support import cut, edit_json, run, run_json
from support.audits import alarms, findings_of
from support.pipelines import EXAMPLES, PIPELINES


def imported(name, folder):
    source, names = PIPELINES[name](folder / "source")
    return folder / "dataset", names, run_json("import", folder / "dataset", "--from", source)


def tied_names(dataset):
    data = audit.open(dataset)
    stored = data.catalog.provenance.attempts["source_name"].to_pylist()
    attempts = data.sql("SELECT attempt FROM episodes ORDER BY episode_index")["attempt"].to_pylist()
    return [None if attempt is None else stored[attempt] for attempt in attempts]


@pytest.mark.parametrize(
    ("name", "expected_alarms", "driver"),
    [
        ("maniskill", {"seed-reused", "failure-in-training"}, None),
        ("isaaclab", {"selection-effect"}, "cube.x"),
        ("robomimic", set(), None),
        ("mimicgen", {"selection-effect"}, "cube.x"),
        ("robocasa", set(), None),
        ("robocasa_extras", set(), None),
        ("robotwin", set(), None),
        ("libero", set(), None),
    ],
)
def test_each_episode_gets_its_own_attempt_and_the_commands_work(tmp_path, name, expected_alarms, driver):
    dataset, names, report = imported(name, tmp_path)
    assert report["untied"] == []
    assert tied_names(dataset) == names
    assert set(alarms(dataset)) == expected_alarms
    data = audit.open(dataset)
    assert [each.parameter for each in data.triage().drivers] == [driver] * bool(driver)
    split = tmp_path / "split.json"
    claim = "held-out" if name.startswith(("robocasa", "robotwin")) else "in-distribution"
    assert run("split", dataset, "--claim", claim, "--output", split).exit_code == 0
    findings = run_json("check", dataset, "--split", split)["findings"]
    assert not [each for each in findings if each["rule"].endswith("-leak")]


def test_a_thing_that_only_some_scenes_have_is_no_missing_draw(tmp_path):
    source, _ = PIPELINES["isaaclab"](tmp_path / "source")
    with h5py.File(source, "a") as file:
        for number, demo in enumerate(list(file["data"].values())[1:]):
            demo["initial_state/rigid_object/mug/root_pose"] = [[number, 0, 0, 0, 0, 0, 1]]
    run("import", tmp_path / "dataset", "--from", source)
    assert alarms(tmp_path / "dataset") == ["selection-effect"]
    assert (
        audit.open(tmp_path / "dataset").sql('SELECT max("mug.x") AS x FROM episodes')["x"][0].as_py()
        == number
    )


def test_an_episode_without_draws_is_reported_and_a_failure_without_any_is_not(tmp_path):
    source, _ = PIPELINES["robotwin"](tmp_path / "source")
    with edit_json(source / "scene_info.json") as scenes:
        del scenes["episode_5"]
    run("import", tmp_path / "dataset", "--from", source)
    (finding,) = findings_of("draw-missing", tmp_path / "dataset")
    assert finding.attempts == [8]  # its seed, since every seed before it was tried


def test_an_episode_whose_record_is_gone_gets_no_other(tmp_path):
    source, names = PIPELINES["isaaclab"](tmp_path / "source")
    with h5py.File(source, "a") as file:
        del file["data/demo_10"]
    assert run("import", tmp_path / "dataset", "--from", source).exit_code == 1
    assert tied_names(tmp_path / "dataset") == [None if name.endswith("demo_10") else name for name in names]


def test_a_source_named_twice_counts_once_and_a_damaged_one_changes_nothing(tmp_path):
    dataset, _, _ = imported("isaaclab", tmp_path)

    def files():
        return {path: path.read_bytes() for path in dataset.rglob("*") if path.is_file()}

    before, failures = files(), tmp_path / "source/generated_failed.hdf5"
    both = ("import", dataset, "--from", tmp_path / "source/generated.hdf5", "--from", failures)
    assert run(*both).exit_code == 0
    cut(failures)
    result = run(*both)
    assert result.exit_code == 2 and "generated_failed.hdf5" in result.stderr
    assert files() == before


@pytest.mark.parametrize(("name", "source"), [("isaaclab", "generated.hdf5"), ("robocasa", "extras")])
def test_show_suggests_each_recording_once(tmp_path, name, source):
    PIPELINES[name](tmp_path / "source")
    for path in (tmp_path / "source").glob("generated*"):
        path.rename(tmp_path / path.name)
    (command,) = import_commands(open_dataset(tmp_path / "dataset"))
    assert command.endswith(source)


def example(path, folder):
    if not (EXAMPLES / path).exists():
        pytest.skip(f"{path} is not beside this checkout")
    assert run("import", folder / "attempts", "--from", EXAMPLES / path).exit_code == 0
    return audit.open(folder / "attempts")


def test_two_workers_of_maniskills_planner_used_the_same_seeds(tmp_path):
    findings = example("maniskill/motionplanning/trajectory.json", tmp_path).check().findings
    (finding,) = [each for each in findings if each.severity != "info"]
    assert finding.rule == "seed-reused"
    assert finding.evidence == ["seed 400: attempts 398, 400", "seed 401: attempts 399, 401"]


def test_a_stale_seed_of_maniskill_is_no_repeated_scene(tmp_path):
    data = example("maniskill/rl-boilerplate", tmp_path)
    assert data.sql("SELECT seed FROM attempts")["seed"].to_pylist() == [0, 0]
    assert [each.rule for each in data.check().findings if each.severity != "info"] == []


def test_a_published_libero_metainfo_file_gives_its_failed_replays(tmp_path):
    data = example("libero/libero_spatial_metainfo.json", tmp_path)
    query = (
        "SELECT count(*) AS n, count(*) FILTER (outcome = 'failure') AS failed FROM attempts GROUP BY task"
    )
    assert data.sql(f"{query} ORDER BY n").to_pylist() == [{"n": 41, "failed": 4}, {"n": 50, "failed": 5}]
