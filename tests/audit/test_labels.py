import csv
import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.catalog.labels import carry_labels
from dr_audit.audit.sources.label_files import LABELS_PATH, LabelsError, label_paths
from dr_audit.schemas.store import WORK_DIR
from support import FIXTURES, SIDECAR, copy_dataset, cut, edit_json, run, run_json
from support.audits import findings_of
from support.synthetic import randomized_dataset


def saved(root):
    rows = open_catalog(root).rows("SELECT attempt, label, note FROM labels")
    return {row["attempt"]: (row["label"], row["note"]) for row in rows}


def files_in(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_labels_and_notes_are_saved_at_once_and_change_no_other_file(heavy):
    before = files_in(heavy)
    labels = open_catalog(heavy).labels
    labels.set([0, 1, 999], "label", " slipped ")
    labels.set([1, 2], "note", "look again")
    assert saved(heavy) == {0: ("slipped", None), 1: ("slipped", "look again"), 2: (None, "look again")}
    assert (labels.of(1), labels.of(5), labels.in_use()) == (saved(heavy)[1], (None, None), ["slipped"])
    ours = (LABELS_PATH.parent, WORK_DIR)
    assert {p: content for p, content in files_in(heavy).items() if p.parent not in ours} == before
    assert [path.name for path in (heavy / LABELS_PATH.parent).iterdir()] == [LABELS_PATH.name]


def test_reading_writes_nothing(heavy):
    assert saved(heavy) == {}
    assert not (heavy / LABELS_PATH.parent).exists()


def test_undo_goes_back_step_by_step_and_outlives_a_reload(heavy):
    first = open_catalog(heavy).labels
    first.set([0], "label", "a")
    first.set([0, 1], "label", "b")
    first.set([1], "label", "")
    labels = open_catalog(heavy).labels
    labels.take_over(first)
    assert saved(heavy) == {0: ("b", None)}
    for expected in ({0: ("b", None), 1: ("b", None)}, {0: ("a", None)}, {}):
        assert labels.undo()
        assert saved(heavy) == expected
    assert labels.undo() is None


def test_undo_leaves_what_someone_else_changed_since(heavy):
    ours, theirs = open_catalog(heavy).labels, open_catalog(heavy).labels
    ours.set([0, 1], "label", "ours")
    theirs.set([1], "label", "theirs")
    ours.undo()
    assert saved(heavy) == {1: ("theirs", None)}


def test_writers_at_the_same_time_lose_nothing(heavy):
    def label_each(attempts):
        labels = open_catalog(heavy).labels
        for attempt in attempts:
            labels.set([attempt], "label", "seen")

    with ThreadPoolExecutor() as pool:
        list(pool.map(label_each, [range(0, 12, 2), range(1, 12, 2)]))
    assert saved(heavy).keys() == set(range(12))


def test_a_read_only_dataset_keeps_its_labels_and_takes_new_ones(heavy):
    open_catalog(heavy).labels.set([0, 1], "label", "old")
    (heavy / LABELS_PATH.parent).chmod(0o555)
    before = files_in(heavy)
    labels = open_catalog(heavy).labels
    labels.set([1], "label", None)
    labels.set([2], "label", "new")
    assert saved(heavy) == {0: ("old", None), 2: ("new", None)}
    assert files_in(heavy) == before


def test_labels_on_a_hub_snapshot_stay_out_of_the_cache_and_reach_the_next_revision(tmp_path):
    snapshots = tmp_path / "datasets--lab--heavy" / "snapshots"
    old, new = (copy_dataset(FIXTURES / "heavy_banana", snapshots / name) for name in "ab")
    open_catalog(old).labels.set([3], "label", "slipped")
    assert saved(new) == {3: ("slipped", None)}
    assert not list(snapshots.rglob("labels"))


def test_a_corrupt_file_is_reported_and_never_overwritten(heavy):
    labels = open_catalog(heavy).labels
    labels.set([0], "label", "a")
    assert not findings_of("labels-unreadable", heavy)
    cut(heavy / LABELS_PATH)
    damaged = (heavy / LABELS_PATH).read_bytes()
    with pytest.raises(LabelsError, match="not saved"):
        labels.set([1], "label", "b")
    assert (heavy / LABELS_PATH).read_bytes() == damaged
    assert findings_of("labels-unreadable", heavy)
    assert "labels-unreadable" in run("sql", heavy, "FROM labels").stderr


def test_a_full_disk_loses_nothing(heavy, monkeypatch):
    labels = open_catalog(heavy).labels
    labels.set([0], "label", "a")

    def fill_disk(table, file, **options):
        file.write(b"PAR1")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pq, "write_table", fill_disk)
    with pytest.raises(LabelsError, match="No space"):
        labels.set([0], "label", "b")
    assert (saved(heavy), labels.of(0), len(labels.history)) == ({0: ("a", None)}, ("a", None), 1)


