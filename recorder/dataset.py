"""A LeRobot dataset that records the provenance of what is written to it."""

import copy
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Unpack
from weakref import WeakSet

import numpy as np

from dr_audit.recorder import publishing
from dr_audit.recorder.attempt import LiveAttempt
from dr_audit.recorder.core import CLIP_BUDGET_MB, Recorder
from dr_audit.recorder.declarations import Param
from dr_audit.recorder.footage import Footage
from dr_audit.recorder.resume import numeric_features
from dr_audit.recorder.run import RunDetails
from dr_audit.recorder.saving import DurableWriter
from dr_audit.recorder.signals import handlers_deferred
from dr_audit.recorder.spool import Spool
from dr_audit.recorder.values import as_array
from dr_audit.schemas.changes import RECORDING_DIR
from dr_audit.schemas.fingerprint import INDEX_COLUMNS, fingerprint
from dr_audit.schemas.store import RunOutline


class RecordedDataset(Recorder):
    """Stands in for a LeRobotDataset open for writing; whatever it does not define goes to `dataset`.

    `save_episode` ends the attempt as a success, `clear_episode_buffer` as a failure, and `finalize`
    closes the run.
    """

    def __init__(
        self,
        dataset: Any,
        parameters: Iterable[Param] = (),
        *,
        clip_budget_mb: float = CLIP_BUDGET_MB,
        **details: Unpack[RunDetails],
    ) -> None:
        if getattr(dataset, "writer", None) is None:
            raise ValueError(
                "RecordedDataset takes a dataset from LeRobotDataset.create() or .resume(), of LeRobot 0.6 "
                "or later; to record without one, use Recorder(folder)"
            )
        self.dataset = dataset
        self._cleared_early: WeakSet[LiveAttempt] = WeakSet()
        self._spools: dict[LiveAttempt, Spool] = {}
        self._depth = set(dataset.meta.depth_keys)
        self._cameras = set(dataset.meta.camera_keys) - self._depth
        details.setdefault("repo_id", dataset.repo_id)
        super().__init__(dataset.root, parameters, fps=dataset.fps, clip_budget_mb=clip_budget_mb, **details)
        if self.run.contract:
            shapes = {key: feature["shape"] for key, feature in dataset.features.items()}
            for misfit in self.run.contract.misfits(shapes).values():
                self._ledger.problems.report(misfit, misfit)
        if not dataset.has_pending_frames():
            # A killed run leaves its staged images where the next episode's will go.
            self._durable.drop_frames()
        self._durable.take_over()

    def __getattr__(self, name: str) -> Any:
        if name == "dataset":
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> Any:
        return self.dataset[index]

    def attempt_of(self, env: Any) -> LiveAttempt:
        attempt = super().attempt_of(env)
        if self.dataset.has_pending_frames():
            if attempt not in self._spools:
                # It has taken over frames in LeRobot's one buffer, so it cannot wait for its turn.
                self.batch.release(attempt)
                return attempt
            self._durable.drop_frames()
        if attempt not in self._spools:
            self._spools[attempt] = Spool(self.root / RECORDING_DIR / "frames" / str(attempt.index))
        return attempt

    def has_pending_frames(self) -> bool:
        return bool(self._spool() or self.dataset.has_pending_frames())

    def add_frame(self, frame: Mapping[str, Any]) -> None:
        """As LeRobot's, but the frame is copied, and its task defaults to the attempt's."""
        attempt = self._in_flight()
        # LeRobot keeps the caller's arrays, which simulators overwrite at the next step.
        own = {key: as_array(v).copy() if hasattr(v, "detach") else copy.copy(v) for key, v in frame.items()}
        task = attempt.entry.row["task"]
        whole = ({} if task is None else {"task": task}) | own
        self._durable.check_frame(whole)
        # Before LeRobot wakes its image writers, which would make this wait for the interpreter's lock.
        attempt.footage.add(own, skip=self._depth)
        if (spool := self._spool()) is None:
            self.dataset.add_frame(whole)
        else:
            spool.add(whole)
        if task is None:
            attempt.update(task=frame.get("task"))

    @handlers_deferred()
    def save_episode(self, episode_data: dict[str, Any] | None = None, *args: Any, **kwargs: Any) -> None:
        """As LeRobot's, but the episode loads from now on. The attempt is a success, unless it has failed."""
        if not self._durable.is_open:
            raise RuntimeError("this dataset is finalized: use LeRobotDataset.resume() to add episodes")
        if episode_data is None and (spool := self._spool()):
            self._durable.add_frames(spool)
        buffer = self.dataset.writer.episode_buffer if episode_data is None else episode_data
        if not buffer or not buffer.get("size"):
            self.dataset.save_episode(episode_data, *args, **kwargs)  # for LeRobot's own error
            return
        attempt, index = self._in_flight(), self.dataset.meta.total_episodes
        row = attempt.entry.row
        with self._ledger.problems.tolerating("an episode's fingerprint"):
            row["fingerprint"] = self._fingerprint(buffer)
        row.update(
            outcome="success" if row["outcome"] == "running" else row["outcome"],
            frame_count=buffer["size"],
            frame_signature=attempt.footage.signatures() if attempt.frame_count == buffer["size"] else {},
            episode_index=index,
            episode_status="pending",
        )
        attempt.footage.frame_count = buffer["size"]
        self._ledger.write([attempt.entry])
        try:
            # Before LeRobot writes, so that no kill leaves an episode without its attempt.
            self._journals.sync()
            self.dataset.save_episode(episode_data, *args, **kwargs)
        finally:
            saved = self.dataset.meta.total_episodes > index
            row.update(episode_index=index if saved else None, episode_status="saved" if saved else "lost")
            if saved or episode_data is None:
                self._end()
            else:
                self._ledger.write([attempt.entry])

    def clear_episode_buffer(self, delete_images: bool = True) -> None:
        """As LeRobot's, but staged images always go. An attempt without an outcome is a failure."""
        attempt, error = self.current, sys.exception()
        if attempt is None:
            self._durable.drop_frames()
        elif error is not None and error is not attempt.earlier_error:
            self._end(error)
        elif attempt.frame_count or attempt.entry.row["outcome"] != "running":
            self._fail_unless_told(attempt)
            self._drop_spool(attempt)
            self._end()
        else:
            # Some loops clear as an attempt starts, to be safe. It counts only if no frame follows.
            self._cleared_early.add(attempt)

    def finalize(self) -> None:
        """As LeRobot's; it also closes the run."""
        self.close()

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        """As LeRobot's, but without the files that only recording needs."""
        return publishing.push_to_hub(self.dataset, *args, **kwargs)

    def _fingerprint(self, buffer: Mapping[str, Any]) -> str:
        features = self.dataset.features
        names = set(numeric_features(features)) - INDEX_COLUMNS
        return fingerprint({name: np.asarray(buffer[name], features[name]["dtype"]) for name in names})

    def _spool(self) -> Spool | None:
        return self._spools.get(self.current) if self.current else None

    def _drop_spool(self, attempt: LiveAttempt) -> None:
        if (spool := self._spools.pop(attempt, None)) is not None:
            spool.delete()

    def _make_way(self) -> Footage | None:
        attempt = self.current
        if attempt is None or not attempt.frame_count or attempt in self._spools:
            return super()._make_way()
        row = attempt.entry.row
        if row["outcome"] in ("failure", "crashed") or row["episode_status"] != "never_saved":
            return super()._make_way()
        # The loop has not given these frames up, so they are not ours to drop.
        message = f"attempt {attempt.index} was neither saved nor cleared: its frames open the next episode"
        self._ledger.problems.report("frames left", message)
        footage, attempt.footage = attempt.footage, self._live(attempt.entry, None).footage
        super()._finish(attempt)
        return footage

    def _leave(self, attempt: LiveAttempt, error: BaseException | None) -> None:
        if not attempt.frame_count:
            super()._leave(attempt, error)
        elif error is not None and (attempt is self.current or self.batch.holds(attempt)):
            # The attempt stays open, since the loop may yet save its frames.
            self._mark_if_crashed(attempt, error)
            self._ledger.write([attempt.entry])

    def _finish(self, attempt: LiveAttempt, error: BaseException | None = None) -> None:
        if attempt in self._cleared_early and not attempt.frame_count and error is None:
            self._fail_unless_told(attempt)
        row = attempt.entry.row
        in_buffer = attempt is self.current and row["episode_status"] != "saved"
        super()._finish(attempt, error)
        if self._spools.get(attempt) and (row["outcome"], row["episode_status"]) == (
            "success",
            "never_saved",
        ):
            message = f"attempt {attempt.index} succeeded, but its frames were neither saved nor cleared"
            self._ledger.problems.report("frames dropped", message)
        self._drop_spool(attempt)
        if in_buffer:
            self._durable.drop_frames()

    @staticmethod
    def _fail_unless_told(attempt: LiveAttempt) -> None:
        if attempt.entry.row["outcome"] == "running":
            attempt.entry.row["outcome"] = "failure"

    def _open_episodes(self) -> None:
        self._durable = DurableWriter(self.dataset, self.root)

    def _close_episodes(self) -> None:
        self.dataset.finalize()

    def _successes(self, run: RunOutline) -> int:
        return run.saved_successes
