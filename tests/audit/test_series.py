import numpy as np
import pytest

from dr_audit.audit.analyses.series import footage_series, gripper
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.catalog.footage import attempt_footage
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import Footage, episode_footage
from dr_audit.recorder import Contract, Recorder, Segment, Vector
from support.quadruped import STATE, contract, vector, walks, write_walks


def of_episode(root):
    catalog = open_catalog(root)
    return footage_series(catalog, episode_footage(catalog.dataset, 0))


def test_names_come_from_the_feature_without_a_contract(l11):
    series = of_episode(l11)
    assert [each.feature for each in series] == [STATE] * 9 + ["action"] * 9
    assert (gripper(series).feature, gripper(series).label) == (STATE, "panda_finger_joint1")


def test_a_contract_gives_the_present_frame_in_its_unit(tmp_path):
    declared = contract(vector().with_history(4, layout="by_frame"))
    series = [
        s
        for s in of_episode(write_walks(tmp_path, None, declared, history=4, layout="by_frame"))
        if s.segment
    ]
    speed = next(each for each in series if each.label == "joint_velocities.FL_thigh")
    assert (len(series), speed.unit, speed.position, gripper(series)) == (45, "rad/s", 135 + 22, None)
    np.testing.assert_allclose(speed.values, next(walks())["joint_velocities"][:, 1] / 0.05, rtol=1e-5)


def test_a_contract_that_does_not_fit_names_nothing(tmp_path):
    assert {each.segment for each in of_episode(write_walks(tmp_path, history=2))} == {None}


def test_a_failed_attempt_has_its_trace_under_its_own_runs_contract(l11):
    hand = Vector(
        segments=[Segment(name="arm", width=1), Segment(name="hand", width=1, unit="m", gripper=True)]
    )
    with Recorder(l11, contract=Contract(features={STATE: hand})) as recorder:
        attempt = recorder.attempt(1)
        for step in range(3):
            recorder.add_frame({STATE: [0.0, step]})
        attempt.fail("dropped")
    catalog = open_catalog(l11)
    found = gripper(
        footage_series(catalog, attempt_footage(catalog, catalog.value("SELECT max(attempt) FROM attempts")))
    )
    assert (found.label, found.unit, found.values.tolist()) == ("hand", "m", [0, 1, 2])


@pytest.mark.parametrize(
    ("trace", "words"), [("../x.parquet", "outside"), ("x", "missing"), ("meta/info.json", "cannot be read")]
)
def test_a_bad_trace(l11, trace, words):
    with pytest.raises(UnreadableError, match=words):
        footage_series(open_catalog(l11), Footage(3, trace=trace))
