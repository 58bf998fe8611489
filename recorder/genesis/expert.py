"""The scripted expert: it sees where things are, plans once, and never reacts."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from dr_audit.recorder.genesis.meshes import Array

JOINTS = (*(f"panda_joint{number}" for number in range(1, 8)), "panda_finger_joint1", "panda_finger_joint2")
OPEN, CLOSED = 0.04, 0.0
HOME = np.array([0.0, -0.2, 0.0, -2.3, 0.0, 2.1, np.pi / 4, OPEN, OPEN])

PHASE_SECONDS = {
    "approach": 1.0,
    "descend": 0.8,
    "grasp": 0.6,
    "lift": 0.8,
    "transit": 1.0,
    "lower": 0.6,
    "release": 0.4,
    "retreat": 0.8,
}
_BOUNDARIES = [round(seconds, 6) for seconds in accumulate(PHASE_SECONDS.values(), initial=0.0)]
PHASE_STARTS = dict(zip(PHASE_SECONDS, _BOUNDARIES, strict=False))
DURATION = _BOUNDARIES[-1]

_HOVER, _CARRY, _RELEASE = 0.13, 0.18, 0.055

Reach = Callable[[Array, float, Array], Array]
"""Inverse kinematics: the joints that point the fingertips down at a position and yaw, near given joints."""


@dataclass(frozen=True)
class Plan:
    waypoints: Array
    """The joints at the start, and at the end of each phase."""

    def target(self, seconds: float) -> Array:
        """Joint targets at a time: a minimum-jerk move from each waypoint to the next."""
        progress = float(np.interp(seconds, _BOUNDARIES, range(len(_BOUNDARIES))))
        phase = min(int(progress), len(PHASE_SECONDS) - 1)
        t = progress - phase
        start, end = self.waypoints[phase : phase + 2]
        return np.asarray(start + (end - start) * t**3 * (10 - 15 * t + 6 * t**2))


def phase_at(seconds: float) -> str:
    return [name for name, start in PHASE_STARTS.items() if start <= round(seconds, 6)][-1]


def plan(reach: Reach, fruit: Array, yaw: float, bowl: Array) -> Plan:
    # The hand is symmetric, so it never needs more than a quarter turn.
    yaw = (yaw + np.pi / 2) % np.pi - np.pi / 2
    goals = {
        "approach": (fruit[:2], _HOVER, OPEN),
        "descend": (fruit[:2], fruit[2], OPEN),
        "grasp": (fruit[:2], fruit[2], CLOSED),
        "lift": (fruit[:2], _CARRY, CLOSED),
        "transit": (bowl[:2], _CARRY, CLOSED),
        "lower": (bowl[:2], _RELEASE, CLOSED),
        "release": (bowl[:2], _RELEASE, OPEN),
        "retreat": (bowl[:2], _CARRY, OPEN),
    }
    waypoints = [HOME]
    for phase in PHASE_SECONDS:
        over, height, fingers = goals[phase]
        arm = reach(np.append(over, height), yaw, waypoints[-1])[:7]
        waypoints.append(np.append(arm, [fingers, fingers]))
    return Plan(np.array(waypoints))
