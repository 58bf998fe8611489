"""A dataset like the published PushT of stable-worldmodel: a few starts, each replayed often with noise."""

import h5py
import hdf5plugin
import numpy as np


def write_replayed_starts(path, starts, replays, length, *, side=0):
    """Returns each episode's start. With `side`, there is a camera of that many pixels each way."""
    rng = np.random.default_rng(0)
    start_of = rng.permutation(np.arange(starts).repeat(replays))
    lengths = rng.integers(length * 3 // 5, length * 7 // 5 + 1, starts)[start_of]
    # The expert of each start circles in its own way, and each replay adds noise to its actions.
    phases, turns = rng.uniform(0, 2 * np.pi, (starts, 1, 2)), rng.uniform(0.02, 0.15, (starts, 1, 2))
    expert = 0.03 * np.sin(phases + turns * np.arange(lengths.max())[:, None])
    action = expert[start_of] + rng.normal(0, 0.02, (len(start_of), lengths.max(), 2))
    moved = 100 * (action.cumsum(axis=1) - action)
    first = np.hstack([rng.uniform(100, 400, (starts, 4)), rng.uniform(0, 2 * np.pi, (starts, 1))])[start_of]
    pose = first[:, None] + np.concatenate([moved, 0.4 * moved[..., ::-1], moved[..., :1] / 200], axis=2)
    velocity = np.diff(moved, axis=1, prepend=0)
    action[np.arange(len(lengths)), lengths - 1] = np.nan
    columns = {
        "action": action,
        "proprio": np.concatenate([pose[..., :2], velocity], axis=2),
        "state": np.concatenate([pose, velocity], axis=2),
    }
    is_step = np.arange(lengths.max()) < lengths[:, None]
    with h5py.File(path, "w") as file:
        file["ep_len"], file["ep_offset"] = lengths.astype(np.int32), lengths.cumsum() - lengths
        for name, values in columns.items():
            file.create_dataset(
                name, data=values[is_step].astype(np.float32), chunks=True, **hdf5plugin.Blosc()
            )
        if side:
            _film(file, pose[is_step], side)
    return start_of


def _film(file, poses, side):
    shape = (side, side, 3)
    pixels = file.create_dataset(
        "pixels", (len(poses), *shape), np.uint8, chunks=(100, *shape), **hdf5plugin.Blosc()
    )
    places = np.linspace(0, 512, side, dtype=np.float32)
    for at in range(0, len(poses), 10_000):
        near = np.exp(-(((places - poses[at : at + 10_000, :4, None].astype(np.float32)) / 50) ** 2))
        agent, block = (near[:, y, :, None] * near[:, y - 1, None, :] for y in (1, 3))
        pixels[at : at + 10_000] = 255 - 200 * np.stack([agent, np.maximum(agent, block), block], axis=3)
