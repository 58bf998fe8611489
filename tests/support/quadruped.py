"""A walking robot's observations, 45 values a frame, with switches for the ways they go wrong."""

import numpy as np

from dr_audit.schemas import Action, Contract, Segment, Uniform, Vector
from support.synthetic import kept, write_dataset, write_provenance

STATE = "observation.state"
JOINTS = [f"{leg}_{joint}" for leg in ("FL", "FR", "RL", "RR") for joint in ("hip", "thigh", "calf")]
HOME = [0.0, 0.8, -1.5] * 4
ACTION = Action(clip=(-2.5, 2.5), scale=0.25, offset=HOME)
SEGMENTS = {
    "command": {"width": 3, "elements": ["vx", "vy", "yaw"], "command": True},
    "angular_velocity": {"width": 3, "unit": "rad/s", "frame": "body", "scale": 0.25, "clip": (-4, 4)},
    "gravity": {"width": 3, "unit_length": True, "noise": Uniform(low=-0.05, high=0.05)},
    "joint_offsets": {"width": 12, "elements": JOINTS, "unit": "rad"},
    "joint_velocities": {"width": 12, "elements": JOINTS, "unit": "rad/s", "scale": 0.05},
    "previous_action": {"width": 12, "previous_action": "raw"},
}
PARAMETERS = [
    {"name": "friction", "distribution": Uniform(low=0.3, high=1.2)},
    {"name": "speed", "category": "task", "distribution": Uniform(low=-1, high=1)},
]


def vector(**changes):
    """The segments, with other fields for some and any new ones at the end."""
    fields = {name: SEGMENTS.get(name, {}) | changes.get(name, {}) for name in SEGMENTS | changes}
    return Vector(segments=[Segment(name=name, **each) for name, each in fields.items()])


def contract(state=None, **fields):
    return Contract(**{"features": {STATE: state or vector()}, "action": ACTION} | fields)


def walks(count=12, length=40, seed=0):
    """For each episode, its terms as they are stored, its raw `action` and its `draws`."""
    rng = np.random.default_rng(seed)
    time = np.arange(length)[:, None] / 10
    for _ in range(count):
        friction, command = rng.uniform(0.3, 1.2), rng.uniform(-1, 1, 3)
        phases = rng.uniform(0, 6, 12)
        action = np.sin(5 * time + phases) + rng.normal(0, 0.6, (length, 12))
        tilt = np.hstack([0.2 * np.sin(3 * time + phases[:2]), -np.ones_like(time)])
        yield {
            "command": np.tile(command, (length, 1)),
            "angular_velocity": 0.25 * rng.normal(0, 1.6, (length, 3)).clip(-4, 4),
            "gravity": tilt / np.linalg.norm(tilt, axis=1, keepdims=True)
            + rng.uniform(-0.05, 0.05, tilt.shape),
            # Friction shows in how the robot moves, which is no leak.
            "joint_offsets": friction + 0.1 * np.sin(5 * time + phases),
            "joint_velocities": 0.05 * np.cos(5 * time + phases),
            "previous_action": np.vstack([np.zeros(12), action[:-1]]),
            "action": action,
            "draws": {"friction": friction, "speed": command[0]},
        }


def stacked(episodes, names, history=1, init="zeros", layout="by_segment"):
    """Each episode's state. With the `init` "carry", a history goes on from the episode before."""
    before = {}
    for episode in episodes:
        frames = {}
        for name in names:
            term = episode[name]
            zeros = np.zeros_like(term[:history])
            start = {"zeros": zeros, "repeat": zeros + term[0], "carry": before.get(name, zeros)}[init]
            padded = np.vstack([start[1:], term])
            frames[name] = [padded[at : at + len(term)] for at in range(history)]
            before[name] = term[-history:]
        blocks = frames.values() if layout == "by_segment" else zip(*frames.values(), strict=True)
        yield np.hstack([block for group in blocks for block in group])


def write_walks(root, episodes=None, declared=None, parameters=PARAMETERS, **stacking):
    """A dataset with provenance. Terms named like a feature are stored as one."""
    episodes = list(episodes or walks())
    features = [name for name in episodes[0] if name == "action" or "." in name]
    names = [name for name in episodes[0] if name not in (*features, "draws")]
    rows = [
        {STATE: state.astype(np.float32)} | {name: episode[name].astype(np.float32) for name in features}
        for episode, state in zip(episodes, stacked(episodes, names, **stacking), strict=True)
    ]
    fingerprints = write_dataset(root, rows)
    attempts = [kept(i, fingerprints) | {"seed": i, "draws": e["draws"]} for i, e in enumerate(episodes)]
    write_provenance(root, attempts, parameters, contract=declared or contract())
    return root


def altered(change, **options):
    """Walks, each with the terms that `change` gives for it."""
    return [episode | change(episode) for episode in walks(**options)]
