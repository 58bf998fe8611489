"""The attempt that a loop is making."""

import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self
from weakref import WeakMethod

from dr_audit.recorder.draws import Entry, Values
from dr_audit.recorder.footage import Footage
from dr_audit.recorder.ledger import Ledger
from dr_audit.recorder.values import plain
from dr_audit.schemas import Attempt


class LiveAttempt:
    """Each call is on disk when it returns. As a context manager, it records an exception as a crash."""

    def __init__(
        self,
        ledger: Ledger,
        entry: Entry,
        footage: Footage,
        on_exit: WeakMethod[Callable[["LiveAttempt", BaseException | None], None]],
    ) -> None:
        self.entry, self.footage = entry, footage
        self._ledger, self._on_exit = ledger, on_exit
        # An exception already being handled when the attempt starts is not one of its own.
        self.earlier_error = sys.exception()

    @property
    def index(self) -> int:
        return int(self.entry.row["attempt_index"])

    @property
    def frame_count(self) -> int:
        """How many frames were added so far, which is the number of the next one."""
        return self.footage.frame_count

    @property
    def record(self) -> Attempt:
        """The attempt as it stands."""
        return Attempt.model_validate(self.entry.row)

    def draw(self, draws: Values, *, buckets: Values | None = None, frame: Any = None) -> None:
        """Add draws. Those of `step` and `event` parameters belong to the next frame, unless told."""
        ledger, entries = self._ledger, [self.entry]
        values = ledger.draws.columns(draws, None)
        ledger.add_draws(entries, ledger.draws.drawn(entries, values, {}, buckets, frame, self.frame_count))
        ledger.write()

    def read_back(self, values: Values) -> None:
        """Add what the simulator reports for the latest draws, in the same terms: a ratio for a ratio."""
        ledger, entries = self._ledger, [self.entry]
        ledger.add_draws(entries, ledger.draws.read_back(entries, ledger.draws.columns(values, None)))
        ledger.write()

    def phase(self, name: str, *, frame: Any = None) -> None:
        """Start a phase at the next frame, unless told. Naming the current phase again changes nothing."""
        name, earlier = str(plain(name)), self.entry.row["phases"]
        if earlier and earlier[-1]["name"] == name:
            return
        self._ledger.set([self.entry], phases={name: self.frame_count if frame is None else frame})
        self._ledger.write([self.entry])

    def update(
        self, *, task: str | None = None, metrics: Values | None = None, frame_count: Any = None
    ) -> None:
        """Name the task, add metrics, or give the length of an attempt whose frames are not added."""
        metrics = self._ledger.draws.columns(metrics, None)
        self._ledger.set([self.entry], task=task, metrics=metrics, frame_count=frame_count)
        self._ledger.write([self.entry])

    def succeed(self, *, metrics: Values | None = None) -> None:
        """Saving the episode implies this."""
        self.entry.row.update(outcome="success", failure_reason=None, failure_phase=None, failure_frame=None)
        self.update(metrics=metrics, frame_count=self.frame_count or None)

    def fail(
        self,
        reason: str | None = None,
        *,
        phase: str | None = None,
        frame: Any = None,
        metrics: Values | None = None,
    ) -> None:
        """Say why, and where it first went wrong: by default the last frame added, in that frame's phase."""
        self.entry.row["outcome"] = "failure"
        self.blame(reason, phase, frame)
        self.update(metrics=metrics, frame_count=self.frame_count or None)

    def crash(self, error: BaseException) -> None:
        """Record an exception that the loop caught."""
        self._leave(error)

    def blame(self, reason: Any, phase: Any = None, frame: Any = None) -> None:
        row = self.entry.row
        row.update(failure_frame=self.frame_count - 1 if self.frame_count else None, failure_phase=None)
        self._ledger.set([self.entry], failure_reason=reason, failure_phase=phase, failure_frame=frame)
        name_failure_phase(self.entry)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._leave(error)

    def _leave(self, error: BaseException | None) -> None:
        # Held weakly, so that an attempt in flight does not keep a dropped recorder from closing.
        if on_exit := self._on_exit():
            on_exit(self, error)


def name_failure_phase(entry: Entry) -> None:
    """Unless it was given, the phase of the failure frame; without such a frame, the last phase."""
    row = entry.row
    if row["failure_phase"] is None:
        for phase in row["phases"]:
            if row["failure_frame"] is None or phase["start_frame"] <= row["failure_frame"]:
                row["failure_phase"] = phase["name"]
