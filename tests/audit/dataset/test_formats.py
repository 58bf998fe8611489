"""Lance and HDF5, on files from their real writers (see fixtures/make_storage_formats.py)."""

import pickle
import shutil
import subprocess
import sys

import h5py
import lance
import numpy as np
import pyarrow as pa
import pytest

from dr_audit import audit
from dr_audit.audit.sources.dataset import open_dataset
from support import FIXTURES, WORLD, WRIST, copy_dataset, cut, run, run_json
from support.replayed_starts import write_replayed_starts

STORAGE = FIXTURES / "storage"
L11, LANCE = FIXTURES / "l11_banana_dr", STORAGE / "l11_lance"
H5, TABLE = STORAGE / "pusht.h5", STORAGE / "pusht.lance"
each_format = pytest.mark.parametrize("root", [LANCE, H5, TABLE], ids=lambda root: root.name)


@pytest.fixture
def h5(tmp_path):
    return shutil.copyfile(H5, tmp_path / "pusht.h5")


def opened(root, **options):
    return audit.open(root, config=False, **options)


def errors(report):
    assert report.error is None
    return {finding.rule: finding for finding in report.findings if finding.severity == "error"}


def refusal(root):
    with pytest.raises(audit.AuditError) as raised:
        opened(root).show()
    assert root.name in str(raised.value)
    return str(raised.value)


def test_lerobots_lance_is_the_dataset_that_it_was_converted_from():
    ours, source = opened(LANCE, eval="2:4"), opened(L11, eval="2:4")
    for query in (
        "FROM episodes",
        "SELECT episode_index, action, observation.state FROM frames ORDER BY index",
    ):
        assert ours.sql(query).to_pylist() == source.sql(query).to_pylist()
    for camera in (WORLD, WRIST):
        assert np.array_equal(ours.frame(2, camera, 17), source.frame(2, camera, 17))
    here, there = ours.check(), source.check()
    assert (here.findings, here.skipped) == (there.findings, there.skipped)
    assert set(there.passed) - set(here.passed) == {"pointer-stale", "data-file-stray", "path-template"}
    assert ours.diff(source).verdict == "same"


@pytest.mark.parametrize("root", [H5, TABLE], ids=["hdf5", "lance"])
def test_a_world_model_dataset_has_its_rows_pictures_and_draws(root):
    data = opened(root)
    with h5py.File(H5) as file:  # both were collected with one seed
        state, pixels, angle = file["state"][:], file["pixels"][:], file["variation.block.angle"][::7]
    summary = data.show()
    assert (summary.episodes, summary.frames, summary.kept, summary.fps) == (4, 28, 4, None)
    assert [(camera.key, camera.width, camera.height) for camera in summary.cameras] == [("pixels", 32, 24)]
    rows = data.sql("SELECT state FROM frames WHERE episode_index = 2 AND frame_index >= 3")
    assert np.allclose(rows["state"].to_pylist(), state[17:21])
    assert data.sql("SELECT count(*) AS n FROM frames").to_pylist() == [{"n": 28}]
    name = "block.angle" if root is H5 else "block_angle"
    assert np.allclose(data.sql(f"SELECT {name} FROM episodes")[0], angle)
    assert np.abs(data.frame(2, index=3).astype(int) - pixels[17]).mean() <= (0 if root is H5 else 8)  # JPEG
    report = data.check(deep=True)
    assert not errors(report)
    assert {"stats-missing", "totals-wrong", "column-missing"} <= set(report.not_applicable)


@each_format
def test_every_command_works_and_nothing_is_written(root, tmp_path):
    before = sorted(STORAGE.rglob("*"))
    split = tmp_path / "split.json"
    for name, *options in [
        ("show", "--episode", 1, "--frames", tmp_path / "sheet.png"),
        ("split", "--output", split, "--claim", "in-distribution"),
        ("check", "--split", split, "--format", "html"),
        ("coverage", "--by", "action[1]"),
        ("triage",),
        ("contract",),
        ("diff", root),
    ]:
        result = run(name, root, *options)
        assert result.exit_code == 0, (name, result.output)
    assert "only LeRobot's Parquet files" in run("repair", root).stderr
    assert sorted(STORAGE.rglob("*")) == before
    storage = open_dataset(root).storage
    assert pickle.loads(pickle.dumps(storage)).row_files() == storage.row_files()


def test_labels_and_a_fingerprint_of_one_file(h5):
    fingerprint = opened(h5).show().fingerprint
    opened(h5).catalog.labels.set([1], "label", "odd")
    assert opened(h5).sql("SELECT attempt, label FROM labels").to_pylist() == [{"attempt": 1, "label": "odd"}]
    assert list(h5.parent.iterdir()) == [h5]
    assert f"did you mean {h5}" in refusal(h5.parent)
    moved = h5.rename(h5.with_name("moved.hdf5"))
    assert opened(moved).show().fingerprint == fingerprint
    with h5py.File(moved, "r+") as file:
        file["pixels"][5] = 0
    assert opened(moved).show().fingerprint != fingerprint


