import pytest

from dr_audit.recorder.genesis.replayer import GenesisReplayer
from dr_audit.recorder.genesis.scene import SceneCache
from dr_audit.recorder.genesis.settings import Settings
from dr_audit.schemas import Constant
from dr_audit.schemas.replay import ReplayError
from support import SAMPLES
from support.collector import FakeScene
from support.recording import stored


def replay(replayer, output, overrides, without=None):
    lab = stored(SAMPLES / "l11_banana_dr")
    draws = [draw for draw in lab.draws if draw.attempt_index == 2 and draw.parameter != without]
    run = lab.run.model_copy(update={"settings": lab.run.settings | {"img_width": 64, "img_height": 64}})
    replayer.replay(run, list(lab.parameters.values()), lab.attempts[2], draws, overrides, output)
    return {draw.parameter: draw.value for draw in draws}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"gravity": 1.0}, "no parameter gravity"),
        ({"mass_ratios.011_banana": 0.0}, "must be a number from 0.01 to 100"),
        ({"friction_ratio": float("nan")}, "must be a number"),
        ({"friction_ratio": "high"}, "must be a number"),
        ({"pick_object": "024_bowl"}, "must be one of 011_banana"),
    ],
)
def test_a_bad_override_is_refused(overrides, message, tmp_path):
    with pytest.raises(ReplayError, match=message):
        replay(GenesisReplayer(), tmp_path, overrides)


def test_a_missing_draw_is_not_made_up(tmp_path):
    with pytest.raises(ReplayError, match="no draw of friction_ratio"):
        replay(GenesisReplayer(), tmp_path, {}, without="friction_ratio")


@pytest.mark.sim
def test_a_run_is_replayed_with_the_inertia_that_it_had(tmp_path):
    replay(GenesisReplayer(SceneCache(FakeScene)), tmp_path, {})
    assert stored(tmp_path).run.settings["scale_inertia"] is False
    assert Settings.of_run(Settings().model_dump(), {}).scale_inertia


@pytest.mark.sim
def test_the_scene_is_rebuilt_only_for_a_build_time_change(tmp_path):
    builds = []
    replayer = GenesisReplayer(SceneCache(lambda *arguments: builds.append(1) or FakeScene(*arguments)))
    for name, value, total in [
        ("friction_ratio", 0.1, 1),
        ("mass_ratios.018_plum", 9, 1),
        ("table_color.r", 0, 2),
    ]:
        drawn = replay(replayer, tmp_path / name, {name: value})
        records = stored(tmp_path / name)
        assert {draw.parameter: draw.value for draw in records.draws} == drawn | {name: value}
        assert (records.parameters[name].distribution, len(builds)) == (Constant(value=value), total)
