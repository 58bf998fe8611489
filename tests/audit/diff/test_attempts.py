"""The figures that `diff` gives for attempts."""

import pytest

from dr_audit.audit.analyses.diff.results import Diff
from dr_audit.schemas import Group
from support import run_json
from support.synthetic import kept, trajectories, write_dataset, write_provenance


def recorded(root, runs=1, change=lambda index, attempt: attempt):
    """Ten attempts a run. The first run made the episodes."""
    fingerprints = write_dataset(root, trajectories(10, 5))
    for run in range(runs):
        attempts = [
            change(i, {"seed": i, "draws": {"x": {"value": i / 10}}}) | ({} if run else kept(i, fingerprints))
            for i in range(10)
        ]
        write_provenance(root, attempts, [{"name": "x"}], run_id=f"run-{run}")
    return root


def differences(a, b):
    return [(d.subject, d.note) for d in Diff.model_validate(run_json("diff", a, b)).differences]


def test_attempts_recorded_twice_pair_off_one_to_one(tmp_path):
    once, twice = recorded(tmp_path / "once"), recorded(tmp_path / "twice", runs=2)
    note = "by seed, draws and outcome, {} are only in A and {} only in B"
    assert differences(once, twice) == [("attempts", note.format(0, 10))]
    assert differences(twice, once) == [("attempts", note.format(10, 0))]
    assert differences(twice, recorded(tmp_path / "again", runs=2)) == []


@pytest.mark.parametrize(
    ("subject", "added"),
    [
        ("read-backs", lambda i: {"draws": {"x": {"value": i / 10, "read_back": i / 10}}}),
        ("buckets", lambda i: {"draws": {"x": {"value": i / 10, "bucket": "low"}}}),
        ("metrics", lambda i: {"metrics": {"reward": 1.0}}),
        ("groups", lambda i: {"groups": [Group(seed=4)]}),
        ("levels", lambda i: {"level": 0}),
        ("tasks", lambda i: {"task": "pick"}),
    ],
)
def test_a_detail_is_named_and_is_no_other_attempt(tmp_path, subject, added):
    b = recorded(tmp_path / "b", change=lambda i, attempt: attempt | (added(i) if i < 7 else {}))
    assert differences(recorded(tmp_path / "a"), b) == [
        (subject, "they differ in 7 of the 10 attempts that both have")
    ]


def test_the_order_of_metrics_is_no_difference(tmp_path):
    a, b = (
        recorded(
            tmp_path / names,
            change=lambda _, attempt, names=names: attempt | {"metrics": dict.fromkeys(names, 1)},
        )
        for names in ("pq", "qp")
    )
    assert differences(a, b) == []


def test_the_same_attempts_on_other_episodes(tmp_path):
    b = recorded(tmp_path / "b", change=lambda i, _: {"seed": 9 - i, "draws": {"x": (9 - i) / 10}})
    assert differences(recorded(tmp_path / "a"), b) == [
        ("records of equal episodes", "they differ in seed, draws or outcome")
    ]
