"""Small recordings of six pipelines, each with a LeRobot dataset as its usual converter makes it.

Three recordings come from the real writers (`fixtures/make_pipelines.py`). The rest follow their source.
Each function returns the source to import, and the name of the record behind each episode.
"""

import gzip
import json
import tarfile

import h5py
import numpy as np

from dr_audit.audit.sources.importing.kind import ImportRequest, kind_of
from support import FIXTURES, SHARED
from support.synthetic import trajectories, write_dataset

EXAMPLES = SHARED.parent / "examples"
KITCHEN = """<mujoco><default><joint damping="1"/></default><worldbody>
    <body name="arm"><body name="hand"><joint name="wrist"/></body><joint name="shoulder"/></body>
    <body name="obj"><joint name="obj_joint0" type="free"/></body>
</worldbody><tendon><fixed><joint joint="wrist" coef="1"/></fixed></tendon></mujoco>"""
LIBERO_TASKS = {"KITCHEN_SCENE3_turn_on_the_stove": "turn on the stove", "open_the_drawer": "open the drawer"}


def unpack(name, folder):
    with tarfile.open(FIXTURES / "pipelines" / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def _motions(count, width, seed=0):
    """All of one length, so that lengths can tie nothing."""
    return [each["action"].astype(float) for each in trajectories(count, 12, width, seed)]


def _convert(path, dataset, change=lambda actions: actions):
    """In h5py's order, in which `demo_10` comes before `demo_2`."""
    with h5py.File(path) as file:
        demos = {f"{path.name} {name}": change(demo["actions"][:]) for name, demo in file["data"].items()}
    if dataset:
        write_dataset(dataset, [{"action": actions.astype("f4")} for actions in demos.values()])
    return demos


def maniskill(folder):
    unpack("maniskill", folder)
    (folder / "lerobot").rename(folder.parent / "dataset")
    return folder / "trajectory.h5", sorted(f"traj_{number}" for number in range(14))


def isaaclab(folder):
    unpack("isaaclab", folder)
    source = folder / "generated.hdf5"
    demos = _convert(source, folder.parent / "dataset", lambda actions: actions[:-1, [3, 0, 6, 1, 5, 2, 4]])
    return source, list(demos)


def robomimic(folder):
    unpack("robomimic", folder)
    return folder / "demo.hdf5", list(_convert(folder / "demo.hdf5", folder.parent / "dataset"))


def mimicgen(folder):
    """30 successes, and the first 15 of 20 failures, which had the cube beyond x = 0.1."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for name, count, low in (("demo.hdf5", 30, 0), ("demo_failed.hdf5", 15, 0.1)):
        with h5py.File(folder / name, "w") as file:
            data = file.create_group("data")
            data.attrs["env_args"] = json.dumps({"env_name": "Stack_D0", "type": 1, "env_kwargs": {}})
            for number, actions in enumerate(_motions(count, 7, seed=count)):
                poses = np.tile(np.eye(4), (12, 1, 1))
                poses[:, :2, 3] = random.uniform([low, 0], [low + 0.1, 0.1])
                demo = data.create_group(f"demo_{number}")
                demo.update({"actions": actions, "datagen_info/object_poses/cube": poses})
                demo.update({"states": np.zeros((12, 5)), "src_demo_inds": random.integers(3, size=2)})
    counts = {"num_success": 30, "num_failures": 20, "num_attempts": 50, "num_problematic": 2}
    (folder / "important_stats.json").write_text(json.dumps(counts))
    (folder / "mg_config.json").write_text(json.dumps({"experiment": {"seed": 1}}))
    return folder, list(_convert(folder / "demo.hdf5", folder.parent / "dataset"))


def robocasa(folder):
    folder.mkdir()
    random = np.random.default_rng(0)
    with h5py.File(folder / "demo.hdf5", "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env_name": "PnPCounterToCab"})
        for number, actions in enumerate(_motions(12, 12), 1):
            asset = {"cat": "apple", "mjcf_path": f"/home/someone/objects/apple/apple_{number}/model.xml"}
            kitchen = {
                "layout_id": number % 3 or {"room": "mine"},
                "style_id": number % 4,
                "lang": "pick",
                "object_cfgs": [{"name": "obj", "info": asset}],
                "gen_textures": {"wall_tex": f"/home/someone/textures/wall/tex{number % 4}.png"},
                "fixture_refs": {"cab": "cab_1_main_group"},
                "cam_configs": {"left": {"pos": [random.normal(), 0, 1], "quat": [1, 0, 0, 0]}},
                "init_robot_base_pos": [random.normal(), 1, 0],
                "init_robot_base_ori": [0, 0, 1.5],
            }
            state = [0, number, -number, *random.normal(size=3), 1, 0, 0, 0, *np.zeros(8)]
            demo = file.create_group(f"data/demo_{number}")
            demo.update({"actions": actions, "states": np.tile(state, (12, 1))})
            demo.attrs.update({"ep_meta": json.dumps(kitchen), "model_file": KITCHEN})
    dataset = folder.parent / "dataset"
    demos = _convert(folder / "demo.hdf5", dataset, lambda actions: np.roll(actions, 5, axis=1))
    with h5py.File(folder / "demo.hdf5") as file:
        for index, demo in enumerate(file["data"].values()):
            (extra := dataset / f"extras/episode_{index:06d}").mkdir(parents=True)
            (extra / "ep_meta.json").write_text(demo.attrs["ep_meta"])
            (extra / "model.xml.gz").write_bytes(gzip.compress(KITCHEN.encode()))
            np.savez_compressed(extra / "states.npz", states=demo["states"][:])
    (dataset / "extras/dataset_meta.json").write_text('{"env_args": {"env_name": "PnPCounterToCab"}}')
    return folder / "demo.hdf5", list(demos)


def robocasa_extras(folder):
    robocasa(folder)
    return folder.parent / "dataset", [f"episode_{index:06d}" for index in range(12)]


def robotwin(folder):
    """Seeds 0, 4 and 5 failed."""
    folder = folder / "beat_block_hammer" / "demo_randomized"
    (folder / "data").mkdir(parents=True)
    (folder / "seed.txt").write_text("".join(f"{seed} " for seed in [1, 2, 3, *range(6, 15)]))
    motions, scenes = _motions(12, 14), {}
    for number, joints in enumerate(motions):
        with h5py.File(folder / f"data/episode{number}.hdf5", "w") as file:
            parts = {"left_arm": joints[:, :6], "left_gripper": joints[:, 6]}
            parts |= {"right_arm": joints[:, 7:13], "right_gripper": joints[:, 13]}
            file.create_group("joint_action").update(parts)
        scenes[f"episode_{number}"] = {
            "cluttered_table_info": [{"object_type": "001_bottle", "object_index": "3"}] * (number % 3),
            "texture_info": {
                "wall_texture": f"seen/{number % 4}" if number % 4 else None,
                "table_texture": None,
            },
            "info": {"{A}": "020_hammer/base0", "{a}": ["left", "right"][number % 2]},
        }
    (folder / "scene_info.json").write_text(json.dumps(scenes))
    order = np.random.default_rng(0).permutation(12)  # as the directory lists them
    episodes = [
        {"observation.state": motions[n][:-1].astype("f4"), "action": motions[n][1:].astype("f4")}
        for n in order
    ]
    write_dataset(folder.parents[2] / "dataset", episodes)
    return folder, [f"episode{number}" for number in order]


def libero(folder):
    """In each task, the replays of demos 3 and 7 failed."""
    (kept := folder / "libero_10_no_noops").mkdir(parents=True)
    random, metainfo, demos = np.random.default_rng(0), {}, {}
    for seed, (name, task) in enumerate(LIBERO_TASKS.items()):
        replays = metainfo[task.replace(" ", "_")] = {}
        with h5py.File(path := kept / f"{name}_demo.hdf5", "w") as file:
            for number, actions in enumerate(_motions(12, 7, seed)):
                states = np.c_[np.full(12, 0.25), random.normal(size=(12, 4))]
                success = number not in (3, 7)
                replays[f"demo_{number}"] = {"success": success, "initial_state": states[0].tolist()}
                if success:
                    arrays = {"actions": actions, "states": states, "robot_states": np.zeros((12, 9))}
                    file.create_group(f"data/demo_{number}").update(arrays)
        demos = (
            _convert(path, None, lambda actions: np.c_[actions[:, :6], 1 - actions[:, 6].clip(0, 1)]) | demos
        )
    write_dataset(folder.parent / "dataset", [{"action": actions.astype("f4")} for actions in demos.values()])
    (folder / "libero_10_metainfo.json").write_text(json.dumps(metainfo, indent=2))
    return folder / "libero_10_metainfo.json", list(demos)


PIPELINES = {
    each.__name__: each
    for each in (maniskill, isaaclab, robomimic, mimicgen, robocasa, robocasa_extras, robotwin, libero)
}


def read(source):
    (records,) = kind_of(source).read(ImportRequest(source))
    return records
