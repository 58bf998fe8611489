"""Gymnasium wrappers that record each episode as an attempt. They never change what an environment gives."""

import inspect
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers import Autoreset, TimeLimit

from dr_audit.recorder.attempt import LiveAttempt
from dr_audit.recorder.core import Recorder
from dr_audit.recorder.gym_episode import Episode, Info, Keys, Success
from dr_audit.schemas.records import SeedScope

Env = gymnasium.Env[Any, Any]

# Some environments pass the seed to libraries that take a signed 32-bit one.
_SEEDS = 2**31


class RecordAttempts(gymnasium.Wrapper[Any, Any, Any, Any]):
    """`reset` starts an attempt, and the step that terminates or truncates it gives its outcome.

    `draws` names values in the `options` or the `info` of `reset`, and `read_back` maps a draw to the key of
    that `info` which reports it. `metrics` names values in the last step's `info`. `success` is a key of
    that `info`, or a function of `(info, terminated, truncated)`. `env_index` tells apart environments
    that take turns with one recorder.
    """

    def __init__(
        self,
        env: Env,
        recorder: Recorder,
        *,
        draws: Sequence[str] = (),
        read_back: Mapping[str, str] | None = None,
        metrics: Sequence[str] = (),
        success: Success = "is_success",
        task: str | None = None,
        env_index: int | None = None,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise ValueError("RecordAttempts wraps one gymnasium.Env; for a vector, use RecordVectorAttempts")
        super().__init__(env)
        self._recorder, self._env_index = recorder, env_index
        self._keys = Keys(draws, read_back or {}, metrics, success, _task(env, task))
        self._autoreset = next((each for each in _layers(env) if isinstance(each, Autoreset)), None)
        self._outer_limits: list[TimeLimit[Any, Any]] = []
        self._episode: Episode | None = None
        self._next_seed = secrets.randbelow(_SEEDS)
        self._was_seeded, self._was_done = False, False
        self._own_generator: np.random.Generator | None = None

    @property
    def attempt(self) -> LiveAttempt:
        """The attempt that the last `reset` started."""
        if self._episode is None:
            raise AttributeError("there is no attempt before the first reset")
        return self._episode.attempt

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if self._recorder._process != os.getpid():
            raise RuntimeError(
                "the recorder belongs to another process: wrap the AsyncVectorEnv in RecordVectorAttempts, "
                "and not each of its environments in RecordAttempts"
            )
        outer, place = _surroundings(self)
        self._outer_limits = [each for each in outer if isinstance(each, TimeLimit)]
        self._env_index = place if self._env_index is None else self._env_index
        with self._new_episode(seed, options) as episode:
            observation, info = self.env.reset(seed=seed, options=options)
        episode.was_reset(info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        if (episode := self._episode) is None:
            return self.env.step(action)
        if self._autoreset and self._autoreset.autoreset:
            with self._new_episode(None, None) as episode:
                result = self.env.step(action)
            episode.was_reset(result[4])
            return result
        episode.will_step()
        with episode.crashing_on_error():
            _, reward, terminated, truncated, info = result = self.env.step(action)
        if episode.is_over and (terminated or truncated) and not self._was_done:
            with self._recorder.tolerating("an episode"):
                raise ValueError("it began without a reset; wrap the environment inside whatever resets it")
        self._was_done = terminated or truncated
        cut = any((each._elapsed_steps or 0) + 1 >= each._max_episode_steps for each in self._outer_limits)
        episode.stepped(reward, terminated, truncated or cut, info)
        return result

    @contextmanager
    def _new_episode(self, seed: int | None, options: Info | None) -> Iterator[Episode]:
        """An environment that nobody has seeded gets a generator whose seed is known.

        It is not passed the seed, which would override any randomness of its own.
        """
        self._was_seeded |= seed is not None
        generator, current = None, self.unwrapped._np_random
        if not self._was_seeded and (current is None or current is self._own_generator):
            # Consecutive, so that none repeats.
            seed, self._next_seed = self._next_seed, (self._next_seed + 1) % _SEEDS
            self.unwrapped.np_random = self._own_generator = generator = np.random.default_rng(seed)
        self._episode = Episode(self._recorder, self._keys, self._env_index, seed, options)
        with self._episode.crashing_on_error():
            yield self._episode
        if generator and generator.bit_generator.state == np.random.PCG64(seed).state:
            self._episode.forget_seed()


class RecordVectorAttempts(VectorWrapper):
    """As RecordAttempts, for a vector environment in any autoreset mode.

    The keys and `success` see one environment's `info`. An attempt starts with its first step.
    """

    def __init__(
        self,
        env: VectorEnv,
        recorder: Recorder,
        *,
        draws: Sequence[str] = (),
        read_back: Mapping[str, str] | None = None,
        metrics: Sequence[str] = (),
        success: Success = "is_success",
        task: str | None = None,
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise ValueError("RecordVectorAttempts wraps a gymnasium VectorEnv; for one, use RecordAttempts")
        super().__init__(env)
        self._recorder, self._mode = recorder, _autoreset_mode(env)
        self._keys = Keys(draws, read_back or {}, metrics, success, _task(env, task))
        self._episodes: dict[int, Episode] = {}

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        # Read first, since Gymnasium removes the mask from the options.
        envs = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))).tolist()
        scope: SeedScope = "attempt"
        if np.ndim(seed):
            seeds = list(seed)
        elif seed is not None and isinstance(self.unwrapped, SyncVectorEnv | AsyncVectorEnv):
            seeds = [seed + env for env in range(self.num_envs)]
        else:
            seeds, scope = [seed] * self.num_envs, "attempt" if seed is None else "batch"
        with ExitStack() as stack:
            for env in envs:
                self._episodes[env] = Episode(self._recorder, self._keys, env, seeds[env], options, scope)
                stack.enter_context(self._episodes[env].crashing_on_error())
            observations, infos = self.env.reset(seed=seed, options=options)
        for env in envs:
            self._episodes[env].was_reset(info_of(infos, env))
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        with ExitStack() as stack:
            for episode in self._episodes.values():
                episode.will_step()
                stack.enter_context(episode.crashing_on_error())
            _, rewards, terminated, truncated, infos = result = self.env.step(actions)
        for env, episode in self._episodes.items():
            done, is_reset = terminated[env] or truncated[env], episode.is_over and self._mode == "NextStep"
            info = last = info_of(infos, env) if done or is_reset else {}
            if done and self._mode == "SameStep":
                last, is_reset = info.get("final_info") or {}, True
            episode.stepped(rewards[env], terminated[env], truncated[env], last)
            if is_reset:
                self._episodes[env] = Episode(self._recorder, self._keys, env, None)
                self._episodes[env].was_reset(info)
        return result


