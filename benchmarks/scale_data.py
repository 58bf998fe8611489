"""The datasets of benchmarks/scale.py. Each is generated once, and kept in the folder it is given."""

import shutil
import sys
from pathlib import Path

import av
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from dr_audit.schemas import Group, Uniform
from support import SAMPLES, WORLD, WRIST, video
from support.synthetic import kept, trajectories, write_dataset, write_provenance

PARAMETERS = [f"ratio_{number}" for number in range(10)]
RANGE = Uniform(low=0.5, high=1.5)
GROUP_SIZE = 20
VIDEO_LENGTH = 30


def generated(folder, kind, size):
    root = folder / f"{kind.__name__}-{size}"
    if not root.exists():
        print(f"generating {root}", file=sys.stderr)
        draft = root.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        kind(draft, size)
        draft.rename(root)
    return root


def rows(root, episodes, length=196, **options):
    """Two 9-value vectors, a row group an episode, and provenance with ten parameters and groups."""
    fingerprints = write_dataset(root, trajectories(episodes, length), episode_stats=True, **options)
    draws = np.random.default_rng(0).uniform(RANGE.low, RANGE.high, (episodes, len(PARAMETERS)))
    attempts = (
        kept(index, fingerprints)
        | {"seed": index, "frame_count": length, "draws": dict(zip(PARAMETERS, draws[index], strict=True))}
        | {"groups": [Group(index=index // GROUP_SIZE, seed=index // GROUP_SIZE)]}
        for index in range(episodes)
    )
    write_provenance(root, attempts, [{"name": name, "distribution": RANGE} for name in PARAMETERS])


def videos(root, episodes, *, size=(640, 360), shift=32, **options):
    """The same with two H.264 cameras: Genesis frames, tinted by group and shifted by episode."""

    def camera(key):
        with av.open(str(SAMPLES / "l11_banana_dr" / video(key))) as container:
            frames = [
                frame.to_ndarray(format="rgb24", width=size[0], height=size[1])
                for frame, _ in zip(container.decode(video=0), range(VIDEO_LENGTH), strict=False)
            ]

        def render(index, values):
            tint = np.random.default_rng(index // GROUP_SIZE).uniform(0.6, 1, 3).astype(np.float32)
            by = index % GROUP_SIZE * shift
            return (np.roll(frame * tint, by, axis=1).astype(np.uint8) for frame in frames)

        return render

    rows(root, episodes, length=VIDEO_LENGTH, cameras={key: camera(key) for key in (WORLD, WRIST)}, **options)


def av1_videos(root, episodes):
    """As LeRobot writes by default."""
    videos(root, episodes, codec="libsvtav1")


def small_videos(root, episodes):
    videos(root, episodes, size=(160, 90), shift=8)


def near_copies(root, episodes):
    """So alike that `frames-repeated` suspects most episodes, and decodes more of their frames."""
    videos(root, episodes, shift=1)