def test_carried_labels_stay_with_their_run(tmp_path):
    one, other = (randomized_dataset(tmp_path / str(seed), seed=seed) for seed in (1, 2))
    open_catalog(one).labels.set([4], "label", "one")
    open_catalog(other).labels.set([5], "label", "other")
    target = randomized_dataset(tmp_path / "target", seed=2)
    assert carry_labels([one, other], target) == 2
    assert saved(target) == {5: ("other", None)}


def test_labels_filter_and_export_as_text(heavy):
    open_catalog(heavy).labels.set([6], "label", "=1+1")
    query = "SELECT seed FROM labelled_attempts WHERE label IS NOT NULL AND mass_ratios.011_banana > 3"
    assert run_json("sql", heavy, query) == [{"seed": 306}]
    (row,) = csv.DictReader(io.StringIO(run("sql", heavy, "FROM labels", "--format", "csv").stdout))
    assert (row["attempt"], row["label"]) == ("6", "'=1+1")


RELEASED = FIXTURES / "labels-v1" / "heavy_banana.parquet"
"""Written by 0.1.0, and never regenerated."""
SIDECAR_EDITS = {
    "a note": lambda sidecar: sidecar.update(note="second try"),
    "a note on an attempt": lambda sidecar: sidecar["attempts"][3].update(note="slow"),
    "a setting": lambda sidecar: sidecar["requested"].update(repo_id="lab/renamed"),
    "a draw": lambda sidecar: sidecar["attempts"][3]["actual"].update(friction_ratio=1.01),
}


def edit_sidecar(root, edit="a note"):
    with edit_json(root / SIDECAR) as sidecar:
        SIDECAR_EDITS[edit](sidecar)


def store_released_labels(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(RELEASED, path)


@pytest.mark.parametrize("where", ["dataset", "user folder", "dataset, by 0.1.0"])
def test_labels_outlive_edits_of_the_sidecar(heavy, where):
    if where == "user folder":
        (heavy / "meta").chmod(0o555)
    if "0.1.0" in where:
        store_released_labels(heavy / LABELS_PATH)
    else:
        open_catalog(heavy).labels.set([3], "label", "slipped")
    assert saved(heavy) == {3: ("slipped", None)}
    for edit in SIDECAR_EDITS:
        edit_sidecar(heavy, edit)
        assert saved(heavy)[3] == ("slipped", None)
        open_catalog(heavy).labels.set([4], "note", edit)
        assert saved(heavy) == {3: ("slipped", None), 4: (None, edit)}


def test_labels_of_another_recording_are_not_taken_for_an_edited_sidecars(heavy, l11):
    open_catalog(heavy).labels.set([3], "label", "slipped")
    shutil.copytree((heavy / LABELS_PATH).parent, (l11 / LABELS_PATH).parent)
    assert saved(l11) == {}


def test_released_labels_in_the_user_folder_stay_with_their_dataset(heavy, l11):
    for root in (heavy, l11):
        store_released_labels(label_paths(root)[1])
    assert (saved(heavy), saved(l11)) == ({3: ("slipped", None)}, {})
    open_catalog(l11).labels.set([0], "label", "own")
    edit_sidecar(l11)
    assert saved(l11) == {0: ("own", None)}


def test_labels_outlive_sidecar_edits_before_and_after_a_relink(heavy, tmp_path):
    target = copy_dataset(heavy, tmp_path / "target")
    open_catalog(heavy).labels.set([3], "label", "slipped")
    for root in (heavy, target):
        edit_sidecar(root)
    assert run("relink", target, "--from", heavy).exit_code == 0
    edit_sidecar(target, "a setting")
    assert (saved(target), len(open_catalog(target).provenance.runs)) == ({3: ("slipped", None)}, 1)


@pytest.mark.parametrize("how", ["deleted", "swapped for a copy", "filled with another"])
def test_no_label_goes_to_a_folder_that_no_longer_holds_the_dataset(heavy, l11, tmp_path, how):
    labels = open_catalog(heavy).labels
    if how == "filled with another":
        shutil.copytree(l11, heavy, dirs_exist_ok=True)
    else:
        heavy.rename(tmp_path / "away")
    if how == "swapped for a copy":
        copy_dataset(tmp_path / "away", heavy)
    with pytest.raises(LabelsError, match="no longer holds"):
        labels.set([0], "label", "a")
    assert not (heavy / LABELS_PATH).parent.exists()