def _task(env: Env | VectorEnv, given: str | None) -> str | None:
    return given or (env.spec.id if env.spec else None)


def _layers(env: Env) -> Iterator[Env]:
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from _layers(env.env)


def _surroundings(env: Env) -> tuple[list[Env], int | None]:
    """The wrappers around an environment that is being reset, and its place in a vector environment.

    Gymnasium tells it neither, so they are read off the calls that led here.
    """
    outer, frame = [env], inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "_async_worker":
            return outer, frame.f_locals.get("index")
        caller = frame.f_locals.get("self") if frame.f_code.co_name in ("reset", "step") else None
        if isinstance(caller, gymnasium.Wrapper) and caller.env is outer[-1]:
            outer.append(caller)
        elif isinstance(caller, SyncVectorEnv):
            return outer, next((i for i, each in enumerate(caller.envs) if env in _layers(each)), None)
    return outer, None


def _autoreset_mode(env: VectorEnv) -> str:
    if not hasattr(gymnasium.vector, "AutoresetMode"):  # 1.0 has one mode
        return "NextStep"
    # The attribute first: vectors of one kind of environment may share their metadata.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    if mode is None:
        raise ValueError("the vector environment does not say when it resets: set metadata['autoreset_mode']")
    return str(gymnasium.vector.AutoresetMode(mode).value)


def info_of(infos: Info | list[Info], env: int) -> Info:
    """One environment's part. Under `_key`, Gymnasium says which environments have a `key`."""
    if isinstance(infos, list):
        return infos[env]
    info = {}
    for key, value in infos.items():
        is_mask = key.startswith("_") and key[1:] in infos
        if not is_mask and (f"_{key}" not in infos or infos[f"_{key}"][env]):
            if isinstance(value, dict):
                info[key] = info_of(value, env)
            else:
                info[key] = (
                    value[env] if isinstance(value, list) or bool(getattr(value, "ndim", 0)) else value
                )
    return info
