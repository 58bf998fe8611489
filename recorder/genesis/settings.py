"""What to record. Each field is the `dr-audit record` flag of the same name."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from dr_audit.recorder.genesis.meshes import BANANA, FRUITS
from dr_audit.schemas import Schedule
from dr_audit.schemas.base import Model

COLLECTOR = "dr-audit-genesis"


class CollectorError(Exception):
    """The collector cannot do what was asked. The message is one line for the user."""


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("give the lower bound first")
    return bounds


def _fruits(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names or not set(names) <= set(FRUITS) or len(set(names)) < len(names):
        raise ValueError(f"name one or more of {', '.join(FRUITS)}, each once")
    return names


def _repo_id(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise ValueError("write it as OWNER/NAME, such as local/banana")
    return name


# Genesis is stable for friction from 0.01 to 5.
FRICTION_LIMITS, MASS_LIMITS = (0.01, 5.0), (0.01, 100.0)

_Friction = Annotated[float, Field(ge=FRICTION_LIMITS[0], le=FRICTION_LIMITS[1])]
_Mass = Annotated[float, Field(ge=MASS_LIMITS[0], le=MASS_LIMITS[1])]
_BaseSeed = Annotated[int, Field(ge=0, lt=2**63)]
_Number = Annotated[int, Field(ge=1, le=10_000_000)]
# Video encoders need even sizes, and AV1's needs 64 pixels.
_Pixels = Annotated[int, Field(ge=64, le=4096, multiple_of=2)]

_SWITCHES = {
    "dr_appearance": {"dr_seed", "dr_rebuild_every", "dr_object_color", "dr_table_jitter", "dr_fov_jitter"},
    "dr_runtime": {"dr_friction", "dr_mass", "dr_cam_pos", "dr_cam_lookat"},
}


class Settings(Model):
    episodes: _Number = 10
    max_attempts: _Number | None = None
    seed: _BaseSeed = 0
    pick: Annotated[tuple[str, ...], AfterValidator(_fruits)] = (BANANA,)
    keep_failures: bool = False
    repo_id: Annotated[str, AfterValidator(_repo_id)] = "local/pick_and_place"

    fps: Annotated[int, Field(ge=1, le=240)] = 30
    img_width: _Pixels = 640
    img_height: _Pixels = 360
    vcodec: str = "libsvtav1"
    keyframe_every: _Number = 2
    depth: bool = False
    cpu: bool = False

    dr_appearance: bool = False
    dr_seed: _BaseSeed | None = None
    dr_rebuild_every: _Number = 5
    dr_object_color: bool = False
    dr_table_jitter: Annotated[float, Field(ge=0, le=1)] = 0.15
    dr_fov_jitter: Annotated[float, Field(ge=0, le=30)] = 0.0

    dr_runtime: bool = False
    dr_friction: Annotated[tuple[_Friction, _Friction], AfterValidator(_ordered)] = (0.7, 1.3)
    dr_mass: Annotated[tuple[_Mass, _Mass], AfterValidator(_ordered)] = (0.8, 1.2)
    scale_inertia: bool = True
    """It has no flag, and is off only to replay or resume a run that was recorded without it."""
    dr_cam_pos: Annotated[float, Field(ge=0, le=0.25)] = 0.0
    dr_cam_lookat: Annotated[float, Field(ge=0, le=0.25)] = 0.0

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.attempt_limit < self.episodes:
            raise ValueError(f"--max-attempts {self.max_attempts} is fewer than --episodes {self.episodes}")
        return self

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Validate, and word each problem by its flag."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [
                (f"{flag(str(problem['loc'][0]))} {problem['input']}: " if problem["loc"] else "")
                + problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
                for problem in error.errors()
            ]
            raise CollectorError("; ".join(problems)) from None

    @classmethod
    def of_run(cls, stored: Mapping[str, Any], changes: Mapping[str, Any]) -> Self:
        """A run that does not say so scaled each mass without its inertia."""
        return cls.checked({"scale_inertia": False, **stored, **changes})

    def refuse_unused(self, named: Iterable[str]) -> None:
        """A range without its switch would be ignored, and the dataset believed to be randomized."""
        for name in named:
            for switch, governed in _SWITCHES.items():
                if name in governed and not getattr(self, switch):
                    raise CollectorError(f"{flag(name)} has no effect without {flag(switch)}")

    @property
    def attempt_limit(self) -> int:
        return self.max_attempts or 5 * self.episodes

    def runtime_seed(self, attempt_index: int) -> int:
        return self.seed + attempt_index

    def appearance_index(self, successes: int) -> int:
        """Only a kept success advances it, so every group holds as many episodes however hard it is."""
        return successes // self.dr_rebuild_every if self.dr_appearance else 0

    def appearance_seed(self, index: int) -> int:
        return (self.seed if self.dr_seed is None else self.dr_seed) + index

    def schedule(self) -> Schedule:
        if not self.dr_appearance:
            return Schedule(seed=self.seed)
        return Schedule(
            seed=self.seed, appearance_seed=self.appearance_seed(0), rebuild_every=self.dr_rebuild_every
        )


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")
