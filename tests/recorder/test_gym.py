import gymnasium
import pytest

from dr_audit.recorder import Param, Recorder, Uniform
from dr_audit.recorder.gym import RecordAttempts
from support.recording import stored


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
        env = RecordAttempts(gymnasium.wrappers.TimeLimit(Corridor(), 3), recorder, **options)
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


def test_one_seed_decides_the_rest_and_neighbouring_seeds_do_not_overlap(tmp_path):
    a, b, c = (
        [attempt.seed for attempt in play(tmp_path / name, [seed, None, None])[0].attempts]
        for name, seed in {"a": 1, "b": 1, "c": 2}.items()
    )
    assert a == b and a[0] == 1
    assert not set(a) & set(c)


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
