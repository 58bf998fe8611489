"""Which attempt made which episode: never one episode's frames under another's seeds."""

import shutil

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dr_audit.audit.catalog import open_catalog
from dr_audit.recorder import Recorder
from dr_audit.schemas.fingerprint import fingerprint
from dr_audit.schemas.store import PROVENANCE_DIR
from support import SIDECAR, cut, edit_json, run
from support.audits import alarms, only
from support.draws import course_dataset
from support.synthetic import kept, trajectories, write_dataset, write_provenance

PATHS = list(trajectories(4))
PRINTS = [fingerprint(values) for values in PATHS]


def seeds(root):
    return open_catalog(root).column("SELECT seed FROM episodes")


def stale(root, recorded, now):
    """Provenance of the paths `recorded`, each seeded with its position, on a dataset of the paths `now`."""
    write_dataset(root, [PATHS[path] for path in now])
    prints = [PRINTS[path] for path in recorded]
    write_provenance(root, [kept(index, prints) | {"seed": index} for index in range(len(recorded))])
    return root


@pytest.mark.parametrize(
    ("recorded", "now", "linked", "rule"),
    [
        ([0, 1, 2], [2, 0, 1], [2, 0, 1], "provenance-stale"),
        ([0, 1, 2], [0, 2], [0, 2], "provenance-mismatch"),
        ([0, 1], [0, 1, 2], [0, 1, None], "provenance-mismatch"),
        ([0, 1], [0, 3], [0, None], "provenance-mismatch"),
        ([0, 0, 1], [0, 0, 1], [0, 1, 2], None),
        ([0, 0, 1], [0, 1], [None, 2], "provenance-mismatch"),
        ([0, 1], [0, 1, 0], [None, 1, None], "provenance-mismatch"),
        ([0, 0, 1, 2], [0, 0, 2, 1], [None, None, 3, 2], "provenance-mismatch"),
    ],
    ids=[
        "reordered",
        "deleted",
        "added",
        "altered",
        "twins",
        "a twin deleted",
        "a twin added",
        "twins edited",
    ],
)
def test_linking_by_content(tmp_path, recorded, now, linked, rule):
    catalog = open_catalog(stale(tmp_path, recorded, now))
    assert catalog.column("SELECT seed FROM episodes") == linked
    assert [finding.rule for finding in catalog.links.findings] == ([rule] if rule else [])


@given(st.lists(st.integers(0, 3), min_size=2, max_size=6), st.data())
def test_no_deletion_gives_an_episode_the_seed_of_another(tmp_path_factory, recorded, data):
    left = sorted(data.draw(st.sets(st.sampled_from(range(len(recorded))), min_size=1)))
    root = stale(tmp_path_factory.mktemp("edited"), recorded, [recorded[index] for index in left])
    assert all(seed in (None, index) for seed, index in zip(seeds(root), left, strict=True))


@pytest.mark.parametrize("outcomes", ["+++", "+++++"], ids=["fewer episodes", "more episodes"])
def test_a_sidecar_of_another_count_links_nothing(tmp_path, outcomes):
    root = course_dataset(tmp_path / "edited", outcomes)
    shutil.copy(course_dataset(tmp_path / "recorded", "++++") / SIDECAR, root / SIDECAR)
    assert set(seeds(root)) == {None}
    assert "relink" in only("provenance-mismatch", root).remedy


@pytest.mark.parametrize(
    ("changes", "linked"),
    [
        ({1: {"frame_count": 11}}, [1100, None, 1102, 1103]),
        ({1: {"committed_episode_index": 2}}, [1100, None, None, 1103]),
        ({1: {"committed_episode_index": 9}}, [1100, None, 1102, 1103]),
        ({0: {"committed_episode_index": 3}, 3: {"committed_episode_index": 0}}, [None, 1101, 1102, None]),
    ],
    ids=["length", "claimed twice", "no such episode", "swapped"],
)
def test_a_sidecar_entry_in_doubt_loses_only_its_own_episode(tmp_path, changes, linked):
    with edit_json(course_dataset(tmp_path, "++++") / SIDECAR) as sidecar:
        for index, change in changes.items():
            sidecar["attempts"][index].update(change)
    assert seeds(tmp_path) == linked
    assert set(changes) <= set(only("provenance-mismatch", tmp_path).attempts)


