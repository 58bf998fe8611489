"""Stages, buckets, levels and required regions, starting from the example in the docs."""

import numpy as np
import pytest

from dr_audit.audit.rules.verdict import check
from dr_audit.schemas import Bucket, Choice, Constant, Mixture, Stage, Uniform
from support import REPOSITORY, run, run_json
from support.audits import alarms, audit_of, only
from support.docs import blocks, examples
from support.draws import COMMAND, WIDENING, drawn, write_draws

EXAMPLE = blocks(REPOSITORY / "docs/how-to/curricula.md")[0].text
(SETTINGS,) = examples("test_the_settings_in_the_docs")
RULES = {"stage-never-reached", "stage-no-effect", "bucket-share", "level-stuck", "region-missed"}


@pytest.fixture
def walk(tmp_path, monkeypatch):
    """Record the example, with one piece of its text replaced."""
    monkeypatch.chdir(tmp_path)

    def record(old="", new=""):
        assert old in EXAMPLE
        exec(EXAMPLE.replace(old, new), {})
        return tmp_path / "runs/walk"

    return record


def skipped(root):
    return {each.rule: each.reason for each in check(audit_of(root, "quick")).skipped if each.rule in RULES}


def signed(size, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, size)


def test_the_example_is_clean(walk, caplog):
    root = walk()
    assert (alarms(root), skipped(root), caplog.text) == ([], {}, "")
    assert run("check", root, "--require", "speed = 0", "10%").exit_code == 0
    assert run("check", root, "--require", "speed > 2", "1%").exit_code == 1


@pytest.mark.parametrize(
    ("old", "new", "rule", "severity", "said"),
    [
        ("20_000", "10_000", "stage-never-reached", "warning", "stage fast of speed"),
        ("each[1] <= step]", "each[1] <= step // 16]", "stage-never-reached", "error", "due at step 10,000"),
        ('settings["top_speed"] =', 'dict(settings)["top_speed"] =', "stage-no-effect", "warning", "fast"),
        ('"standing": 0.2', '"standing": 0.02', "bucket-share", "warning", "not 20.0%"),
        ("0, 4)", "0, 2)", "level-stuck", "warning", "from level 2"),
        ("0, 4)", "0, 0)", "level-stuck", "warning", "from level 0"),
        ("= top_speed", "= 2.0", "draw-out-of-range", "error", "speed in stage slow"),
        ('"stand", "walk")', '"walk", "stand")', "draw-out-of-range", "error", "speed"),
    ],
)
def test_each_mistake_in_the_example_is_one_finding(walk, old, new, rule, severity, said):
    finding = only(rule, walk(old, new))
    assert finding.severity == severity
    assert said in " ".join([finding.message, *finding.evidence])


@pytest.mark.parametrize("left_out", ["stage=stage, ", "step=step, ", "buckets=buckets, "])
def test_the_example_needs_only_one_way_to_tell(walk, left_out):
    root = walk(left_out, "")
    assert (alarms(root), skipped(root)) == ([], {})


def test_what_cannot_be_told_is_not_checked(walk):
    root = walk("stage=stage, step=step, ", "")
    assert (alarms(root), list(skipped(root))) == ([], ["stage-never-reached"])


def test_the_highest_level_may_be_the_top(walk):
    root = walk(", top_level=4", "")
    assert (alarms(root), list(skipped(root))) == ([], ["level-stuck"])


def test_a_level_where_most_fail_is_not_stuck(tmp_path):
    outcomes = np.where(np.arange(200) % 10 < 3, "success", "failure")
    assert alarms(write_draws(tmp_path, {}, 200, level=0, outcome=outcomes)) == []


def test_no_curriculum_no_noise(l11, depth_ramp):
    assert skipped(l11) == skipped(depth_ramp) == {}


@pytest.mark.parametrize(
    ("first", "second", "values", "severity"),
    [
        (Uniform(low=-1, high=1), Uniform(low=2, high=3), signed(40), "error"),
        (Uniform(low=-1, high=1), Uniform(low=-0.2, high=0.2), signed(40), "error"),
        (Constant(value=0), Uniform(low=0, high=1), np.zeros(40), "error"),
        (Uniform(low=-1, high=1), Uniform(low=-2, high=2), signed(24), "warning"),
        (Choice(options=[0, 1]), Choice(options=[0, 1, 2, 3]), (signed(40) > 0) * 1.0, "warning"),
    ],
    ids=["moved", "narrowed", "switched on", "widened", "more options"],
)
def test_a_stage_that_changes_nothing(tmp_path, first, second, values, severity):
    stages = [Stage(name="a", distribution=first), Stage(name="b", distribution=second)]
    half = len(values) // 2
    write_draws(tmp_path, {"x": drawn(values, None, stages=stages)}, stage=["a"] * half + ["b"] * half)
    finding = only("stage-no-effect", tmp_path)
    assert (finding.severity, finding.attempts) == (severity, list(range(half, 2 * half)))


