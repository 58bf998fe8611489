"""The JSON sidecar of the RoboGenesis 101 course, parsed so that a bad value costs only itself."""

import reprlib
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, ValidationError

from dr_audit.schemas.base import Count, Seed

SIDECAR_PATH = "meta/robo_genesis_domain_randomization.json"


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("low is above high")
    return pair


Range = Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_ordered)]
Width = Annotated[FiniteFloat, Field(ge=0)]


class RequestedAppearance(BaseModel):
    enabled: bool | None = None
    base_seed: Seed | None = None
    rebuild_every: Count | None = None
    table_color_jitter: Width | None = None
    randomize_object_color: bool | None = None
    fov_jitter_deg: Width | None = None


class RequestedRuntime(BaseModel):
    enabled: bool | None = None
    base_seed: Seed | None = None
    friction_ratio_range: Range | None = None
    mass_ratio_range: Range | None = None
    cam_pos_jitter: Width | None = None
    cam_lookat_jitter: Width | None = None


class Requested(BaseModel):
    successful_episodes: Count | None = None
    max_attempts: Count | None = None
    repo_id: str | None = None
    pick_objects: list[str] | None = None
    appearance: RequestedAppearance | None = None
    runtime: RequestedRuntime | None = None


class SidecarAttempt(BaseModel):
    attempt_index: Count | None = None
    runtime_seed: Seed | None = None
    appearance_domain_index: Count | None = None
    appearance_seed: Seed | None = None
    pick_object: str | None = None
    success: bool | None = None
    committed: bool | None = None
    committed_episode_index: Count | None = None
    frame_count: Count | None = None
    actual: dict[str, Any] | None = None


class Summary(BaseModel):
    attempts: Count | None = None
    successful_attempts: Count | None = None
    failed_attempts: Count | None = None
    committed_successful_episodes: Count | None = None
    committed_debug_failures: Count | None = None
    complete: bool | None = None


M = TypeVar("M", bound=BaseModel)


def salvage(model: type[M], raw: object) -> tuple[M, dict[str, str]]:
    """Validate `raw`, leaving out each bad value. Also returns what was wrong, by the value's name."""
    if not isinstance(raw, dict):
        return model(), {"the entry": f"is {reprlib.repr(raw)}, not an object"}
    try:
        return model.model_validate(raw), {}
    except ValidationError as error:
        wrong = {}
        for detail in error.errors():
            keys = [key for key in detail["loc"] if isinstance(key, str)]
            wrong[".".join(keys)] = f"is {reprlib.repr(detail['input'])} ({detail['msg'].lower()})"
            raw = _without(raw, keys)
        return model.model_validate(raw), wrong


def _without(mapping: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    first, *rest = keys
    if rest and isinstance(mapping.get(first), dict):
        return mapping | {first: _without(mapping[first], rest)}
    return {key: value for key, value in mapping.items() if key != first}
