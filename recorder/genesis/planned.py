"""`dr-audit record --plan`: the attempts that a plan asks for, in place of the seed schedule."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from dr_audit.recorder import Group, settle_runs
from dr_audit.recorder.declarations import Declarations
from dr_audit.recorder.genesis.collector import deferred_interrupts
from dr_audit.recorder.genesis.history import resumed_settings
from dr_audit.recorder.genesis.meshes import FRUITS
from dr_audit.recorder.genesis.output import Output, encoder
from dr_audit.recorder.genesis.randomization import Domain, Knob, draw, knobs
from dr_audit.recorder.genesis.recording import Recording, declaration
from dr_audit.recorder.genesis.scene import FIRST_BUILD_NOTE, SceneCache
from dr_audit.recorder.genesis.settings import COLLECTOR, CollectorError, Settings, flag
from dr_audit.recorder.plan import Case, Plan
from dr_audit.schemas import Choice, Constant
from dr_audit.schemas.plan import Planned
from dr_audit.schemas.store import run_folders

_DECIDED = ("episodes", "max_attempts", "seed", "dr_seed", "dr_rebuild_every")


class PlannedCollection:
    """It adds to the dataset in `root`, or starts one there with the settings of the plan's dataset."""

    def __init__(self, root: Path, given: Mapping[str, Any], plan: Plan) -> None:
        self.plan, self._output = plan, Output(root)
        if decided := [flag(name) for name in _DECIDED if name in given]:
            raise CollectorError(f"the plan decides {', '.join(decided)}")
        self._output.check(reuse=True)
        if run_folders(self._output.root) or self._output.episode_count():
            self.settings = resumed_settings(self._output, given)
        elif plan.file.collector == COLLECTOR:
            self.settings = Settings.of_run(plan.file.settings, given)
        else:
            self.settings = Settings.checked(given)
        self.settings.refuse_unused(given)
        self._knobs = list(self._steerable(knobs(self.settings)))

    def run(
        self, report: Callable[[str], None] = lambda line: None, scenes: SceneCache | None = None
    ) -> None:
        """On the main thread. Raises CollectorError, or KeyboardInterrupt once the dataset is closed."""
        plan, settings, output = self.plan, self.settings, self._output
        encoder(settings)
        settle_runs(output.root)
        plan.catch_up(output.root)
        if (first := plan.next_case(Declarations(map(declaration, self._knobs), "planned"))) is None:
            return
        report(FIRST_BUILD_NOTE)
        with closing(scenes or SceneCache()) as scenes:
            scene = scenes.get(settings, self._draw(first))
            # The build may have taken minutes.
            output.check(reuse=True)
            with (
                deferred_interrupts() as stop_if_asked,
                Recording(output, settings, self._knobs, scene) as run,
            ):
                for case in plan.cases(run.recorder):
                    stop_if_asked()
                    domain, index = self._draw(case), run.recorder.next_attempt_index
                    groups = [Group(seed=self._look(case))] if settings.dr_appearance else []
                    scene = scenes.get(settings, domain)
                    result = run.attempt(
                        scene, domain, index=index, seed=case.seed, groups=groups, before_frame=stop_if_asked
                    )
                    made = plan.episodes_made + (result.reason is None)
                    report(f"[{made}/{plan.file.episodes}] attempt {index} (seed {case.seed}): {result}")
        for problem in run.recorder.problems:
            report(problem)

    def _look(self, case: Case) -> int:
        return case.seed if case.appearance_seed is None else case.appearance_seed

    def _draw(self, case: Case) -> Domain:
        return draw(self._knobs, appearance_seed=self._look(case), runtime_seed=case.seed) | case.draws

    def _steerable(self, scene_knobs: list[Knob]) -> Iterator[Knob]:
        """One that only the plan varies is declared too, at its nominal value."""
        by_name, planned = {knob.name: knob for knob in scene_knobs}, set()
        for region in self.plan.regions:
            if region.tasks:
                raise CollectorError(f"{self.plan.path} names tasks, and the Genesis scene has only one")
            for name, distribution in region.distributions.items():
                if name not in by_name or not _allows(by_name[name], distribution):
                    raise CollectorError(f"the Genesis scene cannot draw {name} as {self.plan.path} asks")
                planned.add(name)
        for knob in scene_knobs:
            idle = knob.name in planned and knob.distribution is None
            yield replace(knob, distribution=Constant(value=knob.nominal)) if idle else knob


def _allows(knob: Knob, distribution: Planned) -> bool:
    if knob.limits is None:
        return isinstance(distribution, Choice) and set(distribution.options) <= set(FRUITS)
    bounds = distribution.bounds()
    return bounds is not None and knob.limits[0] <= bounds[0] and bounds[1] <= knob.limits[1]
