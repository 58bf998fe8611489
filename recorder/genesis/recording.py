"""Recording attempts in a scene through the public recorder: what the collector and the replayer share."""

from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from types import TracebackType
from typing import Any, Self

import numpy as np

from dr_audit.recorder import Group, Param, RecordedDataset
from dr_audit.recorder.genesis.meshes import Array
from dr_audit.recorder.genesis.output import ACTION, IMAGES, STATE, Output
from dr_audit.recorder.genesis.randomization import PICK, Domain, Knob
from dr_audit.recorder.genesis.rollout import Result, roll_out
from dr_audit.recorder.genesis.scene import Scene
from dr_audit.recorder.genesis.settings import COLLECTOR, Settings

FAILED_PREFIX = "FAILED: "


class Recording:
    """One run. It declares and records the knobs that have a distribution."""

    def __init__(
        self, output: Output, settings: Settings, knobs: Iterable[Knob], scene: Scene, **details: Any
    ) -> None:
        self._settings = settings
        self._knobs = [knob for knob in knobs if knob.distribution is not None]
        self.recorder = RecordedDataset(
            output.open(settings),
            map(declaration, self._knobs),
            collector=COLLECTOR,
            collector_version=version("dr-audit"),
            settings=settings,
            backend=scene.backend,
            assets=scene.assets(),
            **details,
        )

    def attempt(
        self,
        scene: Scene,
        domain: Domain,
        *,
        index: int,
        seed: int | None,
        groups: Sequence[Group],
        before_frame: Callable[[], None] = lambda: None,
    ) -> Result:
        recorder, pick = self.recorder, str(domain[PICK])
        task = f"pick up the {pick.partition('_')[2]} and place it in the bowl"
        draws = {knob.name: domain[knob.name] for knob in self._knobs}
        attempt = recorder.attempt(seed, draws, groups=groups, task=task, attempt_index=index)
        scene.reset(domain)
        attempt.read_back({name: value for name, value in scene.read_back(pick).items() if name in draws})

        def add_frame(phase: str, joints: Array, targets: Array) -> None:
            before_frame()
            attempt.phase(phase)
            images = {IMAGES + name: image for name, image in scene.images().items()}
            recorder.add_frame(
                {STATE: joints.astype(np.float32), ACTION: targets.astype(np.float32), **images}
            )

        result = roll_out(scene, pick, self._settings.fps, add_frame)
        if result.reason is None:
            attempt.succeed(metrics=result.metrics)
        else:
            attempt.fail(result.reason, phase=result.phase, frame=result.frame, metrics=result.metrics)
            if not (self._settings.keep_failures and attempt.frame_count):
                recorder.clear_episode_buffer()
                return result
            recorder.writer.episode_buffer["task"] = [FAILED_PREFIX + task] * attempt.frame_count
        # Parallel encoding forks, which Genesis's threads and a Ctrl-C in the terminal both break.
        recorder.save_episode(parallel_encoding=False)
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.recorder.__exit__(kind, error, trace)


def declaration(knob: Knob) -> Param:
    return Param(
        knob.name,
        knob.category,
        knob.distribution,
        unit=knob.unit,
        when=knob.when,
        operation=knob.operation,
        nominal=knob.nominal,
    )
