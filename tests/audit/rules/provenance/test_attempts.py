"""Gaps, schedules, reused seeds, unfinished runs and failures, from the sidecar and from Parquet."""

from datetime import UTC, datetime

import numpy as np
import pytest

from dr_audit.schemas import Schedule
from support import SIDECAR, edit_json
from support.audits import alarms, findings_of, only
from support.draws import course_dataset, drawn, looks, retask, write_draws
from support.synthetic import kept, trajectories, write_dataset, write_provenance

LATER = {"resumes": "run", "started_at": datetime(2030, 1, 1, tzinfo=UTC)}


@pytest.fixture
def course(tmp_path):
    """Attempts 1 and 4 of 8 failed."""
    return course_dataset(tmp_path)


@pytest.mark.parametrize(("index", "episodes"), [(4, [2, 3]), (3, [1, 2]), (0, [0])])
def test_an_attempt_taken_out_of_the_sidecar_is_a_gap(course, index, episodes):
    with edit_json(course / SIDECAR) as sidecar:
        del sidecar["attempts"][index]
    finding = only("attempt-gap", course)
    assert finding.message.endswith(f"lacks 1 attempt: {index}")
    assert finding.episodes == episodes


def test_a_gap_between_a_run_and_its_resumption(tmp_path):
    write_draws(tmp_path, {}, 3)
    write_draws(tmp_path, {}, 2, run_id="later", run=LATER, attempt_index=[5, 6], seed=[5, 6])
    assert "3-4" in only("attempt-gap", tmp_path).message


def test_a_replay_may_start_anywhere(tmp_path):
    assert alarms(write_draws(tmp_path, {}, 1, attempt_index=[7])) == []


def test_a_seed_off_its_schedule(course):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["attempts"][3]["runtime_seed"] = 9999
    finding = only("seed-schedule", course)
    assert (finding.attempts, finding.episodes) == ([3], [2])
    assert finding.evidence == ["attempt 3 has seed 9999, not 1103"]


def test_seeds_may_use_all_64_bits(tmp_path):
    seeds = [2**64 - 2, 2**64 - 1, 0]
    assert alarms(write_draws(tmp_path, {}, 3, run={"schedule": Schedule(seed=seeds[0])}, seed=seeds)) == []


