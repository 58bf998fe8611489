import numpy as np
import pytest

from dr_audit.audit.rules import all_rules
from dr_audit.audit.rules.verdict import check, judge, run_rules
from dr_audit.schemas import Action, Segment, Vector, View
from support import INFO, edit_json
from support.audits import audit_of
from support.quadruped import (
    ACTION,
    HOME,
    JOINTS,
    PARAMETERS,
    STATE,
    altered,
    contract,
    vector,
    walks,
    write_walks,
)
from support.synthetic import kept, trajectories, write_dataset, write_provenance


def observed(root):
    """What the observation rules report, once causes have explained their consequences."""
    audit = audit_of(root)
    rules = [rule for rule in all_rules().values() if rule.family == "observations"]
    report = judge(audit, run_rules(audit, rules))
    assert not report.skipped
    return report.findings


def only(root, rule, severity="error"):
    (finding,) = observed(root)
    assert (finding.rule, finding.severity) == (rule, severity)
    return finding


def extra(value):
    """One more term, from an episode's friction."""
    return lambda episode: {
        "extra": np.full((len(episode["action"]), 1), 1.0) * value(episode["draws"]["friction"])
    }


def test_a_dataset_without_a_contract_or_depth_hears_nothing(l11):
    for depth in ("quick", "default"):
        report = check(audit_of(l11, depth))
        rules = [each.rule for each in (*report.findings, *report.skipped)]
        assert not [name for name in rules if all_rules()[name].family == "observations"]


@pytest.mark.parametrize("layout", ["by_segment", "by_frame"])
@pytest.mark.parametrize(("history", "init"), [(1, "zeros"), (4, "zeros"), (4, "repeat")])
def test_healthy_walks(tmp_path, history, init, layout):
    state = vector().with_history(history, init, layout=layout)
    assert state.width == 45 * history
    assert not observed(
        write_walks(tmp_path, None, contract(state), history=history, init=init, layout=layout)
    )


def test_widths_that_do_not_add_up_are_the_only_finding(tmp_path):
    finding = only(write_walks(tmp_path, history=4), "contract-width")
    assert "45" in finding.message and "180" in finding.message


def test_a_declared_feature_that_is_absent(tmp_path):
    assert (
        "obs,"
        in only(write_walks(tmp_path, None, contract(features={"obs": vector()})), "contract-width").message
    )


def test_swapped_legs_against_the_feature_names(tmp_path):
    root = write_walks(
        tmp_path,
        None,
        contract(features={"action": Vector(segments=[Segment(name="legs", width=12, elements=JOINTS)])}),
    )
    for names, rules in [
        (JOINTS, []),
        ([f"m{i}" for i in range(12)], []),
        (JOINTS[3:] + JOINTS[:3], ["contract-mismatch"]),
    ]:
        with edit_json(root / INFO) as info:
            info["features"]["action"]["names"] = names
        assert [finding.rule for finding in observed(root)] == rules


@pytest.mark.parametrize("fields", [{"fps": 50}, {"cameras": {"observation.depth": View(depth=True)}}])
def test_a_contract_that_contradicts_the_metadata(tmp_path, fields):
    only(write_walks(tmp_path, None, contract(**fields)), "contract-mismatch")


def test_each_run_is_held_to_its_own_contract(tmp_path):
    fingerprints = write_dataset(tmp_path, trajectories(4, width=4))
    for run, episodes, fields in [("a", (0, 1), {}), ("b", (2, 3), {"quaternion_order": "wxyz"})]:
        declared = contract(Vector(segments=[Segment(name="pose", width=4, **fields)]), action=None)
        write_provenance(tmp_path, [kept(i, fingerprints) for i in episodes], run_id=run, contract=declared)
    found = {finding.rule: finding.episodes for finding in observed(tmp_path)}
    assert found == {"contract-mismatch": [], "not-unit-length": [2, 3]}


def test_gravity_in_metres_per_second_squared(tmp_path):
    episodes = altered(lambda episode: {"gravity": 9.81 * episode["gravity"]})
    assert "9.8" in only(write_walks(tmp_path / "a", episodes), "not-unit-length").evidence[0]
    assert not observed(write_walks(tmp_path / "b", episodes, contract(vector(gravity={"scale": 9.81}))))


def test_one_episode_with_a_short_quaternion(tmp_path):
    episodes = altered(lambda episode: {"turn": np.tile([0.5, -0.5, 0.5, 0.5], (40, 1))})
    declared = contract(vector(turn={"width": 4, "quaternion_order": "xyzw"}))
    assert not observed(write_walks(tmp_path / "a", episodes, declared))
    episodes[5]["turn"] *= 0.95
    assert only(write_walks(tmp_path / "b", episodes, declared), "not-unit-length").episodes == [5]


def test_values_that_sit_at_their_clip(tmp_path):
    episodes = altered(lambda episode: {"angular_velocity": (3 * episode["angular_velocity"]).clip(-1, 1)})
    assert "angular_velocity" in only(write_walks(tmp_path, episodes), "values-at-clip", "warning").message


def test_values_beyond_their_clip(tmp_path):
    only(
        write_walks(tmp_path, None, contract(vector(angular_velocity={"clip": (-3.5, 3.5)}))),
        "values-at-clip",
    )


def test_actions_that_sit_at_their_clip(tmp_path):
    only(write_walks(tmp_path, None, contract(action=Action(clip=(-1, 1)))), "values-at-clip", "warning")


def test_switches_and_a_floor_of_zero_may_sit_at_their_clip(tmp_path):
    episodes = altered(
        lambda e: {"contact": np.sign(e["action"][:, :1]), "force": e["action"][:, :1].clip(0, 9)}
    )
    state = vector(contact={"width": 1, "clip": (-1, 1)}, force={"width": 1, "clip": (0, 9)})
    assert not observed(write_walks(tmp_path, episodes, contract(state)))


