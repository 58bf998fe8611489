"""Why an attempt failed, judged from where the fruit and the hand were at every physics step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dr_audit.recorder.genesis.meshes import BOWL_HEIGHT, BOWL_RADIUS, Array

MISSED_GRASP, DROPPED, MISSED_BOWL, UNSTABLE = "missed_grasp", "dropped", "missed_bowl", "unstable"

# Metres between the fruit's centre and the fingertips at which it is no longer held.
LOST_DISTANCE = 0.03
# Metres that the fruit must rise for the grasp to count as made.
LIFTED_HEIGHT = 0.01
# Metres a second. Falling off the table is slower, so only a solver that blew up gets there.
IMPOSSIBLE_SPEED = 8.0


@dataclass(frozen=True)
class Track:
    """Positions, a row per physics step."""

    fruit: Array
    fingertips: Array
    bowl: Array
    """Where the bowl stands."""
    step_seconds: float
    carry: range
    """The steps during which the hand must hold the fruit: from the lift until it is over the bowl."""
    diverged: bool = False
    """Whether the solver gave up after the last row."""


@dataclass(frozen=True)
class Failure:
    reason: str
    step: int
    """The first physics step at which it had gone wrong."""


def find_failure(track: Track) -> Failure | None:
    last = len(track.fruit) - 1
    speed = np.linalg.norm(np.diff(track.fruit, axis=0), axis=1) / track.step_seconds
    # Written so that NaN counts as too fast.
    if (step := _first(~(speed < IMPOSSIBLE_SPEED), start=1)) is not None:
        return Failure(UNSTABLE, step)
    if track.diverged:
        return Failure(UNSTABLE, last)

    start, stop = track.carry.start, track.carry.stop
    if (step := _first(_gap(track)[start:stop] > LOST_DISTANCE, start)) is not None:
        return Failure(
            DROPPED if _rise(track)[start : step + 1].max() > LIFTED_HEIGHT else MISSED_GRASP, step
        )

    inside = (_bowl_distance(track) < BOWL_RADIUS * 0.8) & (track.fruit[:, 2] < track.bowl[2] + BOWL_HEIGHT)
    if inside[last]:
        return None
    # It went wrong when it left the bowl for good, or on the way down if it was never inside.
    return Failure(MISSED_BOWL, min(last, int(np.flatnonzero(inside).max(initial=stop - 1)) + 1))


def measure(track: Track) -> dict[str, float]:
    """The attempt's metrics, in metres."""
    metrics = {"lift_height": _rise(track).max(), "distance_to_bowl": _bowl_distance(track)[-1]}
    return {name: float(value) for name, value in metrics.items() if np.isfinite(value)}


def _first(flags: NDArray[np.bool_], start: int) -> int | None:
    return start + int(flags.argmax()) if flags.any() else None


def _gap(track: Track) -> Array:
    return np.asarray(np.linalg.norm(track.fruit - track.fingertips, axis=1))


def _rise(track: Track) -> Array:
    return np.asarray(track.fruit[:, 2] - track.fruit[0, 2])


def _bowl_distance(track: Track) -> Array:
    return np.asarray(np.linalg.norm(track.fruit[:, :2] - track.bowl[:2], axis=1))
