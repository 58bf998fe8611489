"""A recorder reads only the earlier runs that changed, and never trusts what it remembers of those."""

import os
import shutil

import pyarrow.parquet as pq
import pytest

from dr_audit.recorder import AlreadyRecordingError, Recorder, outlines
from dr_audit.schemas.arrow import VERSION_KEY
from dr_audit.schemas.store import WORK_DIR, UnknownVersionError, read_outline
from support.synthetic import write_provenance

RUNS = ["a", "b", "c"]


@pytest.fixture
def opened(monkeypatch):
    """The names of the runs whose files were read."""
    names = []
    monkeypatch.setattr(outlines, "read_outline", lambda run: names.append(run.name) or read_outline(run))
    return names


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Three runs of one success each, all remembered."""
    root = tmp_path / "data"
    monkeypatch.setattr(outlines, "REMEMBER_AFTER_RUNS", 1)
    for index, run_id in enumerate(RUNS):
        write_provenance(root, [{"attempt_index": index}], run_id=run_id)
    (root / WORK_DIR).mkdir(parents=True)
    while len(outlines._recall(root)) < len(RUNS):  # until the disk's clock has ticked
        outlines.outline_runs(root)
    return root


def next_index(root):
    with Recorder(root) as recorder:
        return recorder.next_attempt_index


@pytest.mark.parametrize(("target", "status"), [(4, "complete"), (5, "incomplete")])
def test_unchanged_runs_count_without_being_opened(root, opened, target, status):
    with Recorder(root, target_episodes=target) as recorder:
        recorder.attempt().succeed()
    assert (recorder.next_attempt_index, recorder.run.resumes, recorder.run.status) == (4, "c", status)
    assert not set(opened) & set(RUNS)


def test_runs_that_are_added_rewritten_or_removed_are_noticed(root):
    write_provenance(root, [{"attempt_index": 10}], run_id="a")
    assert next_index(root) == 11
    write_provenance(root, [{"attempt_index": 20}], run_id="0-imported")
    assert next_index(root) == 21
    shutil.rmtree(root / "meta/provenance/0-imported")
    assert next_index(root) == 11


def test_a_relink_that_was_cut_off_is_noticed(root, tmp_path):
    write_provenance(tmp_path / "new", [{"attempt_index": 30}], run_id="a")
    (tmp_path / "new/meta/provenance").rename(root / "meta/provenance/.relinked")
    assert next_index(root) == 31


def test_a_file_overwritten_with_its_old_size_and_date_is_noticed(root):
    path = root / "meta/provenance/a/attempts.parquet"
    before, other = path.stat(), root.parent / "other"
    write_provenance(other, [{"attempt_index": 9}], run_id="a")
    path.write_bytes((other / path.relative_to(root)).read_bytes().rjust(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert next_index(root) == 10


def test_a_newer_format_or_damage_in_a_remembered_run_is_noticed(root, caplog):
    path = root / "meta/provenance/a/draws.parquet"
    pq.write_table(pq.read_table(path).replace_schema_metadata({VERSION_KEY: "2"}), path)
    with pytest.raises(UnknownVersionError):
        Recorder(root)
    path.unlink()
    assert next_index(root) == 3
    assert "run a is damaged" in caplog.text


def test_a_run_that_changed_in_the_present_tick_is_not_remembered(root, opened, monkeypatch):
    write_provenance(root, [{}], run_id="d")
    written = max(path.stat().st_ctime_ns for path in root.glob("meta/provenance/d/*"))
    monkeypatch.setattr(outlines, "_disk_time", lambda root: written)
    for _ in range(2):
        outlines.outline_runs(root)
    assert opened == ["d", "d"]


def test_a_copy_of_the_dataset_is_read_anew(root, opened, tmp_path):
    assert next_index(shutil.copytree(root, tmp_path / "copy")) == 3
    assert opened == RUNS


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b'{"a": {"next_index": 0}}'])
def test_a_spoilt_memory_is_ignored(root, content):
    (root / outlines.REMEMBERED).write_bytes(content)
    assert next_index(root) == 3


def test_a_live_run_is_found_though_its_lock_was_cleared_away(root):
    with Recorder(root):
        shutil.rmtree(root / WORK_DIR)
        with pytest.raises(AlreadyRecordingError):
            Recorder(root)
