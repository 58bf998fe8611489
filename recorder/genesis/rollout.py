"""One attempt in a scene that has been reset: the expert acts, frames go out, and the outcome is judged."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dr_audit.recorder.genesis import expert
from dr_audit.recorder.genesis.failures import Track, find_failure, measure
from dr_audit.recorder.genesis.meshes import BOWL, Array
from dr_audit.recorder.genesis.scene import Scene, steps_per_frame

OnFrame = Callable[[str, Array, Array], None]
"""Called at each frame with the phase, the joint positions, and the joint targets for the next frame."""


@dataclass(frozen=True)
class Result:
    metrics: dict[str, float]
    reason: str | None = None
    """None for a success."""
    phase: str | None = None
    frame: int | None = None
    """The first frame that shows the failure."""

    def __str__(self) -> str:
        if self.reason is None:
            return "success"
        return self.reason + ("" if self.frame is None else f" during {self.phase}, frame {self.frame}")


def roll_out(scene: Scene, pick: str, fps: int, on_frame: OnFrame) -> Result:
    bowl = scene.position(BOWL)
    plan = expert.plan(scene.reach, scene.position(pick), scene.yaw(pick), bowl)
    stride = steps_per_frame(fps)
    rate = stride * fps
    last_step = (round(expert.DURATION * fps) - 1) * stride

    fruit, fingertips, phases = [], [], []
    diverged = False
    for step in range(last_step + 1):
        fruit.append(scene.position(pick))
        fingertips.append(scene.fingertips())
        if step % stride == 0:
            joints = scene.joints()
            if diverged := not np.isfinite(joints).all():
                break
            phases.append(expert.phase_at(step / rate))
            on_frame(phases[-1], joints, plan.target((step + stride) / rate))
        if diverged := step < last_step and not scene.step(plan.target((step + 1) / rate)):
            break

    carry = range(round(expert.PHASE_STARTS["lift"] * rate), round(expert.PHASE_STARTS["lower"] * rate))
    track = Track(np.array(fruit), np.array(fingertips), bowl, 1 / rate, carry, diverged)
    failure = find_failure(track)
    if failure is None:
        return Result(measure(track))
    if not phases:
        return Result({}, failure.reason)
    frame = min(math.ceil(failure.step / stride), len(phases) - 1)
    return Result(measure(track), failure.reason, phases[frame], frame)
