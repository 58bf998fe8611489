import re

import pytest

from dr_audit.recorder import Contract, Recorder, Segment, Vector, settle_runs
from support import FIXTURES, REPOSITORY, run_json


def example(page, language="python"):
    return re.search(f"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_documented_contract_is_stored_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("reference/contracts.md"), names := {})
    assert settle_runs("runs/walk")[0].run.contract == names["contract"]


def test_the_documented_file_and_depth_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    exec(example("reference/depth.md"), {})
    (tmp_path / "contract.json").write_text(example("reference/contracts.md", "json"))
    differences = run_json("diff", FIXTURES / "depth_ramp", tmp_path / "contract.json")["differences"]
    assert [each["subject"] for each in differences] == ["observation.images.left", "observation.depth_l"]


@pytest.mark.parametrize(
    ("layout", "order", "places"),
    [
        ("by_segment", "oldest_first", [[[2, 3], [0, 1]], [[4]]]),
        ("by_segment", "newest_first", [[[0, 1], [2, 3]], [[4]]]),
        ("by_frame", "oldest_first", [[[2, 3], [0, 1]], [[4]]]),
        ("by_frame", "newest_first", [[[0, 1], [3, 4]], [[2]]]),
    ],
)
def test_where_each_frame_lies(layout, order, places):
    segments = [Segment(name="a", width=2, history=2), Segment(name="b", width=1)]
    vector = Vector(segments=segments, history_layout=layout, history_order=order)
    assert [found.tolist() for _, found in vector.positions()] == places


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"elements": ["x", "y"]}, "2 in elements"),
        ({"elements": ["x", "x", "y"]}, "named x"),
        ({"scale": [1, 0, 1]}, "scale of 0"),
        ({"clip": (1, -1)}, "low end"),
        ({"quaternion_order": "wxyz"}, "quaternions"),
        ({"history": 10**6}, "limit"),
        ({"privileged": True, "command": True}, "both"),
        ({"units": "m"}, "units"),
    ],
)
def test_a_bad_contract_fails_before_anything_is_written(tmp_path, fields, words):
    with pytest.raises(ValueError, match=words):
        Recorder(tmp_path, contract={"features": {"a": {"segments": [{"name": "s", "width": 3} | fields]}}})
    assert not list(tmp_path.iterdir())


@pytest.mark.sim
def test_a_contract_that_does_not_fit_is_reported_and_stored(tmp_path):
    from dr_audit.recorder import RecordedDataset
    from support.recording import new_lerobot_dataset

    contract = Contract(features={"observation.state": Vector(segments=[Segment(name="s", width=45)])})
    with RecordedDataset(new_lerobot_dataset(tmp_path / "d"), contract=contract) as dataset:
        assert "add up to 45" in dataset.problems[0]
    assert settle_runs(tmp_path / "d")[0].run.contract == contract
