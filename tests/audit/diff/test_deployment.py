import json

import pytest

from support import FIXTURES, INFO, copy_dataset, edit_json, run, run_json
from support.depth import DEPTH
from support.quadruped import STATE, contract, vector, write_walks

RAMP = FIXTURES / "depth_ramp"


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return write_walks(tmp_path_factory.mktemp("walk"), None, contract(vector().with_history(4)), history=4)


@pytest.fixture
def policy(tmp_path):
    """What LeRobot 0.6.0 saves for an ACT policy on depth_ramp, without its weights."""
    return copy_dataset(FIXTURES / "act_policy", tmp_path / "policy")


def written(dataset, folder):
    (folder / "contract.json").write_text(run("contract", dataset).stdout)
    return folder / "contract.json"


def outcome(a, b):
    document = run_json("diff", a, b)
    return document["exit_status"], [difference["subject"] for difference in document["differences"]]


def test_a_dataset_keeps_its_own_contract(walk, tmp_path):
    for dataset in (walk, RAMP):
        document = run_json("diff", dataset, written(dataset, tmp_path))
        assert (document["verdict"], document["not_compared"]) == ("same", [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_contract_as_windows_saves_it(walk, tmp_path, encoding):
    path = written(walk, tmp_path)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert outcome(walk, path) == (0, [])


@pytest.mark.parametrize(
    ("change", "subjects"),
    [
        (lambda c, s: s[3]["elements"].reverse(), [f"{STATE}: joint_offsets element order"]),
        (lambda c, s: s[1].update(scale=1), [f"{STATE}: angular_velocity scale"]),
        (lambda c, s: s[1].update(scale=[0.25] * 3), []),
        (lambda c, s: s[2].pop("noise"), []),
        (lambda c, s: s[5].update(previous_action="target"), [f"{STATE}: previous_action previous_action"]),
        (lambda c, s: s.insert(0, s.pop(2)), [f"{STATE} segments"]),
        (lambda c, s: c["features"][STATE].update(history_layout="by_frame"), [f"{STATE} history_layout"]),
        (lambda c, s: c["action"].update(scale=0.5), ["action scale"]),
        (lambda c, s: c.update(fps=50), ["fps"]),
        (lambda c, s: c["cameras"].update({DEPTH: {"depth": True}}), [DEPTH]),
    ],
)
def test_what_a_deployment_can_get_wrong(walk, tmp_path, change, subjects):
    with edit_json(path := written(walk, tmp_path)) as declared:
        change(declared, declared["features"][STATE]["segments"])
    assert outcome(walk, path) == (int(bool(subjects)), subjects)


def test_a_dataset_without_a_contract_is_held_to_its_names_and_no_more(tmp_path):
    path = tmp_path / "contract.json"
    for fields, expected in [
        ({"elements": ["x", "y"]}, (0, [])),
        ({"elements": ["y", "x"]}, (1, ["action element order"])),
        ({"elements": ["x", "y"], "scale": 2}, (2, [])),
    ]:
        path.write_text(
            json.dumps({"features": {"action": {"segments": [{"name": "a", "width": 2} | fields]}}})
        )
        assert outcome(RAMP, path) == expected


def test_a_policy_that_fits_says_what_it_cannot_tell(policy):
    for b in (policy, policy / "config.json"):
        document = run_json("diff", RAMP, b)
        assert (document["b_kind"], document["verdict"]) == ("policy", "same")
        assert "action element order" in [each["subject"] for each in document["not_compared"]]


def test_a_policy_without_depth_and_with_other_joints(policy):
    with edit_json(policy / "config.json") as config:
        del config["input_features"][DEPTH]
        config["input_features"]["observation.images.empty_camera_0"] = {"type": "VISUAL", "shape": [3, 9, 9]}
        config["action_feature_names"] = ["y", "x"]
    assert outcome(RAMP, policy) == (1, ["action element order", DEPTH])


def test_a_policy_that_renames_a_camera(policy):
    with edit_json(policy / "config.json") as config:
        config["input_features"]["camera1"] = config["input_features"].pop("observation.images.head")
    assert outcome(RAMP, policy)[0] == 1
    with edit_json(policy / "policy_preprocessor.json") as steps:
        steps["steps"][0]["config"]["rename_map"] = {"observation.images.head": "camera1"}
    assert outcome(RAMP, policy) == (0, [])


def test_degrees_against_a_policy_normalized_for_radians(depth_ramp, policy):
    with edit_json(depth_ramp / "meta/stats.json") as stats:
        stats[STATE] = {name: [57.3 * value for value in values] for name, values in stats[STATE].items()}
    assert outcome(depth_ramp, policy) == (1, [f"{STATE}[0]"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{}", "neither a contract"),
        ('{"fps": 10,}', "not valid JSON"),
        ('{"fps": 10, "format_version": 2}', "format_version 2"),
        ('{"features": {"a": {"segments": [{"name": "a", "width": 2, "scael": 1}]}}}', "scael: unknown key"),
        ('{"features": {"a": {"segments": [{"name": "a", "width": 2, "elements": ["x"]}]}}}', "width 2"),
        ('{"input_features": {"a": {"type": "STATE", "shape": [-1]}}}', "shape"),
        ((RAMP / INFO).read_text(), "dataset's folder"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, words):
    (tmp_path / "b.json").write_text(text)
    result = run("diff", RAMP, tmp_path / "b.json")
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.sim
def test_a_config_that_lerobot_writes_now(tmp_path):
    from lerobot.configs.types import FeatureType
    from lerobot.datasets.lerobot_dataset import LeRobotDatasetMetadata
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.utils.feature_utils import dataset_to_policy_features

    features = dataset_to_policy_features(LeRobotDatasetMetadata("local/a", root=RAMP).features)
    actions = {key: features.pop(key) for key in list(features) if features[key].type is FeatureType.ACTION}
    ACTConfig(device="cpu", input_features=features, output_features=actions).save_pretrained(tmp_path)
    assert outcome(RAMP, tmp_path) == (0, [])
    assert outcome(FIXTURES / "l11_banana_dr", tmp_path)[0] == 1
