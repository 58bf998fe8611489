"""Naming the numbers of a starting scene, which is all that most pipelines keep of their draws."""

import warnings
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.sources.importing.pipeline import Draws

# How many numbers a MuJoCo joint has for its position, and for its velocity. Any other has one of each.
_JOINT_WIDTHS = {"free": (7, 6), "ball": (4, 3)}


def elements(name: str, values: NDArray[Any], first: int = 0) -> Draws:
    return {f"{name}.{place}": value for place, value in enumerate(values.astype(float).tolist(), first)}


def pose(name: str, values: NDArray[Any], *, scalar_first: bool = True) -> Draws:
    """From a position and a quaternion, or from a flat 4 by 4 matrix.

    Angles are given, since a quaternion has two signs and two orders, and none of its parts is a direction.
    """
    from scipy.spatial.transform import Rotation

    if len(values) not in (7, 16):
        raise ValueError(f"the pose of {name} has {len(values):,} values")
    values = values.astype(float)
    position, turn = (values[:3], values[3:]) if len(values) == 7 else (values[3:12:4], values[:12])
    angles = np.full(3, np.nan)
    if np.isfinite(turn).all() and turn.any():
        if len(turn) == 4:
            rotation = Rotation.from_quat(turn[[1, 2, 3, 0]] if scalar_first else turn)
        else:
            rotation = Rotation.from_matrix(turn.reshape(3, 4)[:, :3])
        # Stood on end, a thing has one angle too many. SciPy makes that one 0, and warns.
        with warnings.catch_warnings(action="ignore"):
            angles = rotation.as_euler("ZYX")
    parts = zip(("x", "y", "z", "yaw", "pitch", "roll"), [*position.tolist(), *angles.tolist()], strict=True)
    return {f"{name}.{part}": value for part, value in parts}


def mujoco_state(state: NDArray[Any], model: str | bytes = "") -> Draws:
    """From time, positions and velocities in one row: positions by their joints, if the model's XML fits."""
    joints = list(_joints(model))
    if not joints or len(state) != 1 + sum(positions + velocities for _, (positions, velocities) in joints):
        return elements("initial_state", state[1:], first=1)
    draws: Draws = {}
    start = 1
    for name, (width, _) in joints:
        values = state[start : (start := start + width)]
        if width == 7:
            draws |= pose(name.removesuffix("_joint0"), values)  # robosuite's name for an object's free joint
        else:
            draws |= elements(name, values) if width > 1 else {name: float(values[0])}
    return draws


def _joints(model: str | bytes) -> Iterator[tuple[str, tuple[int, int]]]:
    """In MuJoCo's order: a body's own, then those of the bodies in it."""
    try:
        bodies = ElementTree.fromstring(model or "<mujoco/>").iterfind("worldbody//body")
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"the scene's XML is damaged ({error})") from error
    joints = (child for body in bodies for child in body if child.tag in ("joint", "freejoint"))
    for place, joint in enumerate(joints):
        kind = "free" if joint.tag == "freejoint" else joint.get("type", "")
        yield joint.get("name", f"joint{place}"), _JOINT_WIDTHS.get(kind, (1, 1))
