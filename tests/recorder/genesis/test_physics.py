"""The real Genesis scene, built once."""

import colorsys

import numpy as np
import pytest

from dr_audit.recorder.genesis import Friction, Mass
from dr_audit.recorder.genesis.meshes import BANANA, FRUITS, shape
from dr_audit.recorder.genesis.randomization import draw, knobs
from dr_audit.recorder.genesis.rollout import roll_out
from dr_audit.recorder.genesis.scene import Scene
from dr_audit.recorder.genesis.settings import Settings

pytestmark = pytest.mark.sim

SETTINGS = Settings(
    cpu=True,
    fps=10,
    img_width=160,
    img_height=96,
    depth=True,
    dr_appearance=True,
    dr_object_color=True,
    dr_fov_jitter=5,
    dr_runtime=True,
    dr_friction=(0.2, 2),
    dr_mass=(0.5, 3),
    dr_cam_pos=0.05,
    dr_cam_lookat=0.05,
)
NOMINAL_PHYSICS = {"friction_ratio": 1.0} | {f"mass_ratios.{name}": 1.0 for name in FRUITS}


def domain(seed=0, **changes):
    return draw(knobs(SETTINGS), appearance_seed=3, runtime_seed=seed) | changes


@pytest.fixture(scope="module")
def scene():
    scene = Scene(SETTINGS, domain())
    yield scene
    scene.close()


def attempt(scene, pick=BANANA, seed=0, **changes):
    scene.reset(domain(seed, **NOMINAL_PHYSICS | changes))
    states = []
    return roll_out(scene, pick, SETTINGS.fps, lambda phase, joints, targets: states.append(joints)), states


def test_read_back_equals_the_draw_after_20_resets(scene):
    for seed in range(20):
        drawn = domain(seed)
        scene.reset(drawn)
        read = scene.read_back(FRUITS[seed % 3])
        for name in drawn.keys() - {"pick_object"}:
            # A fruit settles by a hair.
            assert read[name] == pytest.approx(drawn[name], abs=5e-4 if "poses" in name else 1e-5), name
    kilograms = Mass(scene.objects[BANANA]).kilograms()
    assert kilograms == pytest.approx(shape(BANANA).mass * drawn[f"mass_ratios.{BANANA}"])


def test_friction_masked_by_the_other_surface_reads_back_unchanged(scene):
    scene.reset(domain(friction_ratio=1.0))
    banana, finger = scene.objects[BANANA], scene.robot.get_link("left_finger")
    friction = Friction(banana, finger)
    banana.set_friction_ratio([0.3] * banana.n_links)
    assert (friction.ratio(), scene.read_back(BANANA)["friction_ratio"]) == (1, 1)
    friction.scale(0.3)
    assert friction.ratio() == pytest.approx(0.3)


@pytest.mark.parametrize("pick", FRUITS)
def test_low_friction_really_drops_the_fruit(scene, pick):
    held, slipped = (attempt(scene, pick, friction_ratio=ratio)[0] for ratio in (1.0, 0.2))
    assert held.reason is None
    assert held.metrics["lift_height"] > 0.1
    assert (slipped.reason, slipped.phase) == ("missed_grasp", "lift")
    assert scene.position(pick)[2] == pytest.approx(shape(pick).rest_height, abs=0.005)


def test_mass_really_weighs(scene):
    assert attempt(scene, **{f"mass_ratios.{BANANA}": 5.0})[0].reason == "missed_grasp"


@pytest.mark.parametrize("pick", FRUITS)
def test_the_expert_copes_with_the_worst_of_the_default_ranges(scene, pick):
    for seed in range(3):
        assert (
            attempt(scene, pick, seed, friction_ratio=0.7, **{f"mass_ratios.{pick}": 1.2})[0].reason is None
        )


def test_an_attempt_does_not_depend_on_what_ran_before(scene):
    def first_pictures():
        scene.reset(domain(1))
        return scene.images()

    pictures, (result, states) = first_pictures(), attempt(scene, seed=1, friction_ratio=0.45)
    attempt(scene, FRUITS[1], seed=2, friction_ratio=2.0, **{f"mass_ratios.{name}": 3.1 for name in FRUITS})
    scene.images()
    for name, picture in first_pictures().items():
        assert np.array_equal(picture, pictures[name]), name
    again, states_again = attempt(scene, seed=1, friction_ratio=0.45)
    assert again == result
    assert np.array_equal(states_again, states)


def test_the_wrist_camera_sees_the_grasped_banana_in_its_drawn_colour(scene):
    seen = {}
    scene.reset(domain(**NOMINAL_PHYSICS))

    def look(phase, joints, targets):
        if phase == "transit" and not seen:
            seen.update(scene.images())

    roll_out(scene, BANANA, SETTINGS.fps, look)
    hue, saturation, _ = colorsys.rgb_to_hsv(*seen["wrist"][48, 80] / 255)
    assert hue == pytest.approx(domain()[f"object_colors.{BANANA}.h"], abs=0.02)
    assert saturation > 0.5
    assert 60 < seen["wrist_depth"][48, 80, 0] < 130
