"""LeRobot's own edits, followed by `relink` or inside `edit`."""

import sys
from pathlib import Path

import numpy as np
import pytest

from dr_audit.audit.catalog import open_catalog
from support import DATA, SAMPLES, SIDECAR, copy_dataset, edit_json, edit_rows, run
from support.audits import alarms

pytestmark = pytest.mark.sim


def opened(root):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset(f"local/{root.name}", root=root)


def relinked(root, *originals):
    assert alarms(root, depth="quick") == ["provenance-missing"]
    result = run("relink", root, *(part for original in originals for part in ("--from", original)))
    assert result.exit_code == 0, result.output
    result = run("check", root, "--deep")
    assert result.exit_code == 0, result.output
    assert len(opened(root))
    return open_catalog(root)


def seeds(catalog):
    return catalog.column("SELECT seed FROM episodes")


@pytest.fixture(params=["heavy", "demo"])
def original(request, tmp_path):
    """The course's sidecar with AV1, and our own provenance with H.264 and clips."""
    if request.param == "heavy":
        return request.getfixturevalue("heavy")
    return copy_dataset(SAMPLES / "demo", tmp_path / "demo")


def test_delete(original, tmp_path):
    from lerobot.datasets.dataset_tools import delete_episodes

    before = open_catalog(original)
    delete_episodes(opened(original), [0, 5, 6], output_dir=tmp_path / "fewer", repo_id="local/fewer")
    after = relinked(tmp_path / "fewer", original)
    assert seeds(after) == [seed for episode, seed in enumerate(seeds(before)) if episode not in (0, 5, 6)]
    assert after.column("SELECT outcome FROM attempts WHERE episode_status = 'removed'") == ["success"] * 3
    assert after.column("SELECT outcome FROM attempts") == before.column("SELECT outcome FROM attempts")


def test_split_and_merge_in_another_order(original, tmp_path):
    from lerobot.datasets.dataset_tools import merge_datasets, split_dataset

    before = seeds(open_catalog(original))
    split_dataset(opened(original), {"a": [0, 1, 2], "b": [10, 11]}, output_dir=tmp_path / "parts")
    first, second = tmp_path / "parts/a", tmp_path / "parts/b"
    assert seeds(relinked(first, original)) == before[:3]
    assert seeds(relinked(second, original)) == before[10:12]
    assert run("check", first, "--eval-dataset", second, "--claim", "held-out").exit_code == 0

    merge_datasets([opened(second), opened(first)], "local/merged", output_dir=tmp_path / "merged")
    assert seeds(relinked(tmp_path / "merged", first, second)) == before[10:12] + before[:3]


def test_add_a_feature_and_remove_others(tmp_path):
    from lerobot.datasets.dataset_tools import add_features, remove_feature

    original = copy_dataset(SAMPLES / "demo", tmp_path / "demo")
    before, wider, narrower = open_catalog(original), tmp_path / "wider", tmp_path / "narrower"
    reward = np.linspace(0, 1, before.dataset.frame_count, dtype=np.float32)[:, None]
    feature = {"dtype": "float32", "shape": (1,), "names": None}
    add_features(opened(original), {"reward": (reward, feature)}, output_dir=wider, repo_id="local/wider")
    assert seeds(relinked(wider, original)) == seeds(before)
    removed = ["observation.state", "observation.images.wrist"]
    remove_feature(opened(wider), removed, output_dir=narrower, repo_id="local/narrower")
    assert seeds(relinked(narrower, wider)) == seeds(before)


def test_merged_runs_with_nearby_base_seeds_share_one_group(l11, tmp_path):
    from lerobot.datasets.dataset_tools import merge_datasets

    other = copy_dataset(l11, tmp_path / "other")
    with edit_rows(other / DATA) as rows:
        for row in rows:
            row["action"] = [value + 0.5 for value in row["action"]]
    with edit_json(other / SIDECAR) as sidecar:
        for section in ("appearance", "runtime"):
            sidecar["requested"][section]["base_seed"] += 1
        for attempt in sidecar["attempts"]:
            attempt["runtime_seed"] += 1
            attempt["appearance_seed"] += 1
    merge_datasets([opened(l11), opened(other)], "local/merged", output_dir=tmp_path / "merged")
    assert run("relink", tmp_path / "merged", "--from", l11, "--from", other).exit_code == 0
    episodes = open_catalog(tmp_path / "merged").rows("SELECT appearance, appearance_seed FROM episodes")
    assert [row["appearance_seed"] for row in episodes] == [1100, 1100, 1101, 1101, 1101, 1101, 1102, 1102]
    assert len({row["appearance"] for row in episodes}) == 3


def test_edits_in_place_in_a_row(original, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    program = [Path(sys.executable).with_name("lerobot-edit-dataset"), "--repo_id", "local/edited"]
    program += ["--root", original, "--new_root", original, "--operation.type"]
    before = open_catalog(original)
    before.labels.set([6], "label", "slipped")
    clips = sorted(original.glob("attempts/*/*/*"))
    # LeRobot has moved the dataset away by the time that it finds no episode 99.
    for operation, status in [
        (["delete_episodes", "--operation.episode_indices", "[0]"], 0),
        (["delete_episodes", "--operation.episode_indices", "[99]"], 2),
        (["delete_episodes", "--operation.episode_indices", "[0, 1]"], 0),
    ]:
        result = run("edit", original, "--", *program, *operation)
        assert result.exit_code == status, result.output
    after = open_catalog(original)
    assert (seeds(after), after.labels.of(6)[0]) == (seeds(before)[3:], "slipped")
    assert sorted(original.glob("attempts/*/*/*")) == clips
    assert run("check", original).exit_code == 0
    assert opened(original).num_episodes == len(seeds(after))
