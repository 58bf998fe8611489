"""A Gymnasium wrapper that records each episode of an environment as an attempt."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from dr_audit.recorder.attempt import LiveAttempt
from dr_audit.recorder.core import Recorder

Info = dict[str, Any]

# Some environments pass the seed to libraries that take a signed 32-bit one.
_SEEDS = 2**31


class RecordAttempts(gymnasium.Wrapper[Any, Any, Any, Any]):
    """`reset` starts an attempt, and the step that terminates or truncates it gives its outcome.

    `draws` names values in the `options` or the `info` of `reset`, and `read_back` maps a draw to the key of
    that `info` which reports it. `metrics` names values in the last step's `info`. `success` is a key of
    that `info`, or a function of `(info, terminated, truncated)`.
    """

    attempt: LiveAttempt
    """The attempt that the last `reset` started."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        recorder: Recorder,
        *,
        draws: Sequence[str] = (),
        read_back: Mapping[str, str] | None = None,
        metrics: Sequence[str] = (),
        success: str | Callable[[Info, bool, bool], bool] = "is_success",
        task: str | None = None,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise ValueError(
                "RecordAttempts wraps one gymnasium.Env; for a vector of them, use recorder.batch"
            )
        if isinstance(draws, str) or isinstance(metrics, str):
            raise ValueError("draws and metrics are lists of keys")
        super().__init__(env)
        self._recorder, self._draws, self._metrics, self._success = recorder, draws, metrics, success
        self._read_back = read_back or {}
        self._task = task or (env.spec.id if env.spec else None)
        self._next_seed = secrets.randbelow(_SEEDS)
        self._steps, self._return, self._running = 0, 0.0, False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if seed is None:
            # Consecutive, so that none repeats.
            seed, self._next_seed = self._next_seed, (self._next_seed + 1) % _SEEDS
        else:
            # As in Gymnasium, one seeded reset decides all the unseeded ones after it.
            self._next_seed = int(np.random.default_rng(seed).integers(_SEEDS))
        asked = {key: value for key, value in (options or {}).items() if key in self._draws}
        self.attempt = self._recorder.attempt(seed, asked, task=self._task)
        self._steps, self._return, self._running = 0, 0.0, True
        observation, info = self._guarded(lambda: self.env.reset(seed=seed, options=options))
        self.attempt.draw(self._chosen(info, [key for key in self._draws if key not in asked]))
        reported = self._chosen(info, list(self._read_back.values()))
        self.attempt.read_back(
            {name: reported[key] for name, key in self._read_back.items() if key in reported}
        )
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self._guarded(lambda: self.env.step(action))
        if self._running:
            self._steps += 1
            with self._recorder.tolerating("the return"):
                self._return += float(reward)
            if terminated or truncated:
                self._running = False
                self._judge(info, terminated, truncated)
        return observation, reward, terminated, truncated, info

    def _judge(self, info: Info, terminated: bool, truncated: bool) -> None:
        attempt, success = self.attempt, self._success
        attempt.update(
            metrics={"return": self._return} | self._chosen(info, self._metrics), frame_count=self._steps
        )
        with self._recorder.tolerating("the outcome"):
            if isinstance(success, str) and success not in info:
                raise ValueError(f"info has no {success!r}; tell RecordAttempts what success= is")
            if info[success] if isinstance(success, str) else success(info, terminated, truncated):
                attempt.succeed()
            elif attempt.record.outcome != "failure":
                attempt.fail(info.get("failure_reason") or ("terminated" if terminated else "truncated"))

    def _chosen(self, info: Info, keys: Sequence[str]) -> Info:
        chosen = {}
        for key in keys:
            with self._recorder.tolerating(f"the value of {key}"):
                if key not in info:
                    raise ValueError("the environment's info has no such key")
                chosen[key] = info[key]
        return chosen

    def _guarded(self, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except BaseException as error:
            if self._running:
                self._running = False
                self.attempt.crash(error)
            raise
