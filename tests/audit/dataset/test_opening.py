import json
import os
import shutil

import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.dataset import open_dataset
from support import (
    DATA,
    EPISODES,
    INFO,
    LFS_POINTER,
    SIDECAR,
    WORLD,
    WRIST,
    copy_dataset,
    cut,
    edit_json,
    edit_rows,
    run,
    run_json,
    video,
)


def problems(root):
    return {finding.rule: finding for finding in open_catalog(root).reading_findings()}


def refusal(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr


def test_a_healthy_dataset_has_nothing_wrong(l11, heavy):
    assert problems(l11) == problems(heavy) == {}


@pytest.mark.parametrize(
    ("name", "version", "episodes", "frames", "wrong"),
    [
        ("cr5-v21", "v2.1", 5, 530, set()),
        ("gr00t-gr1-v20", "v2.0", 5, 2096, {"file-missing", "totals-wrong"}),
        ("reachy2-rerun-v30", "v3.0", 3, 899, {"file-missing", "totals-wrong"}),
    ],
)
def test_public_datasets_open_and_name_what_is_not_there(shared, name, version, episodes, frames, wrong):
    summary = run_json("show", shared(f"public/{name}"))
    assert (summary["lerobot_version"], summary["episodes"], summary["frames"]) == (version, episodes, frames)
    assert {finding["rule"] for finding in summary["findings"]} == wrong | {"provenance-missing"}


def test_a_channel_first_shape_gives_width_and_height(l11):
    with edit_json(l11 / INFO) as info:
        info["features"][WORLD]["shape"] = [3, 360, 640]
    assert [camera.size for camera in open_dataset(l11).cameras] == [(640, 360)] * 2


@pytest.mark.parametrize("path", [DATA, EPISODES, "meta/tasks.parquet", video(WRIST)])
@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        (cut, "file-unfinished"),
        (lambda path: path.write_bytes(b""), "file-unfinished"),
        (lambda path: path.write_text(LFS_POINTER), "file-lfs-pointer"),
        (lambda path: path.unlink(), "file-missing"),
    ],
)
def test_a_damaged_file_is_one_finding_and_the_rest_is_still_read(l11, path, damage, rule):
    damage(l11 / path)
    assert {name: finding.files for name, finding in problems(l11).items()} == {rule: [path]}
    details = run_json("show", l11, "--episode", 2)
    assert (details["attempt"]["seed"], details["frame_count"]) == (1102, 33)


def test_a_corrupt_sidecar_leaves_the_episodes(l11):
    cut(l11 / SIDECAR)
    assert list(problems(l11)) == ["provenance-unreadable"]
    assert run_json("show", l11, "--episode", 3)["attempt"] is None


def test_episodes_are_found_by_scanning_not_by_their_pointers(l11):
    expected = open_dataset(l11).fingerprints
    (l11 / DATA).rename(l11 / "data/chunk-000/file-007.parquet")
    with edit_rows(l11 / "data/chunk-000/file-007.parquet") as rows:
        rows.sort(key=lambda row: row["frame_index"])
    assert open_dataset(l11).fingerprints == expected
    assert len(set(expected.values())) == 4


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("codebase_version", "v4.0", "v4.0"),
        ("storage_format", "zarr", "Zarr"),
        ("fps", 0, "fps"),
        ("video_path", "{video_key.__class__}", "video_path"),
        ("data_path", "{chunk_index:99999999999d}", "data_path"),
    ],
)
def test_what_cannot_be_read_at_all_is_one_line(l11, key, value, words):
    with edit_json(l11 / INFO) as info:
        info[key] = value
    assert words in refusal("show", l11)


def test_a_wrong_folder_points_to_the_dataset_nearby(l11):
    assert f"did you mean {l11}" in refusal("show", l11.parent)
    assert f"did you mean {l11}" in refusal("show", l11 / "meta")
    assert "does not exist" in refusal("show", l11 / "nowhere")


def test_a_path_cannot_lead_outside_the_dataset(l11, tmp_path):
    shutil.move(l11 / "videos", tmp_path / "videos")
    with edit_json(l11 / INFO) as info:
        info["video_path"] = "../" + info["video_path"]
    assert list(problems(l11)) == ["path-outside"]
    assert run("show", l11, "--episode", 0, "--frames", tmp_path / "out.png").exit_code == 2


@pytest.mark.parametrize("name", ["my data", 'it\'s "quoted"', "run[1]*?{a}", "香蕉 数据集", "a=b%20:c"])
def test_any_folder_name_works_and_nothing_is_written(l11, name, tmp_path):
    root = l11.rename(tmp_path / name)
    before = {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
    for path in before:
        path.chmod(0o555)
    assert run_json("sql", root, "SELECT count(*) AS n FROM frames") == [{"n": 132}]
    assert run("show", root, "--episode", 1, "--frames", tmp_path / "out.png").exit_code == 0
    assert run("check", root).exit_code == 0
    assert {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]} == before


def test_a_repo_id_is_found_where_lerobot_records(l11, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path / "cache"))
    assert "repo id" in refusal("show", "me/bananas")
    copy_dataset(l11, tmp_path / "cache/me/bananas")
    assert run_json("show", "me/bananas")["repo_id"] == "me/bananas"


def test_a_repo_id_is_found_among_the_links_of_the_hub_cache(l11, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_LEROBOT_HOME", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    snapshot = tmp_path / "hf/lerobot/hub/datasets--me--bananas/snapshots/abc123"
    shutil.copytree(l11, snapshot, copy_function=os.symlink)
    summary = run_json("show", "me/bananas")
    assert (summary["repo_id"], summary["kept"], summary["findings"]) == ("me/bananas", 4, [])


def test_json_as_windows_saves_it_reads_the_same(l11):
    expected = run_json("show", l11, "--episode", 2)
    for path, encoding in ((INFO, "utf-8-sig"), (SIDECAR, "utf-16")):
        text = json.dumps(json.loads((l11 / path).read_text()), indent=4)
        (l11 / path).write_text(text, encoding=encoding, newline="\r\n")
    assert run_json("show", l11, "--episode", 2) == expected