def test_drift_is_still_found_inside_a_stage(tmp_path):
    values = np.r_[signed(30), np.sort(2 * signed(30))]
    write_draws(tmp_path, {"x": drawn(values, None, stages=WIDENING)}, step=np.arange(60) // 30 * 1000)
    assert only("draw-drift", tmp_path).attempts == list(range(30, 60))


def test_a_parameter_may_follow_the_level(tmp_path):
    level = np.minimum(np.arange(400) // 30, 4)
    roughness = drawn((level + (signed(400) + 1) / 2) / 5, Uniform(low=0, high=1))
    assert alarms(write_draws(tmp_path, {"x": roughness}, level=level, run={"top_level": 4})) == []
    only("draw-drift", write_draws(tmp_path, {"x": roughness}))


@pytest.mark.parametrize(("attempt", "expected"), [(1, []), (0, ["draw-out-of-range"])])
def test_a_command_may_be_redrawn_after_the_next_stage_began(tmp_path, attempt, expected):
    draws = {"attempt_index": [0, 1, 2, attempt], "frame": [0, 0, 0, 300], "when": "event"}
    command = drawn([0.5, -0.2, 1.1, 1.7], None, stages=WIDENING, **draws)
    assert alarms(write_draws(tmp_path, {"x": command}, 3, step=[0, 900, 1400])) == expected


def test_the_parts_of_a_command_share_one_finding(tmp_path):
    walking = signed(300, 9) > -0.96
    parts = {f"command.{axis}": drawn(signed(300, n) * walking, COMMAND) for n, axis in enumerate("xyz")}
    assert only("bucket-share", write_draws(tmp_path, parts)).message.startswith("command.x, command.y")


def test_buckets_that_overlap_are_judged_together(tmp_path):
    spans = {"slow": Uniform(low=0, high=1), "any": Uniform(low=0, high=4)}
    mixture = Mixture(buckets=[Bucket(name=n, weight=1, distribution=d) for n, d in spans.items()])
    healthy = np.abs(signed(400)) * np.where(signed(400, 1) > 0, 1, 4)
    assert alarms(write_draws(tmp_path, {"x": drawn(healthy, mixture)})) == []
    only("draw-distribution", write_draws(tmp_path, {"x": drawn(4 * np.abs(signed(400)), mixture)}))


def missed(root, *options):
    report = run_json("check", root, "--quick", *options)
    return [finding for finding in report["findings"] if finding["rule"] == "region-missed"]


def test_a_region_that_was_drawn_but_not_kept(heavy):
    (finding,) = missed(heavy, "--require", "mass_ratios.011_banana > 2.5", "0.1")
    assert "0 of 16 episodes" in finding["message"]
    assert "5 of 26 attempts" in finding["evidence"][0]
    assert missed(heavy, "--require", "mass_ratios.011_banana < 2.5", "100%") == []


def test_a_region_counts_the_training_side(l11):
    assert missed(l11, "--require", "friction_ratio > 1", "0.25") == []
    assert len(missed(l11, "--require", "friction_ratio > 1", "0.25", "--eval", "0,1")) == 1


def test_a_region_over_frames_may_name_draws(l11):
    (finding,) = missed(l11, "--require-frames", "frame_index < 3 AND friction_ratio > 1", "5%")
    assert "3 of 132 frames" in finding["message"]


def test_the_settings_in_the_docs(l11, tmp_path):
    (tmp_path / "dr-audit.toml").write_text(SETTINGS.replace("0.1\n", "0.5\n").replace("0.01", "99"))
    (finding,) = missed(l11, "--config", tmp_path / "dr-audit.toml")
    assert finding["message"].startswith("slippery (friction_ratio < 0.8) holds in 1 of 4 episodes")


@pytest.mark.parametrize(
    ("condition", "share", "said"),
    [
        ("frction > 1", "0.1", "frction"),
        ("seed", "0.1", "not a condition"),
        ("true) FROM runs --", "0.1", "not a SQL expression"),
        ("true", "5", "such as 0.05 or 5%"),
        ("true", "nan", "such as 0.05 or 5%"),
    ],
)
def test_a_region_that_cannot_be_counted_never_passes(l11, condition, share, said):
    result = run("check", l11, "--quick", "--require", condition, share)
    assert (result.exit_code, said in result.output) == (2, True)
