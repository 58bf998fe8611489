"""What the real LeRobot leaves when it is cut off, as it was under dr-audit 0.1.0."""

import pytest

from support import copy_dataset, cut, run_json
from support.recording import add_episode, loaded, new_lerobot_dataset, resumed

pytestmark = pytest.mark.sim

FIRST = [[10, 20], [130, 140, 150]]


def save(dataset, *episodes):
    for levels in episodes:
        add_episode(dataset, levels)
        dataset.save_episode()


def repair(root):
    report = run_json("repair", root)
    findings = run_json("check", root, "--ignore", "provenance-missing")["findings"]
    assert [finding for finding in findings if finding["severity"] == "error"] == []
    return report


@pytest.fixture
def root(tmp_path):
    save(dataset := new_lerobot_dataset(tmp_path / "set"), *FIRST)
    dataset.finalize()
    return tmp_path / "set"


@pytest.mark.parametrize("count", [3, 12])
def test_a_killed_second_run_no_longer_costs_the_first(root, tmp_path, count):
    save(dataset := resumed(root), *[[30, 40]] * count)
    killed = copy_dataset(root, tmp_path / "killed")
    assert repair(killed)["lost_episodes"] == list(range(2, 2 + count))
    save(dataset := resumed(killed), [50, 60])
    dataset.finalize()
    assert loaded(killed) == [*FIRST, [50, 60]]


def test_a_resume_that_numbered_past_the_lost_episodes(root, tmp_path):
    save(dataset := resumed(root), [30, 40], [30, 40])
    save(dataset := resumed(killed := copy_dataset(root, tmp_path / "killed")), [50, 60], [70, 80])
    dataset.finalize()
    assert repair(killed)["renumbered"] == {"4": 2, "5": 3}
    assert loaded(killed) == [*FIRST, [50, 60], [70, 80]]


@pytest.mark.parametrize("step", ["encode_video_frames", "write_info"])
def test_a_resume_after_ctrl_c_in_a_save(root, monkeypatch, step):
    from lerobot.datasets import dataset_metadata, dataset_writer

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    save(dataset := resumed(root), [30, 40])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dataset_metadata if step == "write_info" else dataset_writer, step, interrupt)
        save(dataset, [90, 80])
    dataset.finalize()
    save(dataset := resumed(root), [50, 60], [70, 80])
    dataset.finalize()
    assert repair(root)["lost_episodes"] == []
    assert loaded(root) == [*FIRST, [30, 40], [50, 60], [70, 80]]


def test_lerobot_reads_the_tasks_and_statistics_that_were_made_again(root):
    expected = resumed(root).meta.stats
    for name in ("tasks.parquet", "stats.json"):
        cut(root / "meta" / name, keep=0)
    repair(root)
    assert loaded(root) == FIRST
    found = resumed(root).meta.stats
    assert {key: set(stats) for key, stats in found.items()} == {
        key: set(stats) for key, stats in expected.items()
    }
    for key, stats in expected.items():
        for name in ("min", "max", "mean", "std", "count"):
            assert found[key][name] == pytest.approx(stats[name], rel=1e-5)
