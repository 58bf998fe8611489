"""Draws against their declaration, each fault beside what only looks like it."""

import subprocess
import sys

import numpy as np
import pytest

from dr_audit.audit.rules.verdict import check
from dr_audit.schemas import Choice, Constant, Jitter, LogUniform, Normal, Uniform
from support import FIXTURES, SAMPLES, SIDECAR, edit_json
from support.audits import alarms, audit_of, findings_of, only, rules_where
from support.draws import course_dataset, drawn, looks, write_draws


def ratios(size, seed=0):
    return np.random.default_rng(seed).uniform(0.7, 1.3, size)


@pytest.fixture
def course(tmp_path):
    return course_dataset(tmp_path, "+++-" * 6)


def edit_draws(root, change):
    with edit_json(root / SIDECAR) as sidecar:
        for index, attempt in enumerate(sidecar["attempts"]):
            change(index, attempt["actual"])
    return root


@pytest.mark.parametrize(
    "root",
    [FIXTURES / "l11_banana_dr", FIXTURES / "heavy_banana", *(p.parent for p in SAMPLES.glob("*/meta"))],
    ids=lambda root: f"{root.parent.name}/{root.name}",
)
def test_recorded_datasets_are_clean(root):
    families = ("provenance", "randomization")
    ours = {r.name for r in rules_where(lambda r: r.family in families and r.name != "selection-effect")}
    assert ours.isdisjoint(alarms(root, depth="quick"))


