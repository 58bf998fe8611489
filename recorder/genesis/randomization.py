"""The scene's parameters: their nominal values, the ranges that the settings ask for, and drawing them.

A domain is a value for every parameter, by name. Domain and settings together decide an attempt entirely.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dr_audit.recorder.genesis.meshes import BANANA, BOWL, FRUITS, LEMON, PLUM, Array
from dr_audit.recorder.genesis.settings import FRICTION_LIMITS, MASS_LIMITS, Settings
from dr_audit.schemas import Choice, Constant, Uniform
from dr_audit.schemas.distributions import Bounds
from dr_audit.schemas.records import Category, Operation, When

Domain = Mapping[str, float | str]

PICK, FRICTION = "pick_object", "friction_ratio"

_TABLE_RGB = (0.56, 0.44, 0.36)
# Hue, saturation and value: from green-tinged to ripe, never a blue banana.
_HSV_PRIORS = {
    BANANA: ((0.125, 0.170), (0.75, 0.95), (0.85, 1.00)),
    LEMON: ((0.135, 0.180), (0.75, 1.00), (0.85, 1.00)),
    PLUM: ((0.780, 0.970), (0.55, 0.85), (0.35, 0.60)),
    BOWL: ((0.450, 0.680), (0.30, 0.80), (0.55, 0.90)),
}
_FOV = {"world": 36.0, "wrist": 62.0}
_WORLD_CAMERA = {"pos": (1.2, -0.55, 0.56), "lookat": (0.41, 0.0, 0.16)}
# Far enough apart that the open hand clears the neighbours wherever each one is drawn.
_PLACES = {BANANA: (0.55, -0.07), LEMON: (0.46, -0.27), PLUM: (0.37, -0.04), BOWL: (0.48, 0.21)}
_PLACE_JITTER, _YAW_JITTER = 0.02, 0.5


@dataclass(frozen=True)
class Knob:
    name: str
    category: Category
    when: When
    nominal: float | str
    distribution: Uniform | Choice | Constant | None
    """None if the settings leave it at its nominal value."""
    limits: Bounds | None
    """What the scene can be given at all."""
    unit: str | None = None
    operation: Operation = "absolute"


def knobs(settings: Settings) -> list[Knob]:
    return [*_build_knobs(settings), *_reset_knobs(settings), *_task_knobs(settings)]


def draw(knobs: Iterable[Knob], *, appearance_seed: int, runtime_seed: int) -> dict[str, float | str]:
    """Each parameter has a random stream of its own, so turning one on or off changes no other."""
    domain: dict[str, float | str] = {}
    for knob in knobs:
        seed = appearance_seed if knob.when == "build" else runtime_seed
        random = np.random.default_rng([seed, zlib.crc32(knob.name.encode())]).random()
        match knob.distribution:
            case Uniform(low=low, high=high):
                domain[knob.name] = low + (high - low) * random
            case Choice(options=options):
                domain[knob.name] = options[int(random * len(options))]
            case Constant(value=value):
                domain[knob.name] = value
            case None:
                domain[knob.name] = knob.nominal
    return domain


def vector(domain: Domain, name: str, elements: Iterable[str]) -> Array:
    return np.array([float(domain[f"{name}.{element}"]) for element in elements])


def _build_knobs(settings: Settings) -> Iterator[Knob]:
    on = settings.dr_appearance
    for channel, level in zip("rgb", _TABLE_RGB, strict=True):
        # The range is cut to valid colours, not the draw, which would pile up at the ends.
        jitter = settings.dr_table_jitter
        spread = Uniform(low=max(0, round(level - jitter, 9)), high=min(1, round(level + jitter, 9)))
        yield Knob(
            f"table_color.{channel}", "appearance", "build", level, spread if on and jitter else None, (0, 1)
        )
    for name, priors in _HSV_PRIORS.items():
        for channel, (low, high) in zip("hsv", priors, strict=True):
            prior = Uniform(low=low, high=high) if on and settings.dr_object_color else None
            middle = round((low + high) / 2, 9)
            yield Knob(f"object_colors.{name}.{channel}", "appearance", "build", middle, prior, (0, 1))
    for camera, fov in _FOV.items():
        fovs = _around(fov, settings.dr_fov_jitter if on else 0)
        yield Knob(f"camera_fov.{camera}", "sensor", "build", fov, fovs, (1, 170), "deg")


def _reset_knobs(settings: Settings) -> Iterator[Knob]:
    on = settings.dr_runtime
    frictions, masses = (
        _between(*bounds) if on else None for bounds in (settings.dr_friction, settings.dr_mass)
    )
    yield Knob(FRICTION, "physics", "reset", 1.0, frictions, FRICTION_LIMITS, operation="scale")
    for name in FRUITS:
        yield Knob(f"mass_ratios.{name}", "physics", "reset", 1.0, masses, MASS_LIMITS, operation="scale")
    for part, jitter in (("pos", settings.dr_cam_pos), ("lookat", settings.dr_cam_lookat)):
        for axis, centre in zip("xyz", _WORLD_CAMERA[part], strict=True):
            spread = _around(centre, jitter if on else 0)
            yield Knob(f"world_camera_pose.{part}.{axis}", "sensor", "reset", centre, spread, (-5, 5), "m")


def _task_knobs(settings: Settings) -> Iterator[Knob]:
    first, *others = settings.pick
    yield Knob(
        PICK,
        "task",
        "reset",
        first,
        Choice(options=[first, *others]) if others else Constant(value=first),
        None,
    )
    for name, place in _PLACES.items():
        for axis, centre in zip("xy", place, strict=True):
            spread = _around(centre, _PLACE_JITTER)
            yield Knob(f"object_poses.{name}.{axis}", "task", "reset", centre, spread, (-1, 1), "m")
        if name != BOWL:
            yield Knob(
                f"object_poses.{name}.yaw",
                "task",
                "reset",
                0.0,
                _around(0, _YAW_JITTER),
                (-np.pi, np.pi),
                "rad",
            )


def _around(centre: float, jitter: float) -> Uniform | None:
    return Uniform(low=round(centre - jitter, 9), high=round(centre + jitter, 9)) if jitter else None


def _between(low: float, high: float) -> Uniform | Constant:
    return Constant(value=low) if low == high else Uniform(low=low, high=high)
