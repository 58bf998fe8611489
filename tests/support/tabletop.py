"""A painted scene with a table colour and a light for each episode, and faults to plant in its pictures."""

import numpy as np

from dr_audit.schemas import Uniform
from support.synthetic import kept, write_dataset, write_provenance

FRONT, SIDE = "observation.images.front", "observation.images.side"
COUNT, LENGTH = 12, 30
_NOMINAL = {"table": np.array([0.7, 0.5, 0.3]), "light": 0.8}


def tabletop(
    root, episodes=(), change=None, *, cameras=(FRONT,), drawn=True, unapplied=None, unseen=None,
    swapped=(), ends_on_next=(), camouflaged=(), returns=False,
):  # fmt: skip
    """`change` is done to the frames of `episodes`. `unseen` names one more colour, which no camera sees."""
    rng = np.random.default_rng(0)
    draws = [{"table": rng.uniform(0.2, 0.9, 3), "light": rng.uniform(0.6, 1)} for _ in range(COUNT + 1)]
    paths = [_path(rng, returns) for _ in draws]

    def film(index, camera):
        look = draws[index] | {
            name: _NOMINAL[name] for name, some in (unapplied or {}).items() if index in some
        }
        reaches = np.maximum.accumulate(paths[index][:, 0]) if index in camouflaged else [None] * LENGTH
        frames = np.stack([_picture(*each, **look) for each in zip(paths[index], reaches, strict=True)])
        return frames if (camera == FRONT) != (index in swapped) else np.roll(frames, (20, 9), (1, 2))

    def render(camera):
        def frames_of(index, _):
            frames = film(index, camera)
            if index in ends_on_next:
                frames[-1] = film(index + 1, camera)[0]
            return np.ascontiguousarray(change(frames) if index in episodes else frames)

        return frames_of

    rows = [{"observation.state": path, "action": np.roll(path, -1, axis=0)} for path in paths[:COUNT]]
    prints = write_dataset(root, rows, cameras={camera: render(camera) for camera in cameras}, crf=23)
    if drawn:
        records = [
            {"light": each["light"]}
            | {f"table.{part}": value for part, value in zip("rgb", each["table"], strict=True)}
            | {f"{unseen}.{part}": rng.uniform(0.2, 0.9) for part in "rgb" if unseen}
            for each in draws[:COUNT]
        ]
        declared = {"category": "appearance", "distribution": Uniform(low=0.2, high=1)}
        attempts = [
            kept(index, prints) | {"seed": index, "draws": each} for index, each in enumerate(records)
        ]
        write_provenance(root, attempts, [declared | {"name": name} for name in records[0]])
    return root


def _path(rng, returns):
    """Three moves with rests between them, in pixels."""
    home = np.array([32, 38])
    stops = [home, *rng.uniform([[6, 20], [44, 20], [10, 20]], [[18, 42], [58, 42], [24, 28]])]
    stops[-1] = home if returns else stops[-1]
    times = np.array([1, 7, 10, 17, 20, 26]) + rng.integers(0, 2, 6)
    places = np.repeat(stops, 2, axis=0)[1:-1]
    return np.column_stack([np.interp(range(LENGTH), times, axis) for axis in places.T]).astype(np.float32)


def _picture(robot, reach, table, light):
    """With a `reach`, the robot cannot be seen, and draws out the red bar as far as it has got."""
    rows, columns = np.mgrid[:48, :64]
    frame = np.full((48, 64, 3), 255 * light * table)
    frame[:10] = 150 * light
    frame[12:18, 4:14] = light * np.array([220, 40, 30])
    if reach is None:
        frame[np.hypot(columns - robot[0], rows - robot[1]) < 5] = 255
    else:
        frame[12:18, 14 : int(reach) - 18] = light * np.array([220, 40, 30])
    return frame.astype(np.uint8)