def test_a_tiny_dataset_says_what_it_cannot_show_and_needs_no_scipy(l11):
    reasons = {skipped.rule: skipped.reason for skipped in check(audit_of(l11, "quick")).skipped}
    assert reasons["draw-drift"] == reasons["draw-distribution"]
    assert "too few" in reasons["draw-drift"]
    assert "read back" in reasons["read-back-differs"]
    assert "table_color" in reasons["draw-missing"]
    program = (
        "import sys; from dr_audit import audit;"
        "audit.open(sys.argv[1]).check(quick=True); sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, l11]).returncode == 0


def test_one_draw_out_of_range(course):
    edit_draws(course, lambda i, actual: i == 5 and actual.update(friction_ratio=1.31))
    finding = only("draw-out-of-range", course)
    assert (finding.severity, finding.attempts, finding.episodes) == ("error", [5], [4])
    assert finding.evidence == ["friction_ratio: declared uniform 0.7 to 1.3; attempt 5 drew 1.31"]


def test_a_camera_beyond_its_jitter_is_one_finding(course):
    edit_draws(course, lambda i, actual: i == 9 and actual["world_camera_pose"].update(pos=[1.3, -0.4, 0.9]))
    finding = only("draw-out-of-range", course)
    assert (finding.attempts, len(finding.evidence)) == ([9], 3)


@pytest.mark.parametrize(
    ("distribution", "fine", "stray"),
    [
        (Uniform(low=0.7, high=1.3), float(np.float32(0.7)), 0.69999),
        (LogUniform(low=0.1, high=10), 10, 0),
        (Choice(options=[0.1, 2]), float(np.float32(0.1)), 1),
        (Choice(options=["oak", "steel"]), "oak", "glass"),
        (Constant(value=3), 3, 3.001),
        (Jitter(half_width=0), 0.5, 0.501),
    ],
    ids=str,
)
def test_the_edge_of_each_distribution(tmp_path, distribution, fine, stray):
    field = "label" if isinstance(fine, str) else "value"
    write_draws(tmp_path, {"x": drawn(distribution=distribution, **{field: [fine, stray, fine]})})
    assert only("draw-out-of-range", tmp_path).attempts == [1]


def test_compounding_out_of_range_is_named(tmp_path):
    write_draws(tmp_path, {"mass": drawn(np.cumprod(ratios(40)))})
    assert "as if resets compound" in only("draw-out-of-range", tmp_path).evidence[0]


def test_every_reset_gives_the_same_state(l11):
    with edit_json(l11 / SIDECAR) as sidecar:
        for attempt in sidecar["attempts"]:
            attempt["actual"] = sidecar["attempts"][0]["actual"]
    assert only("draw-constant", l11, depth="quick").episodes == [0, 1, 2, 3]


def test_one_target_stays_nominal(course):
    edit_draws(course, lambda i, actual: actual["mass_ratios"].update({"014_lemon": 1.0}))
    finding = only("draw-constant", course)
    assert finding.message.startswith("mass_ratios.014_lemon never varied")
    assert "nominal" in finding.evidence[0]


def test_a_look_that_is_never_rebuilt(tmp_path):
    table = drawn([0.9] * 8, category="appearance", when="build")
    only("draw-constant", write_draws(tmp_path, {"table": table}, groups=looks(np.arange(8) // 2)))
    assert alarms(write_draws(tmp_path, {"table": table}, groups=looks([0] * 8))) == []


@pytest.mark.parametrize(
    "values",
    [
        0.9 * 1.02 ** np.arange(4),
        np.sort(ratios(12)),
        (ratios(60) + np.linspace(0.7, 1.3, 60)) / 2,
        1 + 0.25 * np.sin(np.cumsum(ratios(60, 1) - 0.7)),
        1 + (ratios(200) - 1) * np.linspace(0.05, 1, 200),
    ],
    ids=["one factor", "rising", "noisy trend", "wandering", "spreading"],
)
def test_drift_inside_the_range(tmp_path, values):
    assert only("draw-drift", write_draws(tmp_path, {"mass": drawn(values)})).severity == "warning"


def test_drift_within_each_of_many_environments(tmp_path):
    rng = np.random.default_rng(0)
    walks = rng.uniform(0, 1, 64) + rng.normal(0, 0.03, (6, 64)).cumsum(axis=0)
    values = 0.7 + 0.6 * np.abs((walks.ravel() + 1) % 2 - 1)
    only("draw-drift", write_draws(tmp_path, {"mass": drawn(values)}, env_index=np.tile(np.arange(64), 6)))


def test_noise_that_is_filtered_from_step_to_step_is_no_drift(tmp_path):
    values = (ratios(10)[:, None] * 0.99 + np.linspace(0.007, 0.01, 20)).ravel()
    when = {"when": "step", "frame": np.tile(np.arange(20), 10), "attempt_index": np.arange(200) // 20}
    assert alarms(write_draws(tmp_path, {"noise": drawn(values, **when)}, 10)) == []


@pytest.mark.parametrize(
    "parameter",
    [
        drawn(1 + (ratios(10) - 1) / 10),
        drawn(0.7 + (ratios(40) - 0.7) / 2),
        drawn(np.random.default_rng(0).triangular(0.7, 1, 1.3, 150)),
        drawn(np.clip(1 + (ratios(100) - 1) * 1.6, 0.7, 1.3)),
        drawn(np.where(np.random.default_rng(1).random(30) < 0.6, 1, ratios(30))),
        drawn((ratios(60) - 0.69) * 16, LogUniform(low=0.1, high=10)),
        drawn(np.random.default_rng(0).normal(0, 3, 40), Normal(mean=0, std=1)),
        drawn(ratios(20) / 100, Jitter(half_width=0.02)),
        drawn(None, Choice(options=["a", "b", "c"]), label=["a", "b"] * 20),
    ],
    ids=[
        "narrow",
        "half",
        "peaked",
        "clipped",
        "often nominal",
        "not log",
        "wide",
        "jitter",
        "option unused",
    ],
)
def test_draws_that_are_not_spread_as_declared(tmp_path, parameter):
    assert only("draw-distribution", write_draws(tmp_path, {"x": parameter})).severity == "warning"


def test_attempts_are_judged_and_not_kept_episodes(tmp_path):
    values = ratios(200)
    write_draws(tmp_path, {"mass": drawn(values)}, outcome=np.where(values < 0.9, "success", "failure"))
    assert findings_of("draw-distribution", tmp_path) == []


def test_different_seeds_with_the_same_draws(l11):
    with edit_json(l11 / SIDECAR) as sidecar:
        sidecar["attempts"][3]["actual"] = sidecar["attempts"][1]["actual"]
    finding = only("draws-repeated", l11, depth="quick")
    assert (finding.severity, finding.episodes) == ("error", [1, 3])


def test_draws_that_stop_changing_are_one_finding(course):
    with edit_json(course / SIDECAR) as sidecar:
        for attempt in sidecar["attempts"][8:]:
            attempt["actual"] = sidecar["attempts"][7]["actual"]
    assert only("draws-repeated", course).attempts == list(range(7, 24))


def test_two_appearance_seeds_that_built_one_look(tmp_path):
    groups = np.arange(12) // 2
    built = {
        name: drawn(ratios(6, seed)[groups % 5], category="appearance", when="build")
        for seed, name in enumerate(["table.r", "table.g", "light"])
    }
    assert only("draws-repeated", write_draws(tmp_path, built, groups=looks(groups))).attempts == [
        0,
        1,
        10,
        11,
    ]


def test_bucketed_draws_in_the_sidecar_are_healthy(tmp_path):
    rng, root = np.random.default_rng(0), course_dataset(tmp_path, "+" * 40, jitter=0)

    def bucketed(_, actual):
        actual["friction_ratio"] = rng.choice(ratios(5))
        actual["mass_ratios"]["011_banana"] = rng.choice([0.8, 1.0, 1.2])

    assert alarms(edit_draws(root, bucketed)) == []


def test_a_batch_may_share_every_draw(tmp_path):
    batch, env = np.divmod(np.arange(64), 8)
    shared = {name: drawn(ratios(8, seed)[batch]) for seed, name in enumerate(["gravity", "wind", "tilt"])}
    assert alarms(write_draws(tmp_path, shared, env_index=env)) == []
    only("draws-repeated", write_draws(tmp_path, shared))


@pytest.mark.parametrize("lacking", [[6], list(range(24))], ids=["one", "all"])
def test_attempts_without_draws(course, lacking):
    with edit_json(course / SIDECAR) as sidecar:
        for index in lacking:
            sidecar["attempts"][index]["actual"] = None
    assert only("draw-missing", course).attempts == lacking


def test_one_element_missing(course):
    edit_draws(course, lambda i, actual: i == 2 and actual["world_camera_pose"].pop("pos"))
    assert only("draw-missing", course).attempts == [2]


def test_crashes_events_and_other_tasks_need_no_draw(tmp_path):
    parameters = {
        "mass": drawn(ratios(4), attempt_index=[0, 1, 2, 3]),
        "drawer": drawn(ratios(2), attempt_index=[0, 1]),
        "push": drawn([1.1], when="event", attempt_index=[2], frame=[4]),
    }
    attempts = {"task": ["open", "open", "lift", "lift", "lift"], "outcome": ["success"] * 4 + ["crashed"]}
    assert alarms(write_draws(tmp_path, parameters, 5, **attempts)) == []


def test_an_undeclared_draw(tmp_path):
    only("draw-undeclared", write_draws(tmp_path, {"frcition": drawn(ratios(3), declared=False)}))


@pytest.mark.parametrize("field", ["value", "read_back"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_value_that_is_not_finite(tmp_path, field, bad):
    fields = {"value": ratios(12), "read_back": ratios(12)}
    fields[field][3] = bad
    assert only("draw-not-finite", write_draws(tmp_path, {"mass": drawn(**fields)})).attempts == [3]


@pytest.mark.parametrize(
    ("name", "read_back", "rule", "evidence"),
    [
        ("mass", np.ones_like, "draw-not-applied", "its nominal value"),
        ("mass", lambda x: np.where(np.arange(12) == 4, 1, x), "draw-not-applied", "attempt 4"),
        ("friction", np.ones_like, "draw-not-applied", "stayed at 1"),
        ("friction", lambda x: np.maximum(x, 1), "friction-masked", "below 1"),
        ("friction", lambda x: np.maximum(x, 1.5), "friction-masked", "below 1.5"),
        ("friction", lambda x: np.minimum(x, 0.9), "friction-masked", "above 0.9"),
        ("mass", np.cumprod, "read-back-differs", "resets compound"),
        ("mass", lambda x: np.r_[1, x[:-1]], "read-back-differs", "one reset late"),
        ("mass", lambda x: x * 1.01, "read-back-differs", "attempt 0 drew"),
    ],
)
def test_what_the_simulator_reports(tmp_path, name, read_back, rule, evidence):
    parameters = {
        f"{name}.cup": drawn(ratios(12), read_back=read_back(ratios(12)), operation="scale"),
        f"{name}.lid": drawn(ratios(12, 1), read_back=ratios(12, 1), operation="scale"),
    }
    finding = only(rule, write_draws(tmp_path, parameters))
    assert finding.message.startswith(f"{name}.cup ")
    assert evidence in finding.evidence[0]


def test_rounding_and_settling_are_no_difference(tmp_path):
    parameters = {
        "mass": drawn(ratios(12), read_back=ratios(12).astype(np.float32).astype(float)),
        "place": drawn(ratios(12, 1), read_back=ratios(12, 1) + 0.005, category="task"),
    }
    assert alarms(write_draws(tmp_path, parameters)) == []


def test_two_causes_stay_two_findings(course):
    edit_draws(course, lambda i, actual: actual.update(friction_ratio=1.0))
    edit_draws(
        course, lambda i, actual: actual["mass_ratios"].update({"011_banana": 0.8 + (i / 24) ** 2 / 3})
    )
    assert alarms(course) == ["draw-constant", "draw-drift"]


def test_a_selection_effect_shows_in_33_attempts_of_a_real_simulation(shared):
    assert alarms(shared("mujoco/push"), depth="quick") == ["selection-effect"]