@pytest.mark.parametrize("init", ["zeros", "repeat", None])
def test_history_carried_over(tmp_path, init):
    root = write_walks(tmp_path, None, contract(vector().with_history(4, init)), history=4, init="carry")
    finding = only(root, "history-carried-over")
    assert set(finding.episodes) >= set(range(1, 12))
    assert "the episode before" in finding.evidence[0]


def test_history_that_starts_the_other_way(tmp_path):
    root = write_walks(tmp_path, None, contract(vector().with_history(4, "zeros")), history=4, init="repeat")
    assert "repeat, not zeros" in only(root, "history-carried-over").evidence[0]


@pytest.mark.parametrize("declared", [{"layout": "by_frame"}, {"order": "newest_first"}])
def test_another_layout_is_one_finding(tmp_path, declared):
    only(
        write_walks(tmp_path, None, contract(vector().with_history(4, **declared)), history=4),
        "history-mismatch",
    )


FORMS = {
    "raw": lambda raw: raw,
    "clipped": lambda raw: raw.clip(-2.5, 2.5),
    "target": lambda raw: HOME + 0.25 * raw.clip(-2.5, 2.5),
}


def in_forms(root, episodes, stored, held, declared):
    episodes = [
        e | {"action": FORMS[stored](e["action"]), "previous_action": FORMS[held](e["previous_action"])}
        for e in episodes
    ]
    action = ACTION.model_copy(update={"stored": stored})
    return write_walks(
        root, episodes, contract(vector(previous_action={"previous_action": declared}), action=action)
    )


@pytest.mark.parametrize("stored", FORMS)
@pytest.mark.parametrize("held", FORMS)
def test_every_form_of_the_previous_action(tmp_path, stored, held):
    assert not observed(in_forms(tmp_path, walks(4), stored, held, held))


@pytest.mark.parametrize(("held", "declared"), [("clipped", "raw"), ("raw", "clipped"), ("target", "raw")])
def test_another_form_of_the_previous_action(tmp_path, held, declared):
    finding = only(in_forms(tmp_path, walks(), "raw", held, declared), "previous-action-mismatch")
    assert f"the {held} action" in finding.evidence[0]


@pytest.mark.parametrize("form", ["raw", "target"])
def test_previous_action_carried_over(tmp_path, form):
    episodes = list(walks())
    for index in (3, 7):
        episodes[index]["previous_action"][0] = episodes[index - 1]["action"][-1]
    assert only(in_forms(tmp_path, episodes, "raw", form, form), "history-carried-over").episodes == [3, 7]


def test_the_previous_action_is_the_present_one(tmp_path):
    root = write_walks(tmp_path, altered(lambda episode: {"previous_action": episode["action"]}))
    assert "same row" in only(root, "previous-action-mismatch").evidence[0]


def test_a_privileged_segment_belongs_to_the_critic(tmp_path):
    secret = {"width": 1, "privileged": True}
    root = write_walks(
        tmp_path / "a", altered(extra(lambda friction: friction)), contract(vector(extra=secret))
    )
    only(root, "privileged-observed")
    critic = Vector(segments=[Segment(name="friction", **secret)], privileged=True)
    episodes = altered(
        lambda episode: {"observation.critic": extra(lambda friction: friction)(episode)["extra"]}
    )
    assert not observed(
        write_walks(
            tmp_path / "b", episodes, contract(features={STATE: vector(), "observation.critic": critic})
        )
    )


def test_a_copy_of_the_critics_secret(tmp_path):
    critic = Vector(segments=[Segment(name="slip", width=1, privileged=True)], privileged=True)
    declared = contract(features={STATE: vector(extra={"width": 1}), "observation.critic": critic})
    episodes = altered(
        lambda e: {"observation.critic": e["action"][:, :1] ** 2, "extra": 2 * e["action"][:, :1] ** 2}
    )
    assert "slip" in only(write_walks(tmp_path, episodes, declared), "privileged-observed", "warning").message


NOISE = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("value", "severity"),
    [
        (lambda friction: friction, "error"),
        (lambda friction: 3 - 2 * friction, "error"),
        (np.log, "error"),
        (lambda friction: friction + NOISE.normal(0, 0.3, (40, 1)), "warning"),
        (lambda friction: friction + NOISE.normal(0, 0.03), "warning"),
    ],
)
def test_friction_under_another_name(tmp_path, value, severity):
    root = write_walks(tmp_path, altered(extra(value), count=20), contract(vector(extra={"width": 1})))
    finding = only(root, "parameter-observed", severity)
    assert finding.message.endswith(": friction") and "extra" in finding.evidence[0]


def test_a_constant_that_follows_no_draw(tmp_path):
    episodes = altered(extra(lambda friction: NOISE.uniform()))
    assert not observed(write_walks(tmp_path, episodes, contract(vector(extra={"width": 1}))))


def test_a_command_is_meant_to_be_seen_whatever_its_category(tmp_path):
    parameters = [PARAMETERS[0], PARAMETERS[1] | {"category": "actuation"}]
    assert not observed(write_walks(tmp_path / "a", parameters=parameters))
    assert not observed(write_walks(tmp_path / "b", None, contract(vector(command={"command": False}))))
    only(
        write_walks(tmp_path / "c", None, contract(vector(command={"command": False})), parameters),
        "parameter-observed",
    )


def test_values_that_are_not_finite_are_left_to_their_own_rule(tmp_path):
    episodes = list(walks())
    episodes[2]["gravity"][5] = episodes[2]["angular_velocity"][6] = np.nan
    assert not observed(write_walks(tmp_path, episodes))
