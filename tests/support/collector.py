"""A stand-in for the Genesis scene, and reading back what the collector recorded."""

import numpy as np
import pyarrow.parquet as pq

from dr_audit.recorder.genesis import expert
from dr_audit.recorder.genesis.meshes import FRUITS
from dr_audit.recorder.genesis.randomization import vector
from dr_audit.recorder.genesis.scene import CAMERAS, OBJECTS, steps_per_frame
from support import WORLD, WRIST
from support.recording import decoded


class FakeScene:
    """The first three joints are the fingertips' position. A fruit is held if the friction is above 0.5."""

    backend = "cpu"

    def __init__(self, settings, domain):
        self.step_seconds = 1 / (settings.fps * steps_per_frame(settings.fps))
        self._shape = settings.img_height, settings.img_width, 3
        self._table = vector(domain, "table_color", "rgb") * 255

    def reset(self, domain):
        self._domain, self._joints = domain, expert.HOME
        self._places = {
            name: np.append(vector(domain, f"object_poses.{name}", "xy"), 0.02) for name in OBJECTS
        }

    def read_back(self, pick):
        return {name: value for name, value in self._domain.items() if not isinstance(value, str)}

    def step(self, targets):
        self._joints = targets
        for name in FRUITS:
            near = np.linalg.norm(self._places[name] - targets[:3]) < 0.02
            if near and targets[7] < 0.02 and self._domain["friction_ratio"] > 0.5:
                self._places[name] = targets[:3]
        return True

    def reach(self, fingertips, yaw, near):
        return np.array([*fingertips, yaw, 0, 0, 0])

    def joints(self):
        return self._joints

    def position(self, name):
        return self._places[name]

    def yaw(self, name):
        return self._domain[f"object_poses.{name}.yaw"]

    def fingertips(self):
        return self._joints[:3]

    def images(self):
        picture = np.full(self._shape, self._table, np.uint8)
        picture[: int(self._joints[2] * 200) + 1] = 0
        return dict.fromkeys(CAMERAS, picture)

    def assets(self):
        return {}

    def close(self):
        pass


def opened_by_lerobot(root):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/test", root=root, video_backend="pyav")


def assert_same_episodes(root, expected):
    """The same rows, tasks, statistics and pictures, however they are spread over files."""
    for table in ("data", "meta/tasks.parquet"):
        assert pq.read_table(root / table).to_pylist() == pq.read_table(expected / table).to_pylist()
    for camera in (WORLD, WRIST):
        ours, theirs = (
            np.array([frame[2] for path in sorted(r.glob(f"videos/{camera}/*/*")) for frame in decoded(path)])
            for r in (root, expected)
        )
        assert np.array_equal(ours, theirs)
    ours, theirs = opened_by_lerobot(root), opened_by_lerobot(expected)
    assert (ours.num_episodes, len(ours)) == (theirs.num_episodes, len(theirs))
    assert np.array_equal(ours[len(ours) - 1][WORLD], theirs[len(theirs) - 1][WORLD])
    for name in ("count", "mean", "std"):
        assert np.allclose(ours.meta.stats["action"][name], theirs.meta.stats["action"][name], atol=1e-6)
