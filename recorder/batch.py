"""Attempts of vectorised environments, many in a call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakMethod

from pydantic import TypeAdapter

from dr_audit.recorder.attempt import LiveAttempt, name_failure_phase
from dr_audit.recorder.draws import Entry, Values
from dr_audit.recorder.fields import Groups, checked
from dr_audit.recorder.ledger import UNFINISHED, Ledger
from dr_audit.recorder.values import per_attempt, plain
from dr_audit.schemas import Attempt
from dr_audit.schemas.records import SeedScope

_FLAGS = TypeAdapter(list[bool])
_ENDING = ("failure_reason", "failure_phase", "failure_frame", "frame_count", "phases", "metrics")


@dataclass(slots=True)
class _Slot:
    """An environment's latest attempt. It may be ended singly, by `batch.end`, or both ways."""

    entry: Entry
    live: LiveAttempt | None = None
    """Set from `attempt_of` until it ends singly."""
    ended_in_batch: bool = False
    ended_singly: bool = False


class Batch:
    """Each environment makes one attempt at a time, so `envs` (indices, or a mask) names the attempts.

    Every other value is one for all of them, or has an entry for each along its first axis.
    """

    def __init__(self, ledger: Ledger, on_restart: WeakMethod[Callable[[LiveAttempt], None]]) -> None:
        self._ledger, self._on_restart = ledger, on_restart
        self._slots: dict[int, _Slot] = {}

    def start(
        self,
        envs: Any,
        *,
        seed: Any = None,
        seed_scope: SeedScope | None = None,
        draws: Values | None = None,
        read_back: Values | None = None,
        buckets: Values | None = None,
        groups: Groups | None = None,
        task: Any = None,
        stage: Any = None,
        step: Any = None,
        level: Any = None,
    ) -> list[int]:
        """Start an attempt in each environment, and return their indices. A shared seed has `batch` scope."""
        ledger, indices = self._ledger, self._indices(envs)
        if not indices:
            return []
        entries = ledger.new_entries(len(indices))
        self.abandon(UNFINISHED, indices)
        seed = plain(seed)
        shared = seed is not None and not isinstance(seed, list)
        fields = {"seed": seed, "seed_scope": seed_scope or ("batch" if shared else None), "groups": groups}
        fields |= {"env_index": indices, "task": task, "stage": stage, "step": step, "level": level}
        drawn, read = (ledger.draws.columns(values, len(entries)) for values in (draws, read_back))
        ledger.describe(entries, fields, drawn, read, buckets)
        self._slots.update(zip(indices, map(_Slot, entries), strict=True))
        ledger.write(entries)
        return [entry.row["attempt_index"] for entry in entries]

    def draw(self, envs: Any, draws: Values, *, buckets: Values | None = None, frame: Any = None) -> None:
        """Add draws. Give the `frame` of those made during the attempt, such as a push."""
        ledger = self._ledger
        if entries := self._entries(envs):
            values = ledger.draws.columns(draws, len(entries))
            ledger.add_draws(entries, ledger.draws.drawn(entries, values, {}, buckets, frame))
            ledger.write()

    def read_back(self, envs: Any, values: Values) -> None:
        """Add what the simulator reports for the latest draws."""
        ledger = self._ledger
        if entries := self._entries(envs):
            read = ledger.draws.columns(values, len(entries))
            ledger.add_draws(entries, ledger.draws.read_back(entries, read))
            ledger.write()

    def end(
        self,
        envs: Any,
        *,
        success: Any,
        failure_reason: Any = None,
        failure_phase: Any = None,
        failure_frame: Any = None,
        frame_count: Any = None,
        phases: Values | None = None,
        metrics: Values | None = None,
    ) -> None:
        """End the attempts. `phases` maps a name to its start frames, negative where it was not reached."""
        ledger, slots = self._ledger, self._running(envs)
        if not (entries := [slot.entry for slot in slots]):
            return
        metrics = ledger.draws.columns(metrics, len(entries))
        ledger.set(entries, frame_count=frame_count, phases=phases, metrics=metrics)
        flags: Sequence[bool | None] = [None] * len(slots)
        with ledger.problems.tolerating("success"):
            flags = _FLAGS.validate_python(per_attempt(success, len(entries)))
        for slot, flag in zip(slots, flags, strict=True):
            slot.ended_in_batch = True
            _judge(slot, flag)
        failed = [i for i, entry in enumerate(entries) if entry.row["outcome"] == "failure"]
        blame = {
            "failure_reason": failure_reason,
            "failure_phase": failure_phase,
            "failure_frame": failure_frame,
        }
        for name, value in blame.items():
            # What stands in a success's place, such as a frame of -1, is not looked at.
            with ledger.problems.tolerating(name):
                column = per_attempt(value, len(entries))
                ledger.set([entries[i] for i in failed], **{name: [column[i] for i in failed]})
        for i in failed:
            name_failure_phase(entries[i])
        ledger.write(entries)

    def log(self, envs: Any, *, success: Any, **details: Any) -> list[int]:
        """Record attempts that are already over. It takes the arguments of both `start` and `end`."""
        ending = {name: details.pop(name) for name in _ENDING if name in details}
        indices = self.start(envs, **details)
        self.end(envs, success=success, **ending)
        return indices

    def live(self, env: Any, make: Callable[[Entry], LiveAttempt]) -> LiveAttempt:
        """An environment's attempt, to go on with singly. It is the same until it is released."""
        indices = self._indices([env])
        if not indices:
            return make(self._ledger.new_entries(1)[0])
        (slot,) = self._started(indices, lambda slot: slot.ended_singly)
        slot.live = slot.live or make(slot.entry)
        return slot.live

    def holds(self, attempt: LiveAttempt) -> bool:
        """Whether `live` would return this attempt again."""
        slot = self._slots.get(attempt.entry.row["env_index"])
        return slot is not None and slot.live is attempt

    def held(self) -> list[LiveAttempt]:
        return [slot.live for slot in self._slots.values() if slot.live]

    def release(self, attempt: LiveAttempt) -> None:
        if self.holds(attempt):
            slot = self._slots[attempt.entry.row["env_index"]]
            slot.live, slot.ended_singly = None, True

    def abandon(self, reason: str, envs: Sequence[int] | None = None) -> None:
        """Let go of the attempts in these environments, or in all. Those without an outcome have crashed."""
        entries = []
        for env in list(self._slots) if envs is None else envs:
            if (slot := self._slots.pop(env, None)) is None or slot.ended_singly:
                continue
            if slot.live and (on_restart := self._on_restart()):
                on_restart(slot.live)
            elif slot.entry.row["outcome"] == "running":
                slot.entry.row.update(outcome="crashed", failure_reason=reason)
                entries.append(slot.entry)
        if entries:
            self._ledger.write(entries)

    def _indices(self, envs: Any) -> list[int]:
        with self._ledger.problems.tolerating("a batch"):
            given = plain(envs)
            if not isinstance(given, list):
                raise ValueError(f"envs must be indices or a mask, such as range(n), not {given!r:.60}")
            given = per_attempt(given, len(given))
            if given and isinstance(given[0], bool):
                return [env for env, chosen in enumerate(given) if chosen]
            if len(set(given)) < len(given):
                raise ValueError("envs names an environment twice")
            return checked(Attempt, "env_index", given, len(given))
        return []

    def _entries(self, envs: Any) -> list[Entry]:
        return [slot.entry for slot in self._running(envs)]

    def _running(self, envs: Any) -> list[_Slot]:
        return self._started(self._indices(envs), lambda slot: slot.ended_in_batch)

    def _started(self, indices: list[int], is_over: Callable[[_Slot], bool]) -> list[_Slot]:
        if idle := [env for env in indices if env not in self._slots or is_over(self._slots[env])]:
            message = f"environment {idle[0]} had no attempt started, so its seed and draws are not recorded"
            self._ledger.problems.report("not started", message, len(idle))
            self.start(idle)
        return [self._slots[env] for env in indices]


def _judge(slot: _Slot, success: bool | None) -> None:
    """What was said of the attempt singly stands, unless `success` contradicts it."""
    row, frames = slot.entry.row, slot.live.frame_count if slot.live else 0
    row["frame_count"] = frames or row["frame_count"]
    if success:
        row.update(outcome="success", failure_reason=None, failure_phase=None, failure_frame=None)
    elif success is None:
        if row["outcome"] == "running":
            row.update(outcome="crashed", failure_reason=UNFINISHED)
    elif row["outcome"] in ("running", "success"):
        row.update(outcome="failure", failure_frame=frames - 1 if frames else None)