def test_lengths_in_another_order_show_a_renumbering(tmp_path):
    write_dataset(tmp_path, [next(trajectories(1, length, seed=length)) for length in (20, 10, 30)])
    attempts = [
        {"seed": index, "episode_index": index, "episode_status": "saved", "frame_count": length}
        for index, length in enumerate((10, 20, 30))
    ]
    write_provenance(tmp_path, attempts)
    assert seeds(tmp_path) == [None] * 3


def test_a_crash_leaves_pending_episodes_saved_or_lost(tmp_path):
    write_dataset(tmp_path, PATHS[:1])
    pending = [kept(index, PRINTS) | {"episode_status": "pending"} for index in range(2)]
    write_provenance(tmp_path, pending, status="recording")
    assert open_catalog(tmp_path).column("SELECT episode_status FROM attempts") == ["saved", "lost"]
    assert only("run-incomplete", tmp_path).attempts == [1]


def test_an_episode_recorded_again_belongs_to_the_later_attempt(tmp_path):
    write_dataset(tmp_path, PATHS[:1])
    write_provenance(tmp_path, [kept(0, PRINTS) | {"episode_status": "pending", "seed": 1}], status="crashed")
    write_provenance(tmp_path, [kept(0, PRINTS) | {"attempt_index": 1, "seed": 2}], run_id="z", resumes="run")
    assert (seeds(tmp_path), alarms(tmp_path)) == ([2], [])


def test_a_live_run_is_pending_and_raises_no_alarm(tmp_path):
    stale(tmp_path, [0], [0])
    with Recorder(tmp_path) as recorder:
        attempt = recorder.attempt(5)
        attempt.entry.row.update(kept(1, PRINTS), episode_status="pending")
        attempt.succeed()
        assert open_catalog(tmp_path).column("SELECT episode_status FROM attempts") == ["saved", "pending"]
        assert alarms(tmp_path) == []
        assert "being recorded" in run("relink", tmp_path).stderr


def test_a_damaged_run_leaves_the_others(tmp_path):
    write_dataset(tmp_path, PATHS[:2])
    write_provenance(tmp_path, [kept(0, PRINTS) | {"seed": 0}])
    write_provenance(tmp_path, [kept(1, PRINTS) | {"seed": 1, "attempt_index": 1}], run_id="z", resumes="run")
    cut(tmp_path / PROVENANCE_DIR / "run/attempts.parquet")
    assert seeds(tmp_path) == [None, 1]
    only("provenance-unreadable", tmp_path)


def test_a_column_that_a_writer_left_out_has_its_default(tmp_path):
    path = stale(tmp_path, [0], [0]) / PROVENANCE_DIR / "run/attempts.parquet"
    pq.write_table(pq.read_table(path).drop_columns(["seed_scope", "groups", "metrics"]), path)
    assert open_catalog(tmp_path).value("SELECT seed_scope FROM episodes") == "attempt"
    assert alarms(tmp_path) == []


def test_provenance_alone_opens_but_a_dataset_without_its_info_does_not(tmp_path):
    with Recorder(tmp_path, fps=12) as recorder:
        recorder.attempt(3).succeed()
    catalog = open_catalog(tmp_path)
    assert (catalog.column("SELECT seed FROM attempts"), catalog.dataset.info.fps) == ([3], 12)
    assert alarms(tmp_path) == []
    (tmp_path / "data").mkdir()
    assert run("check", tmp_path).exit_code == 2
