"""What each pipeline's reader takes from its files."""

import json
import shutil
from collections import Counter

import h5py
import numpy as np
import pytest

from dr_audit.audit import AuditError
from dr_audit.audit.sources.importing.kind import ImportRequest, kind_of
from support import edit_json
from support.pipelines import read


def column(records, name):
    return records.attempts[name].to_pylist()


def outcomes(records):
    return Counter(column(records, "outcome"))


@pytest.mark.parametrize(
    ("name", "collector", "others"),
    [
        ("maniskill", "maniskill PushCube-v1", ["trajectory.json", "."]),
        ("isaaclab", "isaaclab Isaac-Lift-Cube-Franka-v0", ["generated_failed.hdf5", "."]),
        ("robomimic", "robomimic Lift", ["."]),
        ("mimicgen", "robomimic Stack_D0", ["source/demo.hdf5", "source/demo_failed.hdf5"]),
        ("robocasa", "robocasa PnPCounterToCab", ["."]),
        ("robocasa_extras", "robocasa PnPCounterToCab", ["dataset/extras"]),
        (
            "robotwin",
            "robotwin beat_block_hammer demo_randomized",
            ["demo_randomized/seed.txt", "demo_randomized/scene_info.json", ".", ".."],
        ),
        ("libero", "libero libero_10", [".", "libero_10_no_noops"]),
    ],
)
def test_a_recording_is_recognized_by_any_of_its_files_and_by_its_folder(source_of, name, collector, others):
    source = source_of(name)
    records = read(source)
    assert records.collector == collector
    for other in others:
        again = read(source.parent / other)
        assert (again.collector, again.attempts, again.draws) == (collector, records.attempts, records.draws)


def test_other_files_are_of_no_pipeline(tmp_path):
    with h5py.File(tmp_path / "aloha.hdf5", "w") as file:
        file.update({"action": np.zeros((3, 2)), "data": np.zeros(3)})
    (tmp_path / "seed.txt").write_text("42")
    (tmp_path / "log.json").write_text('{"episodes": [{"episode_id": 0, "success": true}]}')
    assert [kind_of(tmp_path / name) for name in ("aloha.hdf5", ".")] == [None, None]
    assert kind_of(tmp_path / "log.json").name == "table"


def test_maniskill_trusts_only_a_seed_that_the_reset_was_given(source_of):
    records = read(source_of("maniskill"))
    assert column(records, "seed") == [*range(11), 3, 3, 3]
    assert column(records, "seed_scope") == ["attempt"] * 12 + ["run"] * 2
    places = records.draws["cube.x"]
    assert places[3] == places[11] and len(set(places)) == 13


@pytest.mark.parametrize(
    ("options", "scope"), [({"model_id": "mug"}, "run"), ({"reconfigure": True}, "attempt")]
)
def test_maniskill_makes_another_scene_from_a_seed_with_other_options(source_of, options, scope):
    source = source_of("maniskill").with_suffix(".json")
    with edit_json(source) as document:
        document["episodes"][11]["reset_kwargs"]["options"] = options
    assert column(read(source), "seed_scope")[:12] == ["attempt"] * 3 + [scope] + ["attempt"] * 7 + [scope]


def test_maniskill_names_what_varies_in_the_first_scene(source_of):
    records = read(source_of("maniskill"))
    joints = {f"panda.joint.{joint}" for joint in range(7)}  # not the fingers, and no velocity
    assert records.draws.keys() == {"cube.x", "cube.y", "goal_region.x", "goal_region.y", *joints}
    assert column(records, "outcome") == [
        "success" if y < 0.03 else "failure" for y in records.draws["cube.y"]
    ]
    assert len(outcomes(records)) == 2


def test_a_folder_with_a_replay_is_refused_and_one_with_another_task_is_not(source_of):
    folder = source_of("maniskill").parent
    for suffix in (".json", ".h5"):
        shutil.copy(folder / f"trajectory{suffix}", folder / f"trajectory.rgb{suffix}")
    with pytest.raises(AuditError, match="may be a replay"):
        read(folder)
    assert len(read(folder / "trajectory.rgb.h5")) == 14
    with edit_json(folder / "trajectory.rgb.json") as document:
        document["env_info"]["env_id"] = "PullCube-v1"
    assert len(list(kind_of(folder).read(ImportRequest(folder)))) == 2


def test_isaaclab_has_its_failures_and_either_order_of_quaternion(source_of):
    source = source_of("isaaclab")
    records = read(source)
    assert len(records) == 40
    assert column(records, "outcome") == [
        "success" if x < 0.53 else "failure" for x in records.draws["cube.x"]
    ]
    assert {name for name in records.draws if "robot.joint" not in name} == {"cube.x", "cube.y", "cube.yaw"}
    assert -1 < min(records.draws["cube.yaw"]) < -0.8 and 0.8 < max(records.draws["cube.yaw"]) < 1
    for path in source.parent.glob("*.hdf5"):
        with h5py.File(path, "a") as file:
            del file.attrs["format_version"]
            for demo in file["data"].values():
                pose = demo["initial_state/rigid_object/cube/root_pose"]
                pose[:] = pose[:][:, [0, 1, 2, 6, 3, 4, 5]]
                demo.attrs["seed"] = 42
            file["data"].create_group("demo_99").attrs["num_samples"] = 0
    older = read(source)
    assert older.draws == records.draws
    assert set(zip(column(older, "seed"), column(older, "seed_scope"), strict=True)) == {(42, "run")}


