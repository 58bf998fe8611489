"""An arm of five servos and a gripper, and the many healthy ways in which it is driven and recorded."""

import numpy as np

from support import INFO, edit_json
from support.synthetic import write_dataset

STATE, ACTION = "observation.state", "action"
JOINTS = ["pan", "shoulder", "elbow", "wrist", "roll", "gripper"]
HOME = np.array([0.1, 1.5, -2.4, 0.9, -0.3, 0.04])
GOAL = np.array([0.1, 0.8, -1.6, 0.6, 0.2, 0.0])
ARM = np.array([1, 1, 1, 1, 1, 0])


def reach(rng, home=HOME, goal=GOAL, *, gain=0.85, delay=0, noise=0, jitter=0, idle=None, substeps=1, used=1):
    """One episode: out to near the goal, and half of the way back. `after` is the state after each step."""
    idle, length = rng.integers(4) if idle is None else idle, rng.integers(30, 45)
    time = (np.arange((idle + length) * substeps)[:, None] / substeps + 1 - idle) / length
    out, back = (ramp.clip(0, 1) ** 2 * (3 - 2 * ramp.clip(0, 1)) for ramp in (time / 0.45, time / 0.4 - 1.4))
    way = (goal + ARM * rng.uniform(-0.15, 0.15, 6) - home) * used
    targets = home + way * (out - 0.5 * back) + ARM * rng.normal(0, jitter, (len(time), 6))
    targets[:, -1] = home[-1] + way[-1] * (time[:, 0] > 0.5)
    states = [home]
    for step in range(len(targets)):
        states.append(states[-1] + gain * (targets[max(step - delay, 0)] - states[-1]))
    seen = (np.array(states) + ARM * rng.normal(0, noise, (len(states), 6)))[::substeps]
    return {STATE: seen[:-1], ACTION: targets[::substeps], "after": seen[1:]}


def _acting(action, **options):
    def episode(rng, index, count):
        rows = reach(rng, **options)
        return rows | {ACTION: action(rows[ACTION], rows[STATE])}

    return episode


def _with_gripper(arm, targets):
    return np.column_stack([arm[:, :-1], targets[:, -1] > 0.02])


def _hand_pose(joints):
    pan, shoulder, elbow, wrist, roll, gripper = joints.T
    out, up = (0.3 * each(shoulder) + 0.25 * each(shoulder + elbow) for each in (np.cos, np.sin))
    return np.column_stack(
        [out * np.cos(pan), out * np.sin(pan), up, shoulder + elbow + wrist, roll, gripper]
    )


def _walking(rng, index, count):
    """A policy's raw output is a scaled offset from the default pose. Every fifth robot only stands."""
    swing = np.sin(0.5 * np.arange(40)[:, None] + rng.uniform(0, 6, 6)) + rng.normal(0, 0.2, (40, 6))
    action, states = swing * (1 if index % 5 else 0.02), [HOME]
    for row in action:
        states.append(states[-1] + 0.6 * (HOME + 0.25 * row - states[-1]))
    return {STATE: np.array(states[:-1]), ACTION: action}


def _at_random(rng, index, count):
    action = rng.uniform(-1, 1, (40, 6))
    return {STATE: HOME + 0.05 * (action.cumsum(axis=0) - action), ACTION: action}


def _turned_over(rng, index, count):
    """An angle near half a turn wraps around, from whichever side it starts."""
    rows = reach(rng, HOME + SIDEWAYS * rng.uniform(-0.05, 0.05))
    for values in rows.values():
        values[:, 0] = (values[:, 0] - HOME[0]) % (2 * np.pi) - np.pi
    return rows


def _quaternion(rng, index, count):
    rows, sign = reach(rng), rng.choice([-1, 1])
    for values in rows.values():
        values[:, 1:5] *= sign / np.linalg.norm(values[:, 1:5], axis=1, keepdims=True)
    return rows


def _begun_late(rng, index, count):
    return {key: rows[0 if index % 5 else len(rows) * 2 // 5 :] for key, rows in reach(rng).items()}


def _second_half(first, second):
    return lambda rng, index, count: reach(rng, **(second if 2 * index >= count else first))


SIDEWAYS = np.array([0.7, 0, 0, 0, 0, 0])
HEALTHY = {
    "stiff": lambda rng, index, count: reach(rng),
    "lagging": lambda rng, index, count: reach(rng, gain=0.4),
    "teleoperated": lambda rng, index, count: reach(
        rng, HOME + ARM * rng.normal(0, 0.05, 6), gain=0.5, delay=3, noise=0.003, jitter=0.003
    ),
    "noisy sensors": lambda rng, index, count: reach(rng, noise=0.02),
    "exploring": lambda rng, index, count: reach(rng, jitter=0.1),
    "randomized servos": lambda rng, index, count: reach(
        rng, gain=rng.uniform(0.3, 1), delay=rng.integers(3)
    ),
    "controlled faster than recorded": lambda rng, index, count: reach(
        rng, gain=rng.uniform(0.2, 0.45), substeps=5
    ),
    "random starts": lambda rng, index, count: reach(rng, HOME + ARM * rng.uniform(-0.5, 0.5, 6)),
    "a second home": _second_half({}, {"home": HOME + np.roll(SIDEWAYS, 1)}),
    "a second goal": _second_half({}, {"goal": GOAL + SIDEWAYS}),
    "left or right": lambda rng, index, count: reach(rng, goal=GOAL + SIDEWAYS * rng.choice([-1, 1])),
    "a widening curriculum": lambda rng, index, count: reach(
        rng, HOME + SIDEWAYS * rng.uniform(-1, 1) * index / count
    ),
    "unused joints": lambda rng, index, count: reach(rng, HOME * [0, 1, 1, 1, 0, 1], used=[0, 1, 1, 1, 0, 1]),
    "a joint parked in two places": _second_half(
        *({"home": HOME + by * SIDEWAYS, "used": [0, 1, 1, 1, 1, 1], "noise": 1e-3} for by in (0, 1))
    ),
    "one arm at a time": lambda rng, index, count: reach(
        rng, noise=1e-3, used=np.roll([1, 1, 1, 0, 0, 0], 3 * rng.integers(2))
    ),
    "one that never moves": lambda rng, index, count: reach(rng, noise=1e-3, used=index != 2),
    "delta": _acting(lambda targets, states: _with_gripper(targets - states, targets), noise=1e-3),
    "velocity": _acting(lambda targets, states: 10 * np.diff(targets, axis=0, prepend=states[:1]), gain=0.5),
    "hand pose": _acting(lambda targets, states: _hand_pose(targets)),
    "hand delta": _acting(lambda targets, states: 20 * (_hand_pose(targets) - _hand_pose(states))),
    "gripper in percent": _acting(lambda targets, states: targets * [1, 1, 1, 1, 1, 2500]),
    "gripper closes at 1": _acting(lambda targets, states: _with_gripper(targets, 0.04 - targets)),
    "an angle that wraps": _turned_over,
    "quaternions of either sign": _quaternion,
    "some begun late": _begun_late,
    "walking": _walking,
    "random actions": _at_random,
}


def episodes_of(way, count=12, seed=0):
    rng = np.random.default_rng(seed)
    return [HEALTHY[way](rng, index, count) for index in range(count)]


def write_arm(root, episodes, names=JOINTS, **options):
    rows = [{key: episode[key].astype(np.float32) for key in (STATE, ACTION)} for episode in episodes]
    fingerprints = write_dataset(root, rows, **options)
    with edit_json(root / INFO) as info:
        for key in (STATE, ACTION):
            info["features"][key]["names"] = names
    return fingerprints