def test_nan_is_normal_only_in_the_last_action_and_the_first_reward(h5):
    with h5py.File(h5, "r+") as file:
        file["action"][6::7], file["reward"][::7] = np.nan, np.nan
    assert not errors(opened(h5).check(quick=True))
    assert opened(h5).sql("SELECT count(*) FROM frames WHERE isnan(action[1])")[0].to_pylist() == [4]
    with h5py.File(h5, "r+") as file:
        file["action"][9] = np.nan
    assert errors(opened(h5).check(quick=True))["non-finite"].episodes == [1]


def _virtual(file, other):
    layout = h5py.VirtualLayout((28, 7), float)
    layout[:] = h5py.VirtualSource(other, "state", (28, 7))
    file.create_virtual_dataset("more", layout)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda file, other: file.update(more=h5py.ExternalLink(other, "state")), "outside the file"),
        (lambda file, other: file.create_dataset("more", (28,), "u1", external=other), "outside the file"),
        (_virtual, "outside the file"),
        (lambda file, other: file.pop("ep_len"), "no ep_len"),
        (lambda file, other: file["ep_offset"].write_direct(np.array([0, 7, 7, 21])), "one after another"),
        (lambda file, other: file["state"].resize(20, axis=0), "state has 20 rows"),
    ],
)
def test_an_hdf5_file_that_is_not_sound_is_refused(h5, change, words):
    with h5py.File(h5, "r+") as file:
        change(file, str(H5))
    assert words in refusal(h5)


def test_a_cut_file_or_table_is_one_line(h5, tmp_path):
    cut(h5)
    assert "truncated" in refusal(h5)
    table = copy_dataset(TABLE, tmp_path / "cut.lance")
    cut(next(table.glob("data/*")))
    assert list(errors(opened(table).check(ignore="provenance-missing"))) == ["file-unreadable"]
    lance.write_dataset(pa.table({"x": [1]}), other := tmp_path / "other.lance")
    assert "episode_idx" in refusal(other)


@pytest.mark.parametrize("table", ["frames.lance", "videos.lance"])
@pytest.mark.parametrize(
    ("damage", "rule"),
    [(shutil.rmtree, "file-missing"), (lambda path: cut(next(path.glob("data/*.lance"))), "file-unreadable")],
)
def test_a_damaged_table_of_lerobots_is_one_finding(tmp_path, table, damage, rule):
    root = copy_dataset(LANCE, tmp_path / "l11")
    damage(root / table)
    found = errors(opened(root).check())
    assert {name: finding.files for name, finding in found.items()} == {rule: [table]}


@each_format
def test_a_missing_reader_gives_the_install_command(root, monkeypatch):
    for library in ("lance", "h5py"):
        monkeypatch.setitem(sys.modules, library, None)
    result = run("show", root)
    assert result.exit_code == 2
    assert f'pip install ".[{"hdf5" if root is H5 else "lance"}]"' in result.stderr


def test_parquet_imports_no_other_reader():
    code = f"from dr_audit.audit.catalog import open_catalog; open_catalog({str(L11)!r})"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"av", "lance", "h5py", "hdf5plugin", "huggingface_hub"} & set(loaded.split())


@pytest.mark.parametrize(("starts", "replays", "shared"), [(40, 6, True), (240, 1, False), (4, 60, False)])
def test_replayed_starts_leak_and_split_keeps_them_together(tmp_path, starts, replays, shared):
    """Starts of their own are healthy, and so are a few home poses."""
    start_of = write_replayed_starts(path := tmp_path / "replays.h5", starts, replays, 30)
    report = opened(path, eval=range(48)).check(ignore="provenance-missing")
    assert list(errors(report)) == ["scene-leak"] * shared
    if shared:
        split = run_json("split", path, "--output", tmp_path / "split.json")
        assert len(split["eval"]) == 48 and not set(start_of[split["train"]]) & set(start_of[split["eval"]])
        assert not errors(opened(path, split=tmp_path / "split.json").check(ignore="provenance-missing"))


def test_replayed_starts_are_known_by_their_draws_where_the_first_step_is_not_stored(tmp_path):
    start_of = write_replayed_starts(path := tmp_path / "replays.h5", 40, 4, 10)
    rng = np.random.default_rng(1)
    with h5py.File(path, "r+") as file:
        for name in ("state", "proprio"):
            file[name][:] += rng.normal(size=file[name].shape)
        file["variation.block.position"] = rng.random((40, 2))[start_of].repeat(file["ep_len"][:], axis=0)
    assert "scene-leak" in errors(opened(path, eval=range(32)).check())
