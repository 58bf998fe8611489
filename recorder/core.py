"""One run, from its first attempt to its compact files."""

import atexit
import dataclasses
import math
import os
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Self, Unpack
from weakref import WeakMethod, WeakSet

from dr_audit.recorder.attempt import LiveAttempt
from dr_audit.recorder.batch import Batch
from dr_audit.recorder.declarations import Declarations, Param
from dr_audit.recorder.draws import Entry, Values
from dr_audit.recorder.fields import Groups
from dr_audit.recorder.footage import ClipStore, Footage
from dr_audit.recorder.journal import Journals
from dr_audit.recorder.ledger import UNFINISHED, Ledger
from dr_audit.recorder.outlines import outline_runs
from dr_audit.recorder.privacy import describe_error
from dr_audit.recorder.resume import readable_episodes, resume_locked, settled
from dr_audit.recorder.run import RunDetails, new_run
from dr_audit.recorder.signals import handlers_deferred
from dr_audit.schemas import Group
from dr_audit.schemas.changes import clear_recording_folder
from dr_audit.schemas.locks import sole_recorder
from dr_audit.schemas.records import SeedScope
from dr_audit.schemas.store import RunOutline, RunRecords, read_run, write_run

CLIP_BUDGET_MB = 500


class Recorder:
    """Records attempts into the folder `root`, as a new run. With a LeRobot dataset, use RecordedDataset."""

    _cameras: Collection[str] | None = None

    def __init__(
        self,
        root: str | os.PathLike[str],
        parameters: Iterable[Param] = (),
        *,
        fps: float = 30,
        clip_budget_mb: float = CLIP_BUDGET_MB,
        **details: Unpack[RunDetails],
    ) -> None:
        if not 0 < fps < math.inf or not clip_budget_mb >= 0:
            raise ValueError("fps must be finite and above 0, and clip_budget_mb at least 0")
        self.root, self.fps = Path(root).expanduser().absolute(), fps
        run = new_run(details)
        self.declarations = Declarations(parameters, run.run_id)
        with ExitStack() as stack:
            stack.enter_context(sole_recorder(self.root))
            clear_recording_folder(self.root)
            self._open_episodes()
            resumes, next_index = resume_locked(self.root)
            self.run = run.model_copy(update={"resumes": resumes, "fps": float(fps)})
            self._clips = ClipStore(self.root, clip_budget_mb)
            self._journals = Journals(self.root, self.run, self.declarations.records())
            stack.callback(self._journals.close)
            self._locks = stack.pop_all()
        self._ledger = Ledger(self._journals, self.declarations, next_index)
        self.batch = Batch(self._ledger, WeakMethod(self._restarted))
        self.current: LiveAttempt | None = None
        self._unannounced = False
        self._earlier_errors = (sys.exception(), _uncaught_error())
        self._process = os.getpid()
        _OPEN.add(self)

    def __del__(self) -> None:
        """Dropped without a close, as when Ctrl-C leaves a function. LeRobot alone finalizes here too."""
        if vars(self).get("_process") == os.getpid():
            self._close_unasked(None, False if self.current else None)

    @property
    def next_attempt_index(self) -> int:
        return self._ledger.next_index

    @property
    def problems(self) -> list[str]:
        """The mistakes reported so far, such as draws outside their range."""
        return self._ledger.problems.messages()

    def tolerating(self, subject: str) -> AbstractContextManager[None]:
        """For adapters: an error in the block is reported as `subject` not being recorded, and not raised."""
        return self._ledger.problems.tolerating(subject)

    def staged(self, stage: str) -> AbstractContextManager[list[Entry]]:
        """For `Plan`: every attempt that starts in the block is in this stage, and is added to the list."""
        return self._ledger.staged(stage)

    def build(
        self, draws: Values | None = None, *, read_back: Values | None = None, group: Group | None = None
    ) -> None:
        """Note a scene build. Its draws and group go into every attempt until that group's next build."""
        self._ledger.build(draws, read_back, group)

    def attempt(
        self,
        seed: Any = None,
        draws: Values | None = None,
        *,
        read_back: Values | None = None,
        buckets: Values | None = None,
        groups: Groups | None = None,
        task: str | None = None,
        stage: str | None = None,
        step: Any = None,
        level: Any = None,
        env_index: Any = None,
        seed_scope: SeedScope = "attempt",
        attempt_index: Any = None,
    ) -> LiveAttempt:
        """Start an attempt, ending the one before. It is on disk, with its seed and draws, on return."""
        ledger = self._ledger
        if self.current is None or not self._unannounced:
            footage = self._make_way()
            (entry,) = ledger.new_entries(1, attempt_index)
            self.current = self._live(entry, footage)
        self._unannounced = False
        fields = {"seed": seed, "seed_scope": seed_scope, "groups": groups, "task": task}
        fields |= {"stage": stage, "step": step, "level": level, "env_index": env_index}
        drawn, read = (ledger.draws.columns(values, None) for values in (draws, read_back))
        ledger.describe([self.current.entry], fields, drawn, read, buckets)
        ledger.write([self.current.entry])
        return self.current

    def attempt_of(self, env: Any) -> LiveAttempt:
        """Make an environment's attempt the current one, to give it frames or an episode.

        The attempts of other environments wait meanwhile, each with its own frames.
        """
        footage = self._make_way()
        self.current = self.batch.live(env, lambda entry: self._live(entry, footage))
        return self.current

    def add_frame(self, frame: Mapping[str, Any]) -> None:
        """Add pictures and values by feature name. They are kept only if the attempt does not succeed."""
        self._in_flight().footage.add(frame)

    def close(self, *, complete: bool | None = None) -> None:
        """End the run. Unless told, it is complete if no exception ended it and it met its target."""
        self._close(sys.exception(), complete)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._close(error)

    def _live(self, entry: Entry, footage: Footage | None) -> LiveAttempt:
        footage = footage or Footage(self._clips, self.fps, self._cameras, self._ledger.problems)
        return LiveAttempt(self._ledger, entry, footage, WeakMethod(self._leave))

    def _in_flight(self) -> LiveAttempt:
        """The current attempt. Frames that come before any get one, which a late `attempt()` fills in."""
        if self.current is not None:
            return self.current
        attempt = self.attempt()
        self._unannounced = True
        return attempt

    def _make_way(self) -> Footage | None:
        """End the current attempt, or let it wait. Returns frames that the next one must take over."""
        if self.current and self.batch.holds(self.current):
            self.current = None
        self._end()
        return None

    def _leave(self, attempt: LiveAttempt, error: BaseException | None) -> None:
        held = self.batch.holds(attempt)
        # A loop may enter an environment's attempt at every step.
        goes_on = held and error is None and attempt.entry.row["outcome"] == "running"
        if (held or attempt is self.current) and not goes_on:
            self._finish(attempt, error)

    def _restarted(self, attempt: LiveAttempt) -> None:
        """Its environment has begun another. The current attempt may yet be given frames, or be saved."""
        if attempt is not self.current:
            self._finish(attempt)

    def _end(self, error: BaseException | None = None) -> None:
        if self.current:
            self._finish(self.current, error)

    def _finish(self, attempt: LiveAttempt, error: BaseException | None = None) -> None:
        row = attempt.entry.row
        self.batch.release(attempt)
        if attempt is self.current:
            unannounced, self.current, self._unannounced = self._unannounced, None, False
            if unannounced:
                message = (
                    f"attempt {attempt.index} has no seed or draws: call attempt() before its first frame"
                )
                self._ledger.problems.report("unannounced", message)
        self._mark_if_crashed(attempt, error)
        row["frame_count"] = attempt.frame_count or row["frame_count"]
        if row["outcome"] != "success" and row["episode_status"] == "never_saved":
            if attempt.frame_count:
                # The outcome must not wait for the encoder.
                self._ledger.write([attempt.entry])
            attempt.footage.keep(row)
        attempt.footage.release()
        self._ledger.write([attempt.entry])

    def _mark_if_crashed(self, attempt: LiveAttempt, error: BaseException | None) -> None:
        """A failure keeps its own reason, and so does a success that was handed to LeRobot."""
        row = attempt.entry.row
        if row["outcome"] == "running" or (error and row["outcome"] == "success" and not row["fingerprint"]):
            row["outcome"] = "crashed"
            attempt.blame(describe_error(error) if error else UNFINISHED)

    def _open_episodes(self) -> None:
        """Called under the lock, before the run begins."""

    def _close_episodes(self) -> None:
        """Called once the last attempt has ended."""

    def _successes(self, run: RunOutline) -> int:
        return run.successes

    @handlers_deferred()
    def _close(self, error: BaseException | None, complete: bool | None = None) -> None:
        if self._ledger.closed:
            return
        if error in self._earlier_errors or (isinstance(error, SystemExit) and not error.code):
            error = None
        episodes_closed = False
        try:
            try:
                self._end(error)
                for attempt in self.batch.held():
                    # An error that ends the run does not undo the outcome of an attempt that was waiting.
                    self._finish(attempt, error if attempt.entry.row["outcome"] == "running" else None)
                self.batch.abandon(describe_error(error) if error else UNFINISHED)
            finally:
                self._close_episodes()
                episodes_closed = True
        finally:
            self._ledger.close()
            with self._locks:
                self._compact(episodes_closed, False if error and complete is None else complete)
            self._ledger.problems.summarize()

    def _compact(self, episodes_closed: bool, complete: bool | None) -> None:
        self._journals.flush()
        records = read_run(self._journals.folder)
        records = settled(records, readable_episodes(self.root, records.attempts))
        if complete is None:
            complete = episodes_closed and self._meets_target(records)
        self.run = self.run.model_copy(update={"status": "complete" if complete else "incomplete"})
        records = dataclasses.replace(records, run=self.run, parameters=self.declarations.records())
        write_run(self._journals.folder, records)

    def _meets_target(self, records: RunRecords) -> bool:
        if not (missing := self.run.target_episodes):
            return True
        missing -= self._successes(RunOutline.of(records.attempts, self.run.started_at, has_journals=True))
        earlier = outline_runs(self.root)[0] if missing > 0 else {}
        earlier.pop(self._journals.folder, None)
        return sum(map(self._successes, earlier.values())) >= missing

    def _close_unasked(self, error: BaseException | None, complete: bool | None = None) -> None:
        if self._journals.folder.is_dir():
            self._close(error, complete)


_OPEN: WeakSet[Recorder] = WeakSet()


@atexit.register
def _close_at_exit() -> None:
    with ExitStack() as stack:  # so that one that fails to close does not keep the others open
        for recorder in _OPEN:
            stack.callback(recorder._close_unasked, _uncaught_error())


def _uncaught_error() -> BaseException | None:
    """The exception that ended the program, or an earlier cell of a notebook."""
    return getattr(sys, "last_value", None)