def test_robomimic_names_the_state_as_mujoco_does(source_of):
    source = source_of("robomimic")
    records = read(source)
    x, y, _, w, _, _, z = np.array(sorted(json.loads((source.parent / "cubes.json").read_text()))).T
    found = np.array(
        sorted(zip(*(records.draws[f"cube.{part}"] for part in ("x", "y", "yaw")), strict=True))
    ).T
    assert found[:2] == pytest.approx(np.array([x, y]))
    assert np.exp(1j * found[2]) == pytest.approx((w + 1j * z) ** 2)
    assert "robot0_joint7" in records.draws
    assert outcomes(records) == {None: 12}


def test_a_state_that_does_not_fit_its_model_gets_no_names(source_of):
    source = source_of("robomimic")
    with h5py.File(source, "a") as file:
        for demo in file["data"].values():
            demo.attrs["model_file"] = demo.attrs["model_file"].replace('type="free"', 'type="ball"')
    assert {name.partition(".")[0] for name in read(source).draws} == {"initial_state"}


@pytest.mark.parametrize(("reward", "expected"), [(1, {"success": 11, "failure": 1}), (0.7, {None: 12})])
def test_only_a_sparse_reward_gives_outcomes(source_of, reward, expected):
    source = source_of("robomimic")
    with h5py.File(source, "a") as file:
        for name, demo in file["data"].items():
            demo["rewards"] = [0, 0, reward * (name != "demo_2")]
    assert outcomes(read(source)) == expected


def test_mimicgen_counts_the_failures_that_it_did_not_keep(source_of):
    source = source_of("mimicgen")
    records = read(source)
    assert outcomes(records) == {"success": 30, "failure": 20, "crashed": 2}
    assert "kept 15 of 20 failures" in records.notes[0]
    assert records.draws.keys() == {"cube.x", "cube.y", "source_demo.0", "source_demo.1"}
    assert set(records.draws["source_demo.0"]) == {"0", "1", "2", None}
    assert set(zip(column(records, "seed"), column(records, "seed_scope"), strict=True)) == {(1, "run")}

    with edit_json(source / "important_stats.json") as counts:
        counts["num_success"] = 1000
    records = read(source)
    assert outcomes(records) == {"success": 30, "failure": 15} and "was not used" in records.notes[0]


def test_mimicgen_without_a_failure_leaves_an_empty_file(source_of):
    source = source_of("mimicgen")
    (source / "important_stats.json").unlink()
    with h5py.File(source / "demo_failed.hdf5", "w") as file:
        file.create_group("data").attrs.update({"total": 0, "env_args": ""})
    assert outcomes(read(source)) == {"success": 30}


def test_robocasa_says_the_same_in_both_forms_and_keeps_no_path(source_of):
    records, extras = read(source_of("robocasa")), read(source_of("robocasa_extras"))
    first = {name: drawn[0] for name, drawn in records.draws.items()}
    assert first == {name: drawn[0] for name, drawn in extras.draws.items()}
    expected = {
        "layout": "1",
        "style": "1",
        "texture.wall_tex": "wall/tex1.png",
        "obj.asset": "apple/apple_1",
    }
    assert first.items() >= (expected | {"shoulder": 1, "wrist": -1}).items()
    assert {"obj.x", "camera.left.x", "robot_base.x"} <= first.keys()
    assert len(set(records.draws["layout"])) == 3 and "someone" not in repr(records)
    assert column(extras, "episode_index") == list(range(12)) and set(column(records, "episode_index")) == {
        None
    }


def test_robocasa_demos_beside_a_file_of_failures_succeeded(source_of):
    source = source_of("robocasa")
    assert outcomes(read(source)) == {None: 12}
    shutil.copy(source, source.with_name("demo_failed.hdf5"))
    assert outcomes(read(source)) == {"success": 12, "failure": 12}


def test_robotwin_has_textures_clutter_and_both_kinds_of_slot(source_of):
    records = read(source_of("robotwin"))
    row = column(records, "name").index("episode5")
    assert column(records, "seed")[row] == 8
    assert {name: drawn[row] for name, drawn in records.draws.items()} == {
        "texture.wall": "seen/1",
        "texture.table": "plain",
        "clutter.count": 2,
        "object.A": "020_hammer/base0",
        "arm.a": "right",
    }


@pytest.mark.parametrize(
    ("seeds", "failed"),
    [
        ([1, 2, 3, *range(6, 15)], [0, 4, 5]),
        ([1000, *range(1002, 1013)], [1001]),
        ([7, 3, *range(20, 30)], []),
        (range(0, 12_000, 1000), []),
    ],
)
def test_robotwin_takes_a_skipped_seed_for_a_failure_only_if_seeds_were_counted_up(source_of, seeds, failed):
    source = source_of("robotwin")
    (source / "seed.txt").write_text(" ".join(map(str, seeds)))
    attempts = read(source).attempts.to_pylist()
    assert [each["seed"] for each in attempts if each["outcome"] == "failure"] == failed


def test_libero_joins_replays_to_demos_by_their_starts(source_of):
    source = source_of("libero")
    records = read(source)
    assert outcomes(records) == {"success": 20, "failure": 4} and not records.notes
    assert Counter(column(records, "task")) == {"turn on the stove": 12, "open the drawer": 12}
    with edit_json(source) as metainfo:
        del metainfo["open_the_drawer"]["demo_11"]  # not yet written
        metainfo["turn_on_the_stove"]["demo_0"] = {
            "success": False,
            "initial_state": [0] * 5,
        }  # another scene's
    records = read(source)
    assert outcomes(records) == {"success": 20, "failure": 5} and "2 demos" in records.notes[0]
    assert [column(records, "outcome")[row] for row, _ in records.values()] == ["success"] * 20
    source.unlink()
    assert outcomes(read(source.parent / "libero_10_no_noops")) == {"success": 20}
