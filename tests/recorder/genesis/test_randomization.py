import numpy as np
import pytest
from scipy import stats

from dr_audit.recorder.genesis.meshes import FRUITS
from dr_audit.recorder.genesis.randomization import draw, knobs
from dr_audit.recorder.genesis.settings import Settings
from dr_audit.schemas import Schedule, Uniform

EVERYTHING = Settings(
    pick=FRUITS,
    dr_appearance=True,
    dr_object_color=True,
    dr_table_jitter=0.5,
    dr_fov_jitter=2,
    dr_runtime=True,
    dr_cam_pos=0.01,
    dr_cam_lookat=0.02,
)


def drawn(settings, appearance_seed=1, runtime_seed=1):
    return draw(knobs(settings), appearance_seed=appearance_seed, runtime_seed=runtime_seed)


def changed(a, b):
    return {name for name in a if a[name] != b[name]}


def test_only_successes_advance_the_appearance():
    settings = Settings(seed=1100, dr_appearance=True, dr_rebuild_every=2)
    assert [settings.runtime_seed(attempt) for attempt in range(3)] == [1100, 1101, 1102]
    assert [settings.appearance_index(successes) for successes in range(5)] == [0, 0, 1, 1, 2]
    assert settings.schedule() == Schedule(seed=1100, appearance_seed=1100, rebuild_every=2)


def test_an_appearance_seed_of_zero_is_a_seed():
    assert Settings(seed=1100, dr_seed=0, dr_appearance=True).appearance_seed(3) == 3


def test_without_switches_only_object_poses_vary():
    differing = changed(drawn(Settings(), 1, 1), drawn(Settings(), 2, 2))
    assert {name.split(".")[0] for name in differing} == {"object_poses"}


def test_each_seed_decides_its_own_parameters():
    built = {knob.name for knob in knobs(EVERYTHING) if knob.when == "build"}
    base = drawn(EVERYTHING)
    assert changed(base, drawn(EVERYTHING, appearance_seed=2)) == built
    assert changed(base, drawn(EVERYTHING, runtime_seed=2)) | {"pick_object"} == base.keys() - built


def test_turning_a_knob_off_changes_no_other_draw():
    fewer = EVERYTHING.model_copy(update={"dr_fov_jitter": 0})
    assert changed(drawn(EVERYTHING), drawn(fewer)) == {"camera_fov.world", "camera_fov.wrist"}


def test_draws_follow_their_declarations_independently():
    declared = knobs(EVERYTHING)
    domains = [draw(declared, appearance_seed=seed, runtime_seed=seed) for seed in range(400)]
    columns = []
    for knob in declared:
        if isinstance(knob.distribution, Uniform):
            low, high = knob.distribution.bounds()
            columns.append([domain[knob.name] for domain in domains])
            assert knob.limits[0] <= low <= min(columns[-1]) <= max(columns[-1]) <= high <= knob.limits[1]
            assert stats.kstest(columns[-1], "uniform", (low, high - low)).pvalue > 1e-4, knob.name
    assert np.abs(np.corrcoef(columns) - np.eye(len(columns))).max() < 0.25
    for fruit in FRUITS:
        assert np.mean([domain["pick_object"] == fruit for domain in domains]) == pytest.approx(
            1 / 3, abs=0.08
        )
