"""Attempts of vectorised environments, many in a call."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from dr_audit.recorder.attempt import name_failure_phase
from dr_audit.recorder.draws import Entry, Values
from dr_audit.recorder.fields import Groups, checked
from dr_audit.recorder.ledger import UNFINISHED, Ledger
from dr_audit.recorder.values import per_attempt, plain
from dr_audit.schemas import Attempt
from dr_audit.schemas.records import SeedScope

_FLAGS = TypeAdapter(list[bool])
_ENDING = ("failure_reason", "failure_phase", "failure_frame", "frame_count", "phases", "metrics")


class Batch:
    """Each environment makes one attempt at a time, so `envs` (indices, or a mask) names the attempts.

    Every other value is one for all of them, or has an entry for each along its first axis.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._running: dict[int, Entry] = {}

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
        self._running.update(zip(indices, entries, strict=True))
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
        ledger, entries = self._ledger, self._entries(envs)
        if not entries:
            return
        metrics = ledger.draws.columns(metrics, len(entries))
        ledger.set(entries, frame_count=frame_count, phases=phases, metrics=metrics)
        for entry in entries:
            self._running.pop(entry.row["env_index"], None)
            entry.row.update(outcome="crashed", failure_reason=UNFINISHED)
        with ledger.problems.tolerating("success"):
            flags = _FLAGS.validate_python(per_attempt(success, len(entries)))
            for entry, flag in zip(entries, flags, strict=True):
                entry.row.update(outcome="success" if flag else "failure", failure_reason=None)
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

    def take(self, env: Any) -> Entry:
        """Hand an environment's attempt over to be finished singly."""
        (entry,) = self._entries([env]) or self._ledger.new_entries(1)
        self._running.pop(entry.row["env_index"], None)
        return entry

    def abandon(self, reason: str, envs: Sequence[int] | None = None) -> None:
        """Record the attempts still running in these environments, or in all, as crashed."""
        running = self._running
        entries = [running.pop(env) for env in (list(running) if envs is None else envs) if env in running]
        for entry in entries:
            entry.row.update(outcome="crashed", failure_reason=reason)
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
        indices = self._indices(envs)
        if idle := [env for env in indices if env not in self._running]:
            message = f"environment {idle[0]} had no attempt started, so its seed and draws are not recorded"
            self._ledger.problems.report("not started", message, len(idle))
            self.start(idle)
        return [self._running[env] for env in indices]
