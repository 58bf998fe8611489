"""The adapter on small real scenes of several environments."""

import numpy as np
import pytest

from dr_audit.recorder import Param, Recorder
from dr_audit.recorder.genesis import Mass, camera_pose
from dr_audit.recorder.genesis.adapter import to_numpy
from support.docs import examples
from support.recording import stored

pytestmark = pytest.mark.sim


def two_environments(batch_links_info):
    import genesis as gs

    if not gs._initialized:
        gs.init(backend=gs.cpu, seed=0, logging_level="error", use_deterministic_algorithms=True)
    scene = gs.Scene(
        sim_options=gs.options.SimOptions(gravity=(0, 0, 0)),
        rigid_options=gs.options.RigidOptions(batch_links_info=batch_links_info, enable_collision=False),
        show_viewer=False,
    )
    scene.box, scene.other = (scene.add_entity(gs.morphs.Box(size=(0.1, 0.2, 0.3))) for _ in range(2))
    scene.camera = scene.add_camera(res=(32, 32), env_idx=1)
    scene.build(n_envs=2, env_spacing=(3, 3))
    yield scene
    scene.destroy()


@pytest.fixture(scope="module")
def batched():
    yield from two_environments(True)


@pytest.fixture(scope="module")
def unbatched():
    yield from two_environments(False)


def pushed(scene, entity, after_reset=lambda: None):
    """Speed along x and spin about z, in each environment, after one step of force and torque."""
    scene.reset()
    after_reset()
    entity.control_dofs_force(np.array([1.0, 0, 0, 0, 0, 0.01]))
    scene.step(update_visualizer=False)
    return to_numpy(entity.get_dofs_velocity())[:, [0, 5]]


def test_a_heavier_body_is_as_much_harder_to_turn_as_to_move(batched):
    mass, nominal = Mass(batched.box), pushed(batched, batched.box)
    for after_reset in (lambda: mass.scale([4, 0.5]), lambda: None):
        slowed = nominal / pushed(batched, batched.box, after_reset)
        assert slowed == pytest.approx(np.array([[4, 4], [0.5, 0.5]]), rel=1e-4)
    assert mass.ratio() == pytest.approx([4, 0.5])
    assert pushed(batched, batched.other) == pytest.approx(nominal)
    mass.scale(1)
    assert pushed(batched, batched.box) == pytest.approx(nominal)


def test_the_inertia_can_be_left_as_it_is(batched):
    mass, nominal = Mass(batched.box, scale_inertia=False), pushed(batched, batched.box)

    def scale_and_place():
        mass.scale([4, 0.5])
        batched.box.set_qpos(batched.box.get_qpos())

    slowed = nominal / pushed(batched, batched.box, scale_and_place)
    assert slowed == pytest.approx(np.array([[4, 1], [0.5, 1]]), rel=1e-4)
    mass.scale(1)


def test_no_rounding_is_left_of_earlier_ratios_and_other_entities_keep_theirs(batched):
    mass, other = Mass(batched.box), Mass(batched.other)
    other.scale(3)
    first = pushed(batched, batched.box, lambda: mass.scale([1.7, 0.3]))
    for ratios in np.random.default_rng(0).uniform(0.1, 9, (50, 2)):
        mass.scale(ratios)
    assert np.array_equal(pushed(batched, batched.box, lambda: mass.scale([1.7, 0.3])), first)
    assert other.ratio() == pytest.approx([3, 3])
    mass.scale(1)
    other.scale(1)


@pytest.mark.parametrize("ratio", [0, -1, np.nan, [1, np.inf]])
def test_a_mass_that_no_body_has_is_refused(batched, ratio):
    with pytest.raises(ValueError, match="finite and above 0"):
        Mass(batched.box).scale(ratio)


def test_environments_that_share_an_inertia_take_one_ratio(unbatched):
    mass, nominal = Mass(unbatched.box), pushed(unbatched, unbatched.box)
    mass.scale([2, 2])
    with pytest.raises(ValueError, match="batch_links_info=True"):
        mass.scale([2, 3])
    assert nominal / pushed(unbatched, unbatched.box) == pytest.approx(2, rel=1e-4)
    assert mass.ratio() == pytest.approx(2)


def test_a_camera_reads_back_the_pose_it_was_given(batched):
    assert batched.envs_offset[1].any()
    batched.camera.set_pose(pos=(1, 2, 3), lookat=(0, 0.5, 0))
    pose = camera_pose(batched.camera)
    assert (pose["pos"].tolist(), pose["lookat"].tolist()) == ([1, 2, 3], [0, 0.5, 0])


def test_the_documented_adapter(tmp_path):
    import genesis as gs

    if not gs._initialized:
        gs.init(backend=gs.cpu, seed=0, logging_level="error", use_deterministic_algorithms=True)
    scene = gs.Scene(show_viewer=False)
    names = {
        name: scene.add_entity(gs.morphs.Box(size=(0.1, 0.1, 0.1))) for name in ("cube", "robot", "table")
    }
    names |= {"scene": scene, "camera": scene.add_camera(res=(32, 32))}
    scene.build()
    draws = {"mass_ratio": 1.5, "friction_ratio": 0.5}
    with Recorder(tmp_path, [Param(name, "physics") for name in draws]) as recorder:
        attempt = recorder.attempt(0, draws)
        exec(examples("test_the_documented_adapter")[0], names | {"draws": draws, "attempt": attempt})
        attempt.succeed()
    scene.destroy()
    read_back = {draw.parameter: draw.read_back for draw in stored(tmp_path).draws}
    assert {name: read_back[name] for name in draws} == pytest.approx(draws)
