"""`--where` and the SPLIT options."""

import numpy as np
import pyarrow.csv
import pytest
from pytest import approx

from dr_audit import audit
from support import run, run_json
from support.synthetic import kept, trajectories, write_dataset, write_provenance


@pytest.fixture(scope="module")
def two_tasks(tmp_path_factory):
    """Lifts fail when heavy, and slides when smooth."""
    root, rng = tmp_path_factory.mktemp("two_tasks") / "data", np.random.default_rng(0)
    mass, friction, lifts = rng.random(900), rng.random(900), np.arange(900) % 2 == 0
    succeeded = np.where(lifts, rng.random(900) > 0.85 * mass, friction > 0.3)
    fingerprints = write_dataset(root, trajectories(succeeded.sum(), length=2, width=2))
    ends = [
        kept(int(episode), fingerprints) if good else {"outcome": "failure"}
        for good, episode in zip(succeeded, np.cumsum(succeeded) - 1, strict=True)
    ]
    rows = zip(ends, mass, friction, lifts, strict=True)
    write_provenance(
        root,
        [
            end | {"draws": {"mass": m, "friction": f}, "task": ["slide", "lift"][int(t)]}
            for end, m, f, t in rows
        ],
    )
    return root


def weighted(data, path):
    weights = pyarrow.csv.read_csv(path).to_pydict()
    masses = data.sql("SELECT mass FROM episodes ORDER BY episode_index")["mass"].to_numpy()
    return weights, np.average(masses[weights["episode_index"]], weights=weights["weight"])


def test_where_selects_the_attempts_of_every_part_of_the_report(two_tasks, tmp_path):
    data = audit.open(two_tasks)
    slides = run_json("triage", two_tasks, "--where", "task = 'slide'")
    assert [driver["parameter"] for driver in slides["drivers"]] == ["friction"]
    assert slides["yield"]["total"] == sum(slides["outcomes"].values()) == 450
    assert sum(each["attempted"] for each in slides["selection"][0]["bins"]) == 450
    lifts = data.triage(where="task = 'lift'", weights=tmp_path / "w.csv")
    assert [driver.parameter for driver in lifts.drivers] == ["mass"]
    weights, mean = weighted(data, tmp_path / "w.csv")
    attempted = data.sql("SELECT avg(mass) FROM attempts WHERE task = 'lift'")[0][0].as_py()
    assert (len(weights["weight"]), mean) == (lifts.success.count, approx(attempted, abs=0.02))
    assert data.triage().success.total == 900


def test_weights_restore_what_was_attempted_outside_a_held_out_range(two_tasks, tmp_path):
    data = audit.open(two_tasks)
    train = data.sql("SELECT episode_index FROM episodes WHERE mass < 0.8")[0].to_pylist()
    report = data.triage(weights=tmp_path / "w.csv", train=train, claim="held-out", hold_out="mass >= 0.8")
    weights, mean = weighted(data, tmp_path / "w.csv")
    assert weights["episode_index"] == train and report.reweighting.episodes == len(train)
    assert np.mean(weights["weight"]) == approx(1)
    assert mean == approx(
        data.sql("SELECT avg(mass) FROM attempts WHERE mass < 0.8")[0][0].as_py(), abs=0.025
    )
    assert report.drivers == data.triage().drivers


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("mass > 9", "no attempt has"),
        ("mass", "not a condition"),
        ("nope > 1", "nope"),
        ("1); --", "not a SQL"),
    ],
)
def test_a_bad_condition_is_refused(two_tasks, where, message):
    result = run("triage", two_tasks, "--where", where)
    assert result.exit_code == 2 and message in result.stderr and "--where" in result.stderr


def test_the_settings_split_concerns_the_weights_alone(two_tasks, tmp_path):
    (settings := tmp_path / "dr-audit.toml").write_text('eval = "9000:9010"')
    data = audit.open(two_tasks, config=settings)
    assert data.triage().drivers
    with pytest.raises(audit.AuditError, match="9000"):
        data.triage(weights=tmp_path / "w.csv")
