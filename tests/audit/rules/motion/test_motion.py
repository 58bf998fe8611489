import numpy as np
import pytest

from dr_audit.audit.rules.verdict import judge, run_rules
from dr_audit.schemas import Action, Contract
from support import FIXTURES, SHARED
from support.audits import audit_of, rules_where
from support.servos import ACTION, GOAL, HEALTHY, HOME, SIDEWAYS, STATE, episodes_of, reach, write_arm
from support.synthetic import kept, write_provenance

RULES = rules_where(lambda rule: ".motion." in rule.check.__module__)
FEW, HALF, ALL = [1, 9], [*range(6, 12)], [*range(12)]
SHOULDER = np.eye(6)[1]
SWAPPED = [0, 2, 1, 3, 4, 5]


def report(root):
    audit = audit_of(root, "quick")
    result = judge(audit, run_rules(audit, RULES))
    assert not result.error
    return result


def found(root):
    return [(finding.rule, finding.episodes) for finding in report(root).findings]


def planted(root, way, change, hit, **options):
    write_arm(root, [e | change(e) if i in hit else e for i, e in enumerate(episodes_of(way))], **options)
    return root


def in_action(change):
    return lambda episode: {ACTION: change(episode[ACTION])}


def in_both(change):
    return lambda episode: {key: change(episode[key]) for key in (STATE, ACTION)}


def late(episode):
    return {STATE: episode["after"]}


@pytest.mark.parametrize("way", HEALTHY)
def test_healthy_ways_to_drive_a_robot_are_clean(tmp_path, way):
    write_arm(tmp_path, episodes_of(way))
    assert found(tmp_path) == []


@pytest.mark.parametrize("root", [FIXTURES / "heavy_banana", *sorted(SHARED.glob("public/*/"))], ids=str)
def test_recorded_datasets_get_no_warning(root):
    assert {finding.severity for finding in report(root).findings} <= {"info"}


@pytest.mark.parametrize("hit", [FEW, HALF, ALL], ids=["few", "half", "all"])
@pytest.mark.parametrize(
    ("rule", "way", "change"),
    [
        ("observation-after-action", "stiff", late),
        ("observation-after-action", "lagging", late),
        ("observation-after-action", "delta", late),
        ("action-copies-state", "teleoperated", lambda episode: {ACTION: episode[STATE]}),
        ("action-unit", "teleoperated", in_action(np.degrees)),
        ("action-unit", "stiff", in_action(lambda rows: 100 * (rows - GOAL) / [1, 2, 2, 3, 1, 1])),
        ("action-joint-order", "lagging", in_action(lambda rows: rows[:, SWAPPED])),
        ("action-joint-order", "stiff", in_action(lambda rows: rows[:, [0, 2, 3, 1, 4, 5]])),
        ("action-joint-order", "velocity", in_action(lambda rows: rows[:, SWAPPED])),
        ("joint-zero", "delta", lambda episode: {STATE: episode[STATE] * [1, 0, 1, 1, 1, 1]}),
        ("joint-zero", "stiff", in_action(lambda rows: rows * [1, 0, 1, 1, 1, 1])),
    ],
)
def test_a_disagreement_is_one_finding_that_names_its_episodes(tmp_path, rule, way, change, hit):
    assert found(planted(tmp_path, way, change, hit)) == [(rule, hit)]


def test_without_names_only_an_order_that_changes_is_reported(tmp_path):
    swap = in_action(lambda rows: rows[:, SWAPPED])
    assert found(planted(tmp_path / "all", "stiff", swap, ALL, names=None)) == []
    assert found(planted(tmp_path / "few", "stiff", swap, FEW, names=None)) == [("action-joint-order", FEW)]


def test_an_action_whose_scale_is_declared_may_have_its_own_unit(tmp_path):
    prints = write_arm(tmp_path, [e | {ACTION: np.degrees(e[ACTION])} for e in episodes_of("stiff")])
    contract = Contract(action=Action(scale=np.pi / 180))
    write_provenance(tmp_path, [kept(index, prints) for index in ALL], contract=contract)
    assert found(tmp_path) == []


def test_rules_that_have_nothing_to_judge_do_not_pass(tmp_path):
    write_arm(tmp_path, episodes_of("delta"))
    assert report(tmp_path).not_applicable == ["action-unit"]


@pytest.mark.parametrize("hit", [FEW, HALF, ALL[::2]], ids=["few", "half", "scattered"])
@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        (np.degrees, "times as large"),
        (lambda rows: rows + 0.6 * SHOULDER, "shoulder is shifted by"),
        (lambda rows: rows * [1, 1, -1, 1, 1, 1], "elbow runs the other way"),
        (lambda rows: rows * [1, 1, 1, 1, 1, -1] + [0, 0, 0, 0, 0, 0.04], "gripper runs the other way"),
        (lambda rows: rows[:, SWAPPED], "shoulder holds what the first has in observation.state elbow"),
    ],
)
def test_two_conventions_are_both_named(tmp_path, change, evidence, hit):
    (finding,) = report(planted(tmp_path, "teleoperated", in_both(change), hit)).findings
    assert finding.rule == "two-conventions"
    assert sorted(finding.cohorts) == sorted([hit, sorted(set(ALL) - set(hit))])
    assert finding.episodes == (FEW if hit is FEW else ALL)
    assert evidence in finding.evidence[0]


def _in_two_places(count=12):
    rng = np.random.default_rng(0)
    moves = (np.roll(SIDEWAYS, 1) * (index % 2) for index in range(count))
    return [reach(rng, HOME + move, GOAL + move) for move in moves]


def test_a_difference_that_goes_with_the_task_or_a_draw_is_meant(tmp_path):
    write_arm(tmp_path / "tasks", _in_two_places(), tasks=("upper shelf", "lower shelf"))
    assert found(tmp_path / "tasks") == []
    prints = write_arm(drawn := tmp_path / "drawn", _in_two_places())
    assert found(drawn) == [("two-conventions", ALL)]
    attempts = [kept(index, prints) | {"draws": {"shelf": "ab"[index % 2]}} for index in ALL]
    write_provenance(drawn, attempts, [{"name": "shelf", "category": "task"}])
    assert found(drawn) == []


def test_tasks_with_poses_of_their_own_hide_no_convention(tmp_path):
    shift = in_both(lambda rows: rows + 0.4 * SHOULDER)
    episodes = [e | shift(e) if index >= 12 else e for index, e in enumerate(_in_two_places(24))]
    write_arm(tmp_path, episodes, tasks=("upper shelf", "lower shelf"))
    assert [finding.cohorts for finding in report(tmp_path).findings] == [[ALL, [*range(12, 24)]]]


def test_a_long_wait_is_a_fact_about_each_episode(tmp_path):
    rng = np.random.default_rng(0)
    write_arm(tmp_path, [reach(rng, idle=idle, noise=1e-3) for idle in (0, 30, 8, 55)])
    (finding,) = report(tmp_path).findings
    assert (finding.rule, finding.severity, finding.episodes) == ("idle-start", "info", [1, 3])
    assert [line.split(" s,")[0][:-2] for line in finding.evidence] == [
        "episode 3: still for 5",
        "episode 1: still for 3",
    ]
