import numpy as np
import pytest

from dr_audit.recorder.genesis import expert
from dr_audit.recorder.genesis.failures import Failure, Track, find_failure, measure
from dr_audit.recorder.genesis.randomization import draw, knobs
from dr_audit.recorder.genesis.rollout import roll_out
from dr_audit.recorder.genesis.settings import Settings
from support.collector import FakeScene

BOWL = np.array([0.4, 0, 0])


def path(*knots):
    """Positions for 60 steps, through (step, x, height)."""
    steps, x, z = np.transpose(knots)
    return np.stack([np.interp(range(60), steps, x), np.zeros(60), np.interp(range(60), steps, z)], axis=1)


CARRIED = (10, 0, 0.02), (20, 0, 0.22), (30, 0.4, 0.22), (40, 0.4, 0.02)


def track(fruit, diverged=False):
    return Track(fruit, path(*CARRIED)[: len(fruit)], BOWL, 0.1, range(10, 30), diverged)


@pytest.mark.parametrize(
    ("fruit", "failure"),
    [
        (path(*CARRIED), None),
        (path((10, 0, 0.02), (20, 0, 0.2), (30, 0.4, 0.2), (40, 0.4, 0.02)), None),
        (path(*CARRIED[:3], (32, 0.4, 0.02)), None),
        (path((0, 0, 0.02)), Failure("missed_grasp", 12)),
        (path(*CARRIED[:2], (24, 0.16, 0.22), (26, 0.2, 0.02)), Failure("dropped", 25)),
        (path(*CARRIED[:2], (27, 0.28, 0.22), (29, 0.4, 0.02)), Failure("dropped", 28)),
        (path(*CARRIED[:3], (40, 0.6, 0.02)), Failure("missed_bowl", 30)),
        (path(*CARRIED, (45, 0.4, 0.02), (46, 0.6, 0.02)), Failure("missed_bowl", 46)),
        (path(*CARRIED[:2], (21, 9, 9)), Failure("unstable", 21)),
    ],
    ids=[
        "placed",
        "creeps but is held",
        "slips into the bowl on the way down",
        "never leaves the table",
        "falls in transit",
        "falls in transit and lands in the bowl",
        "lands beside the bowl",
        "bounces out",
        "is flung away",
    ],
)
def test_reason_and_first_step(fruit, failure):
    assert find_failure(track(fruit)) == failure


def test_nan_is_unstable_and_no_metric():
    fruit = path(*CARRIED)
    fruit[33:] = np.nan
    assert find_failure(track(fruit)) == Failure("unstable", 33)
    assert measure(track(fruit)) == {}


def rolled_out(fps, friction=1.0, scene_type=FakeScene):
    settings = Settings(fps=fps)
    domain = draw(knobs(settings), appearance_seed=0, runtime_seed=0) | {"friction_ratio": friction}
    scene, frames = scene_type(settings, domain), []
    scene.reset(domain)
    return roll_out(scene, "011_banana", fps, lambda *frame: frames.append(frame)), frames


@pytest.mark.parametrize("fps", [1, 5, 7, 30, 240])
def test_an_action_is_the_target_for_the_next_frame_at_any_rate(fps):
    result, frames = rolled_out(fps)
    _, states, actions = zip(*frames, strict=True)
    assert (result.reason, len(frames)) == (None, 6 * fps)
    assert np.array_equal(states[0], expert.HOME)
    assert np.allclose(states[1:], actions[:-1])


def test_a_failure_names_the_first_frame_that_shows_it():
    result, frames = rolled_out(10, friction=0.1)
    assert (result.reason, result.phase) == ("missed_grasp", "lift")
    heights = [joints[2] - 0.02 for _, joints, _ in frames]
    assert heights[result.frame - 1] < 0.03 < heights[result.frame]
    assert list(dict.fromkeys(phase for phase, *_ in frames)) == list(expert.PHASE_SECONDS)


def test_a_solver_that_gives_up_ends_the_attempt():
    class Diverging(FakeScene):
        def step(self, targets):
            return super().step(targets) and targets[7] > 0.03

    result, frames = rolled_out(10, scene_type=Diverging)
    assert (result.reason, result.phase, result.frame) == ("unstable", "grasp", len(frames) - 1)
