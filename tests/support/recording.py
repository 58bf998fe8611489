"""Reading back what a recorder wrote, and writing real LeRobot datasets."""

from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
from pydantic_core import to_jsonable_python

from dr_audit.schemas import Attempt, Draw
from dr_audit.schemas.arrow import from_table
from dr_audit.schemas.store import read_run, run_folders

CAMERA = "observation.images.top"
STATE = {"observation.state": {"dtype": "float32", "shape": (2,), "names": ["x", "y"]}}
VIDEO = {CAMERA: {"dtype": "video", "shape": (48, 64, 3), "names": ["height", "width", "channels"]}}


def stored_runs(root):
    runs = sorted(map(read_run, run_folders(Path(root))), key=lambda records: records.run.started_at)
    return [
        SimpleNamespace(
            run=records.run,
            parameters={parameter.name: parameter for parameter in records.parameters},
            attempts=from_table(Attempt, records.attempts),
            draws=from_table(Draw, records.draws),
        )
        for records in runs
    ]


def stored(root):
    """The newest run."""
    return stored_runs(root)[-1]


def as_json(run):
    """A stored run as JSON data, by record."""
    records = {"run": [run.run], "parameters": list(run.parameters.values())}
    records |= {"attempts": run.attempts, "draws": run.draws}
    return to_jsonable_python(
        {name: [record.model_dump() for record in some] for name, some in records.items()}, bytes_mode="hex"
    )


def grey(level, height=48, width=64):
    return np.full((height, width, 3), level, np.uint8)


def decoded(path):
    """(time, is a keyframe, pixels) of each frame."""
    with av.open(str(path)) as video:
        return [(f.time, f.key_frame, f.to_ndarray(format="rgb24")) for f in video.decode(video=0)]


def new_lerobot_dataset(root, features=STATE | VIDEO, fps=10, encoder=None, **options):
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    encoder = RGBEncoderConfig(**encoder or {"vcodec": "h264"})
    return LeRobotDataset.create("local/test", fps, features, root=root, rgb_encoder=encoder, **options)


def resumed(root, vcodec="h264"):
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset.resume("local/test", root=root, rgb_encoder=RGBEncoderConfig(vcodec=vcodec))


def add_episode(dataset, levels):
    """Frames whose state, pictures and task all follow from one level each."""
    for level in levels:
        pictures = {key: grey(level, *dataset.features[key]["shape"][:2]) for key in dataset.meta.camera_keys}
        task = f"task {level // 100}"
        dataset.add_frame({"observation.state": np.full(2, level, np.float32), "task": task} | pictures)


def loaded(root):
    """The levels of each episode that plain LeRobot loads, if each frame is as `add_episode` made it."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    dataset, episodes = LeRobotDataset("local/test", root=root, video_backend="pyav"), []
    for number in range(dataset.num_episodes):
        listed = dataset.meta.episodes[number]
        episodes.append([])
        for index in range(listed["dataset_from_index"], listed["dataset_to_index"]):
            frame = dataset[index]
            episodes[-1].append(level := int(frame["observation.state"][0]))
            assert (frame["episode_index"], frame["index"], frame["task"]) == (
                number,
                index,
                f"task {level // 100}",
            )
            assert all(abs(frame[key].mean() * 255 - level) < 4.5 for key in dataset.meta.camera_keys)
    assert sum(map(len, episodes)) == len(dataset)
    return episodes
