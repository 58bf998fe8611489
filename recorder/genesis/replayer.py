"""Rerunning a recorded attempt from its settings and draws, for `dr-audit replay`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dr_audit.recorder.genesis.libraries import require_sim_extra, silenced
from dr_audit.recorder.genesis.meshes import FRUITS
from dr_audit.recorder.genesis.output import Output
from dr_audit.recorder.genesis.randomization import Knob, knobs
from dr_audit.recorder.genesis.recording import Recording
from dr_audit.recorder.genesis.scene import SceneCache
from dr_audit.recorder.genesis.settings import CollectorError, Settings
from dr_audit.schemas import Attempt, Constant, Draw, Parameter, Run
from dr_audit.schemas.replay import ReplayError


class GenesisReplayer:
    """A `schemas.replay.Replayer`. Any parameter of the scene can be overridden, randomized or not."""

    def __init__(self, scenes: SceneCache | None = None) -> None:
        self._scenes = scenes or SceneCache()

    def replay(
        self,
        run: Run,
        parameters: Sequence[Parameter],
        attempt: Attempt,
        draws: Sequence[Draw],
        overrides: Mapping[str, float | str],
        output: Path,
    ) -> None:
        try:
            # H.264, since the run's encoder may be a GPU's that this machine lacks.
            changes = {"cpu": run.backend == "cpu", "keep_failures": False, "vcodec": "h264"}
            settings = Settings.of_run(run.settings, changes)
            replayed, domain = _recorded_domain(knobs(settings), draws, overrides)
            folder = Output(output)
            folder.check(reuse=False)
            require_sim_extra()
            with silenced():
                scene = self._scenes.get(settings, domain)
                with Recording(folder, settings, replayed, scene) as recording:
                    recording.attempt(
                        scene, domain, index=attempt.attempt_index, seed=attempt.seed, groups=attempt.groups
                    )
        except CollectorError as error:
            raise ReplayError(str(error)) from error

    def close(self) -> None:
        self._scenes.close()


def _recorded_domain(
    all_knobs: list[Knob], draws: Sequence[Draw], overrides: Mapping[str, float | str]
) -> tuple[list[Knob], dict[str, float | str]]:
    """The knobs as the replay declares them, and a value for each."""
    drawn = {draw.parameter: draw.label if draw.value is None else draw.value for draw in draws}
    if unknown := (drawn.keys() | overrides.keys()) - {knob.name for knob in all_knobs}:
        raise ReplayError(f"the Genesis scene has no parameter {', '.join(sorted(unknown))}")
    declared, domain = [], {}
    for knob in all_knobs:
        value = overrides.get(knob.name, drawn.get(knob.name, None if knob.distribution else knob.nominal))
        if value is None:
            raise ReplayError(f"the attempt's record has no draw of {knob.name}")
        if knob.limits is None and value not in FRUITS:
            raise ReplayError(f"{knob.name} must be one of {', '.join(FRUITS)}, not {value}")
        if knob.limits and (isinstance(value, str) or not knob.limits[0] <= value <= knob.limits[1]):
            low, high = knob.limits
            raise ReplayError(f"{knob.name} must be a number from {low:g} to {high:g}, not {value}")
        domain[knob.name] = value
        # A plan may have varied one that the settings leave alone.
        fixed = knob.name in overrides or (knob.name in drawn and not knob.distribution)
        declared.append(replace(knob, distribution=Constant(value=value)) if fixed else knob)
    return declared, domain
