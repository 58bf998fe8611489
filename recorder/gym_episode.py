"""One Gymnasium environment's episodes as attempts, whether it runs alone or beside others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, SupportsFloat
from weakref import WeakKeyDictionary

from dr_audit.recorder.attempt import LiveAttempt
from dr_audit.recorder.core import Recorder
from dr_audit.recorder.privacy import describe_error
from dr_audit.recorder.values import plain
from dr_audit.schemas.records import SeedScope

Info = dict[str, Any]
Success = str | Callable[[Info, bool, bool], bool]

# For each recorder and environment index: the mark of the episode that started an attempt there last.
_LATEST: WeakKeyDictionary[Recorder, dict[int | None, object]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Keys:
    """Where an environment reports what is recorded."""

    draws: Sequence[str]
    read_back: Mapping[str, str]
    metrics: Sequence[str]
    success: Success
    task: str | None

    def __post_init__(self) -> None:
        if isinstance(self.draws, str) or isinstance(self.metrics, str):
            raise ValueError("draws and metrics are lists of keys")


class Episode:
    """From a reset to the step that ends it.

    With an `env_index`, its attempt starts only with its first step: vector environments reset ahead of
    time, and an episode that is never stepped was not attempted.
    """

    def __init__(
        self,
        recorder: Recorder,
        keys: Keys,
        env_index: int | None,
        seed: int | None,
        options: Info | None = None,
        seed_scope: SeedScope = "attempt",
    ) -> None:
        self.steps, self.is_over = 0, False
        self._recorder, self._keys, self._env_index = recorder, keys, env_index
        self._seed, self._seed_scope = seed, seed_scope
        self._draws = {key: value for key, value in (options or {}).items() if key in keys.draws}
        self._read_back: Info = {}
        self._return = 0.0
        self._live: LiveAttempt | None = None
        self._mark: object = None
        if env_index is None:
            self._start()

    @property
    def attempt(self) -> LiveAttempt:
        self._start()
        if self._env_index is not None:
            self._live = self._recorder.attempt_of(self._env_index)
        assert self._live is not None
        return self._live

    def forget_seed(self) -> None:
        """For a seed that turned out to decide nothing."""
        self._seed = None
        if self._live:
            self._live.entry.row["seed"] = None
            self._live.update()

    def was_reset(self, info: Info) -> None:
        keys = self._keys
        drawn = self._chosen(info, [key for key in keys.draws if key not in self._draws])
        reported = self._chosen(info, list(keys.read_back.values()))
        self._read_back = {name: reported[key] for name, key in keys.read_back.items() if key in reported}
        self._draws |= drawn
        if self._live:
            self._live.draw(drawn)
            self._live.read_back(self._read_back)

    def will_step(self) -> None:
        self._start()
        if not self.is_over and _LATEST[self._recorder][self._env_index] is not self._mark:
            raise RuntimeError(
                "another environment has started an attempt in this one's place: give environments that "
                "take turns each an env_index= of its own, and vector environments each a recorder"
            )

    def stepped(self, reward: SupportsFloat, terminated: bool, truncated: bool, info: Info) -> None:
        if self.is_over:
            return
        self.steps += 1
        with self._recorder.tolerating("the return"):
            self._return += float(reward)
        if terminated or truncated:
            self.is_over = True
            self._end(info, bool(terminated), bool(truncated))

    @contextmanager
    def crashing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if not self.is_over:
                self._start()
                self.is_over = True
                if self._live:
                    self._live.crash(error)
                elif self._env_index is not None:
                    self._recorder.batch.abandon(describe_error(error), [self._env_index])
            raise

    def _start(self) -> None:
        if self._mark:
            return
        recorder, task = self._recorder, self._keys.task
        if self._env_index is None:
            self._live = recorder.attempt(self._seed, self._draws, task=task)
        else:
            recorder.batch.start(
                [self._env_index],
                seed=[self._seed],
                seed_scope=self._seed_scope,
                draws=_batch_of_one(self._draws),
                read_back=_batch_of_one(self._read_back),
                task=task,
            )
        self._mark = _LATEST.setdefault(recorder, {})[self._env_index] = object()

    def _end(self, info: Info, terminated: bool, truncated: bool) -> None:
        test, success = self._keys.success, None
        metrics = {"return": self._return} | self._chosen(info, self._keys.metrics)
        reason = info.get("failure_reason") or ("terminated" if terminated else "truncated")
        with self._recorder.tolerating("the outcome"):
            if isinstance(test, str) and test not in info:
                raise ValueError(f"info has no {test!r}; tell the wrapper what success= is")
            success = bool(info[test] if isinstance(test, str) else test(info, terminated, truncated))
        if attempt := self._live:
            attempt.update(metrics=metrics, frame_count=self.steps)
            if success:
                attempt.succeed()
            elif success is not None and attempt.record.outcome != "failure":
                attempt.fail(reason)
        else:
            self._recorder.batch.end(
                [self._env_index],
                success=success,
                failure_reason=[reason],
                frame_count=self.steps,
                metrics=_batch_of_one(metrics),
            )

    def _chosen(self, info: Info, keys: Sequence[str]) -> Info:
        chosen = {}
        for key in keys:
            with self._recorder.tolerating(f"the value of {key}"):
                if key not in info:
                    raise ValueError("the environment's info has no such key")
                # Copied, since the environment may go on to change its own array.
                chosen[key] = plain(info[key])
        return chosen


def _batch_of_one(values: Info) -> Info:
    return {key: _batch_of_one(v) if isinstance(v, dict) else [v] for key, v in plain(values).items()}