def test_a_group_that_advances_on_failures_too(course):
    with edit_json(course / SIDECAR) as sidecar:
        for index, attempt in enumerate(sidecar["attempts"]):
            attempt.update(appearance_domain_index=index // 2, appearance_seed=1100 + index // 2)
    assert only("appearance-schedule", course).attempts == [2, 4, 5, 6, 7]


@pytest.mark.parametrize("field", ["appearance_seed", "appearance_domain_index"])
def test_one_wrong_appearance_value(course, field):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["attempts"][5][field] += 1
    assert only("appearance-schedule", course).attempts == [5]


@pytest.mark.parametrize("later_groups", [[1, 2, 2], [0, 0, 1]], ids=["counts on", "starts afresh"])
def test_a_resumed_run_keeps_its_schedule_either_way(tmp_path, later_groups):
    plan = {"schedule": Schedule(seed=100, appearance_seed=500, rebuild_every=2)}
    write_draws(tmp_path, {}, 3, run=plan, groups=looks([0, 0, 1]))
    later = {"attempt_index": [3, 4, 5], "seed": [103, 104, 105], "groups": looks(later_groups)}
    assert alarms(write_draws(tmp_path, {}, 3, run_id="later", run=plan | LATER, **later)) == []


@pytest.mark.parametrize(("copied", "rule"), [(["actual"], "seed-reused"), ([], "seed-draws-differ")])
def test_one_seed_twice_is_one_finding(course, copied, rule):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["attempts"][6].update({key: sidecar["attempts"][2][key] for key in ["runtime_seed", *copied]})
    finding = only(rule, course)
    assert (finding.severity, finding.attempts, finding.episodes) == ("error", [2, 6], [1, 4])


def test_one_seed_for_every_attempt_is_not_also_constant_draws(tmp_path):
    only("seed-reused", write_draws(tmp_path, {"a": drawn([0.9] * 9), "b": drawn([0.8] * 9)}, seed=7))


def test_one_appearance_seed_that_built_two_looks(tmp_path):
    table = drawn([0.8, 0.8, 0.9, 1.1], category="appearance", when="build")
    finding = only("seed-draws-differ", write_draws(tmp_path, {"table": table}, groups=looks([0, 0, 1, 1])))
    assert (finding.attempts, "appearance seed 501" in finding.message) == ([2, 3], True)


@pytest.mark.parametrize("scope", ["batch", "run"])
def test_a_shared_seed_is_no_reuse(tmp_path, scope):
    assert alarms(write_draws(tmp_path, {"a": drawn([0.8, 1.2, 0.9])}, seed=7, seed_scope=scope)) == []


@pytest.mark.parametrize(
    ("run", "severities"), [(LATER, ["error"]), ({}, ["warning"]), ({"collector": "another"}, [])]
)
def test_runs_with_overlapping_seeds(tmp_path, run, severities):
    write_draws(tmp_path, {}, 3)
    write_draws(tmp_path, {}, 3, run_id="z", run=run, attempt_index=[3, 4, 5], seed=[102, 103, 104])
    assert [(f.severity, f.attempts) for f in findings_of("seed-reused", tmp_path)] == [
        (severity, [2, 3]) for severity in severities
    ]


@pytest.mark.parametrize(("again", "expected"), [(0.9, []), (1.1, ["seed-draws-differ"])])
def test_recording_a_lost_episode_again(tmp_path, again, expected):
    fingerprints = write_dataset(tmp_path, trajectories(2))
    declared = [{"name": "mass"}]
    first = [
        kept(0, fingerprints) | {"seed": 0, "draws": {"mass": 0.7}},
        {"seed": 1, "outcome": "failure", "draws": {"mass": 1.3}},
        {"seed": 2, "episode_status": "lost", "fingerprint": fingerprints[1], "draws": {"mass": 0.9}},
    ]
    write_provenance(tmp_path, first, declared, status="crashed")
    second = [
        first[1] | {"attempt_index": 3},
        kept(1, fingerprints) | {"attempt_index": 4, "seed": 2, "draws": {"mass": again}},
    ]
    write_provenance(tmp_path, second, declared, run_id="later", **LATER)
    assert alarms(tmp_path) == expected


def test_a_run_that_used_up_its_attempts(course):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["requested"].update(successful_episodes=10, max_attempts=8)
        sidecar["summary"]["complete"] = False
    finding = only("run-incomplete", course)
    assert "8 attempts gave 6 kept successes of the 10 asked for" in finding.message
    assert finding.evidence == ["it used up its 8 attempts"]


def test_a_crashed_run_names_the_attempt_that_was_running(tmp_path):
    write_draws(tmp_path, {}, 2, run={"status": "recording"}, outcome=["success", "running"])
    assert only("run-incomplete", tmp_path).attempts == [1]


def test_kept_failures_count_on_the_training_side(tmp_path):
    root = course_dataset(tmp_path, keep_failures=True)
    assert only("failure-in-training", root).episodes == [1, 4]
    assert findings_of("failure-in-training", root, eval="1,4", claim="in-distribution") == []
    (root / SIDECAR).unlink()
    assert findings_of("failure-in-training", root)[0].episodes == [1, 4]


def test_a_failure_without_its_prefix(course):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["attempts"][2]["success"] = False
    assert only("failure-saved-as-success", course).episodes == [1]


def test_a_success_with_the_prefix(course):
    retask(course, ["pick", "pick", "FAILED: pick", "pick", "pick", "pick"])
    assert only("failure-saved-as-success", course).episodes == [2]


@pytest.mark.parametrize(
    ("fields", "flags", "expected"),
    [
        ({"failure_reason": "dropped"}, [1, 1], ["failure-saved-as-success"]),
        ({"metrics": {"is_success": 0}}, [1, 1], ["failure-saved-as-success"]),
        ({}, [1, 0], ["failure-saved-as-success"]),
        ({"outcome": "failure"}, [1, 0], ["failure-in-training"]),
        ({"metrics": {"is_success": 1, "distance": 0}}, [0, 0], []),
    ],
)
def test_a_record_that_contradicts_its_outcome(tmp_path, fields, flags, expected):
    episodes = [
        values | {"next.success": (np.arange(30)[:, None] == 29) & bool(flag)}
        for values, flag in zip(trajectories(2), flags, strict=True)
    ]
    fingerprints = write_dataset(tmp_path, episodes)
    write_provenance(tmp_path, [kept(0, fingerprints), kept(1, fingerprints) | fields])
    assert alarms(tmp_path) == expected
