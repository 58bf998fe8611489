import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import Autoreset, TimeLimit

from dr_audit.recorder import Choice, Param, Recorder, Uniform
from dr_audit.recorder.gym import RecordAttempts, RecordVectorAttempts
from support.audits import alarms
from support.recording import grey, stored


class Corridor(gymnasium.Env):
    """Walk to a drawn length."""

    observation_space = action_space = gymnasium.spaces.Discrete(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.length = 0, int(self.np_random.integers(2, 6))
        return 0, {"length": self.length, "built": self.length + 0.5}

    def step(self, action):
        self.place += 1 // action
        done = self.place >= self.length
        return self.place, 1.0, done, False, {"is_success": done, "place": self.place}


def play(root, seeds, action=1, **options):
    parameters = [Param("length", "geometry", Uniform(low=2, high=5)), Param("wind", "disturbance")]
    with Recorder(root, parameters) as recorder:
        env = RecordAttempts(TimeLimit(Corridor(), 3), recorder, **options)
        for seed in seeds:
            env.reset(seed=seed, options={"wind": 2})
            while not any(env.step(action)[2:4]):
                pass
    return stored(root), recorder.problems


def test_seeds_outcomes_and_chosen_values(tmp_path):
    options = {"draws": ["length", "wind"], "read_back": {"length": "built"}, "metrics": ["place"]}
    run, problems = play(tmp_path, [None] * 40, **options)
    lengths = {draw.attempt_index: draw for draw in run.draws if draw.parameter == "length"}
    assert problems == []
    assert len({attempt.seed for attempt in run.attempts}) == 40
    assert {attempt.failure_reason for attempt in run.attempts} == {None, "truncated"}
    assert [draw.value for draw in run.draws if draw.parameter == "wind"] == [2] * 40
    for attempt in run.attempts:
        length = Corridor().reset(seed=attempt.seed)[1]["length"]
        draw, steps = lengths[attempt.attempt_index], min(length, 3)
        assert (draw.value, draw.read_back) == (length, length + 0.5)
        assert (attempt.outcome == "success", attempt.frame_count) == (length <= 3, steps)
        assert attempt.metrics == {"return": steps, "place": steps}


def test_success_may_be_a_function_and_is_never_guessed(tmp_path):
    run, _ = play(tmp_path, [0], success=lambda info, terminated, truncated: info["place"] > 0)
    assert run.attempts[0].outcome == "success"
    run, problems = play(tmp_path, [0], success="won")
    assert run.attempts[0].outcome == "crashed"
    assert "info has no 'won'" in problems[0]


def test_an_exception_in_the_environment_is_a_crash(tmp_path):
    with Recorder(tmp_path) as recorder:
        env = RecordAttempts(Corridor(), recorder)
        env.reset()
        with pytest.raises(ZeroDivisionError):
            env.step(0)
    assert stored(tmp_path).attempts[0].failure_reason.startswith("ZeroDivisionError")


LENGTH = [Param("length", "geometry", Choice(options=[2, 3, 4, 5]))]
KEYS = {"draws": ["length"], "success": lambda info, terminated, truncated: info["is_success"]}


def episodes(root):
    """Each attempt's environment, drawn length, outcome, reason and steps."""
    run = stored(root)
    lengths = {draw.attempt_index: draw.value for draw in run.draws}
    return [
        (a.env_index, lengths[a.attempt_index], a.outcome, a.failure_reason, a.frame_count)
        for a in run.attempts
    ]


def expected(seed, count, env_index=None):
    """What a corridor without our wrapper gives, under a limit of 3 steps."""
    env = Corridor()
    lengths = [env.reset(seed=None if n else seed)[1]["length"] for n in range(count)]
    return [
        (env_index, length, *(("success", None, length) if length <= 3 else ("failure", "truncated", 3)))
        for length in lengths
    ]


NESTINGS = {
    "limit inside": lambda record: record(TimeLimit(Corridor(), 3)),
    "limit outside": lambda record: gymnasium.Wrapper(TimeLimit(gymnasium.Wrapper(record(Corridor())), 3)),
    "autoreset inside": lambda record: record(gymnasium.Wrapper(Autoreset(TimeLimit(Corridor(), 3)))),
    "autoreset outside": lambda record: Autoreset(record(TimeLimit(Corridor(), 3))),
    "both outside": lambda record: Autoreset(TimeLimit(record(Corridor()), 3)),
}


@pytest.mark.parametrize("nesting", NESTINGS)
def test_the_episodes_are_those_of_the_bare_environment(tmp_path, nesting):
    with Recorder(tmp_path, LENGTH) as recorder:
        env = NESTINGS[nesting](lambda env: RecordAttempts(env, recorder, **KEYS))
        for n in range(9):
            if not n or "limit" in nesting:
                env.reset(seed=None if n else 1)
            while not any(env.step(1)[2:4]):
                pass
    assert episodes(tmp_path) == expected(1, 9)
    assert [attempt.seed for attempt in stored(tmp_path).attempts] == [1] + [None] * 8
    assert (recorder.problems, alarms(tmp_path)) == ([], [])


class OwnGenerator(Corridor):
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.generator = self.generator if seed is None else np.random.default_rng(seed)
        return 0, {"length": self.generator.random()}


def seeded_earlier():
    (env := Corridor()).reset(seed=4)
    return env


@pytest.mark.parametrize("make", [OwnGenerator, seeded_earlier])
def test_an_environment_that_was_seeded_otherwise_keeps_its_scenes(tmp_path, make):
    with Recorder(tmp_path) as recorder:
        bare, wrapped = make(), RecordAttempts(make(), recorder)
        assert [wrapped.reset() for _ in range(9)] == [bare.reset() for _ in range(9)]
    assert {attempt.seed for attempt in stored(tmp_path).attempts} == {None}


def test_an_environment_that_resets_itself_unseen_is_reported(tmp_path):
    class Restarting(gymnasium.Wrapper):
        def step(self, action):
            if (result := self.env.step(action))[2]:
                self.env.reset()
            return result

    with Recorder(tmp_path) as recorder:
        (env := RecordAttempts(Restarting(Corridor()), recorder)).reset(seed=0)
        for _ in range(12):
            env.step(1)
    assert "began without a reset" in recorder.problems[0]


def limited():
    return TimeLimit(Corridor(), 3)


VECTORS = {
    "sync": lambda recorder, mode: RecordVectorAttempts(
        SyncVectorEnv([limited] * 2, autoreset_mode=mode), recorder, **KEYS
    ),
    "async": lambda recorder, mode: RecordVectorAttempts(
        AsyncVectorEnv([limited] * 2, autoreset_mode=mode), recorder, **KEYS
    ),
    "each wrapped": lambda recorder, mode: SyncVectorEnv(
        [lambda: TimeLimit(RecordAttempts(Corridor(), recorder, **KEYS), 3)] * 2, autoreset_mode=mode
    ),
}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("vector", VECTORS)
def test_a_vector_environment_gives_one_attempt_for_each_episode(tmp_path, vector, mode):
    with Recorder(tmp_path, LENGTH) as recorder:
        (envs := VECTORS[vector](recorder, mode)).reset(seed=5)
        counts, done = np.zeros(2, int), np.zeros(2, bool)
        while counts.min() < 5 or not done.all():
            counts += (done := np.logical_or(*envs.step(np.ones(2, int))[2:4]))
            if mode == AutoresetMode.DISABLED and done.any():
                envs.reset(options={"reset_mask": done.copy()})
        envs.close()
    recorded = sorted(episodes(tmp_path), key=lambda episode: episode[0])
    assert recorded == expected(5, counts[0], 0) + expected(6, counts[1], 1)
    assert [attempt.seed for attempt in stored(tmp_path).attempts[:3]] == [5, 6, None]
    assert (recorder.problems, alarms(tmp_path)) == ([], ["selection-effect"])


def test_frames_added_after_each_step_go_to_their_own_attempts(tmp_path):
    with Recorder(tmp_path, LENGTH) as recorder:
        (envs := VECTORS["sync"](recorder, AutoresetMode.SAME_STEP)).reset(seed=5)
        for _ in range(12):
            envs.step(np.ones(2, int))
            for env in range(2):
                recorder.attempt_of(env)
                recorder.add_frame({"top": grey(env)})
    for env in range(2):
        assert [each for each in episodes(tmp_path) if each[0] == env][:4] == expected(5 + env, 4, env)
    assert all(attempt.clips for attempt in stored(tmp_path).attempts if attempt.outcome == "failure")


def test_a_vector_with_one_generator_has_a_seed_for_the_batch(tmp_path):
    with Recorder(tmp_path) as recorder:
        envs = gymnasium.make_vec("CartPole-v1", 3, vectorization_mode="vector_entry_point")
        (envs := RecordVectorAttempts(envs, recorder, success=lambda *end: end[2])).reset(seed=3)
        for _ in range(12):
            envs.step(np.ones(3, int))
    first = stored(tmp_path).attempts[:3]
    assert {(a.seed, a.seed_scope, a.failure_reason) for a in first} == {(3, "batch", "terminated")}
    assert [a.metrics["return"] for a in first] == [a.frame_count for a in first]


@pytest.mark.parametrize("vector", ["sync", "each wrapped"])
def test_an_exception_in_a_vector_is_a_crash(tmp_path, vector):
    with Recorder(tmp_path, LENGTH) as recorder:
        (envs := VECTORS[vector](recorder, AutoresetMode.NEXT_STEP)).reset(seed=5)
        with pytest.raises(ZeroDivisionError):
            envs.step(np.array([1, 0], object))
    assert stored(tmp_path).attempts[1].failure_reason.startswith("ZeroDivisionError")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_wrapper_in_a_worker_process_is_refused(tmp_path):
    with Recorder(tmp_path) as recorder:
        envs = AsyncVectorEnv([lambda: RecordAttempts(Corridor(), recorder)], context="fork")
        with pytest.raises(RuntimeError, match="wrap the AsyncVectorEnv in RecordVectorAttempts"):
            envs.reset()
        envs.close(terminate=True)


def test_environments_that_take_turns_need_an_index_each(tmp_path):
    def take_turns(root, indices):
        with Recorder(root, LENGTH) as recorder:
            envs = [RecordAttempts(limited(), recorder, env_index=index, **KEYS) for index in indices]
            for seed, env in enumerate(envs):
                env.reset(seed=seed)
            while envs := [env for env in envs if not any(env.step(1)[2:4])]:
                pass

    take_turns(tmp_path / "told", [0, 1])
    assert episodes(tmp_path / "told") == expected(0, 1, 0) + expected(1, 1, 1)
    with pytest.raises(RuntimeError, match="env_index="):
        take_turns(tmp_path / "untold", [None, None])
