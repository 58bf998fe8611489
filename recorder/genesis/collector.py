"""`dr-audit record`: attempts in the order of the seed schedule, until enough of them succeed."""

import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from dr_audit.recorder import Group
from dr_audit.recorder.genesis.history import finished_attempts, resumed_settings
from dr_audit.recorder.genesis.output import Output, encoder
from dr_audit.recorder.genesis.randomization import Domain, draw, knobs
from dr_audit.recorder.genesis.recording import Recording
from dr_audit.recorder.genesis.scene import FIRST_BUILD_NOTE, Scene, SceneCache
from dr_audit.recorder.genesis.settings import Settings


class Collection:
    """Making one checks the settings and the folder, and needs neither Genesis nor LeRobot.

    `given` holds the settings that were named; the rest are the defaults, or those of the resumed run.
    """

    def __init__(
        self, root: Path, given: Mapping[str, Any], *, overwrite: bool = False, resume: bool = False
    ) -> None:
        self._output, self._overwrite, self._resume = Output(root), overwrite, resume
        self._output.check(reuse=overwrite or resume)
        self.settings = resumed_settings(self._output, given) if resume else Settings.checked(given)
        self.settings.refuse_unused(given)
        self._knobs = knobs(self.settings)
        self.attempts = self.successes = 0
        """Earlier runs' included."""
        self.started = False
        """Whether a run was written."""

    def run(
        self, report: Callable[[str], None] = lambda line: None, scenes: SceneCache | None = None
    ) -> None:
        """On the main thread. Raises CollectorError, or KeyboardInterrupt once the dataset is closed."""
        settings, output = self.settings, self._output
        encoder(settings)
        finished = finished_attempts(output) if self._resume else {}
        if self._resume:
            report(f"Resuming. Attempts that need no rerun: {len(finished)}.")
        due = self._due(finished)
        if (first := next(due, None)) is None:
            return
        report(FIRST_BUILD_NOTE)
        with closing(scenes or SceneCache()) as scenes:
            scene = scenes.get(settings, self._draw(first))
            with deferred_interrupts() as stop_if_asked, self._start(scene) as recording:
                for index in chain([first], due):
                    stop_if_asked()
                    report(self._attempt(index, recording, scenes, stop_if_asked))
        for problem in recording.recorder.problems:
            report(problem)

    def _due(self, finished: Mapping[int, bool]) -> Iterator[int]:
        """The attempts still to be made. Finished ones advance the schedule as if they were made now."""
        while self.successes < self.settings.episodes and self.attempts < self.settings.attempt_limit:
            if self.attempts in finished:
                self.successes += finished[self.attempts]
            else:
                yield self.attempts
            self.attempts += 1

    def _draw(self, index: int) -> Domain:
        settings = self.settings
        appearance_seed = settings.appearance_seed(settings.appearance_index(self.successes))
        return draw(self._knobs, appearance_seed=appearance_seed, runtime_seed=settings.runtime_seed(index))

    def _start(self, scene: Scene) -> Recording:
        """After the first build, so that a Genesis that cannot start costs no dataset."""
        settings, output = self.settings, self._output
        # The build may have taken minutes.
        output.check(reuse=self._overwrite or self._resume)
        if self._overwrite:
            output.empty()
        self.started = True
        limits = {"target_episodes": settings.episodes, "max_attempts": settings.attempt_limit}
        return Recording(output, settings, self._knobs, scene, schedule=settings.schedule(), **limits)

    def _attempt(
        self, index: int, recording: Recording, scenes: SceneCache, before_frame: Callable[[], None]
    ) -> str:
        settings, domain = self.settings, self._draw(index)
        seed, group = settings.runtime_seed(index), settings.appearance_index(self.successes)
        groups = [Group(index=group, seed=settings.appearance_seed(group))] if settings.dr_appearance else []
        scene = scenes.get(settings, domain)
        result = recording.attempt(
            scene, domain, index=index, seed=seed, groups=groups, before_frame=before_frame
        )
        self.successes += result.reason is None
        look = f", appearance {group}" if groups else ""
        return f"[{self.successes}/{settings.episodes}] attempt {index} (seed {seed}{look}): {result}"


@contextmanager
def deferred_interrupts() -> Iterator[Callable[[], None]]:
    """Hold Ctrl-C and SIGTERM until the yielded function is called: a simulator step must not be cut off."""
    received: list[int] = []

    def stop_if_asked() -> None:
        if received:
            raise KeyboardInterrupt

    handlers = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop_if_asked
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
