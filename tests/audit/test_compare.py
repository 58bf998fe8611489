import numpy as np
import pytest

from dr_audit.audit.analyses.comparison import AttemptIn, compare, most_similar_success
from dr_audit.audit.catalog import open_catalog
from support import FIXTURES, SAMPLES
from support.synthetic import kept, trajectories, write_dataset, write_provenance


def attempts_of(root, episodes, draws=None):
    fingerprints = write_dataset(root, episodes)
    write_provenance(
        root, [kept(i, fingerprints) | {"draws": draws[i] if draws else {}} for i in range(len(episodes))]
    )
    catalog = open_catalog(root)
    return [AttemptIn(catalog, attempt) for attempt in range(len(episodes))]


def changed(values, rows, column, by):
    state = values["observation.state"].copy()
    state[rows, column] += by
    return values | {"observation.state": state}


def test_the_most_similar_success_is_near_in_every_range_and_has_the_same_task(tmp_path):
    rows = [
        ("failure", "lift", 500, 0.10),
        ("success", "lift", 501, 0.90),  # nearest only if the units are mixed
        ("success", "push", 500, 0.10),
        ("failure", "lift", 500, 0.10),
        ("success", "lift", 530, 0.12),
        ("success", "lift", 900, 0.10),
    ]
    write_provenance(
        tmp_path, [{"outcome": o, "task": t, "draws": {"force": f, "gap": g}} for o, t, f, g in rows]
    )
    assert most_similar_success(open_catalog(tmp_path), 0) == 4


def test_an_attempt_is_not_its_own_most_similar_success(tmp_path):
    write_provenance(tmp_path, [{}, {"outcome": "failure"}])
    assert [most_similar_success(open_catalog(tmp_path), attempt) for attempt in (0, 1)] == [None, 0]


def test_only_differing_draws_are_listed_the_largest_first(tmp_path):
    draws = [{"same": 1.0, "near": 1.0, "far": 0.0}, {"same": 1.0, "near": 1.1, "far": 1.0}, {"near": 9.0}]
    first, second, _ = attempts_of(tmp_path, list(trajectories(3)), draws)
    assert [(d.parameter, d.first, d.second) for d in compare(first, second).differences] == [
        ("far", 0, 1),
        ("near", 1, 1.1),
    ]


@pytest.mark.parametrize(
    ("column", "by", "tolerance", "frame"),
    [
        (2, 0.3, None, 17),
        (2, 0.002, None, None),
        (2, 0.002, 1e-4, 17),
        (2, np.nan, None, 17),
        (2, 0, 0, None),
    ],
)
def test_trajectories_part_where_a_gap_first_shows(tmp_path, column, by, tolerance, frame):
    (values,) = trajectories(1)
    (first,) = attempts_of(tmp_path / "a", [values])
    (second,) = attempts_of(tmp_path / "b", [changed(values, slice(17, None), column, by)])
    parting = compare(first, second, tolerance).parting
    assert (parting.frame, parting.series) == (frame, frame and "observation.state.2")


def test_an_attempt_that_only_ends_sooner_parts_at_its_end(tmp_path):
    (values,) = trajectories(1)
    first, second = attempts_of(tmp_path, [values, {key: rows[:20] for key, rows in values.items()}])
    assert str(compare(first, second).parting) == "the trajectories agree until one ends, after 20 frames"


def test_a_failure_is_compared_by_its_trace_if_it_has_one():
    pusht, heavy = open_catalog(SAMPLES / "pusht"), open_catalog(FIXTURES / "heavy_banana")
    failure = pusht.value("SELECT min(attempt) FROM attempts WHERE outcome = 'failure'")
    parting = compare(
        AttemptIn(pusht, failure), AttemptIn(pusht, most_similar_success(pusht, failure))
    ).parting
    assert parting.frame_counts[0] == 100 and parting.series
    assert (
        compare(AttemptIn(heavy, 0), AttemptIn(heavy, 2)).no_parting_because
        == "attempt 0 has no recorded trajectory"
    )
