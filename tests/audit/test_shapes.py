"""The shape of a dataset changes neither what is found nor how many queries that takes."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from dr_audit import audit
from dr_audit.audit.analyses.diff.records import _FALSE_ALARMS, _plainly_alike
from dr_audit.audit.analyses.triage.rates import Rate
from dr_audit.audit.catalog.database import Database
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.recorder import Recorder
from dr_audit.schemas import Uniform
from support.damage import to_v2
from support.synthetic import trajectories, write_dataset, write_provenance


def with_parameters(root, count, seed):
    draws = np.random.default_rng(seed).random((20, count))
    attempts = [
        {"outcome": "failure" if index % 2 else "success", "draws": {f"p{n}": v for n, v in enumerate(row)}}
        for index, row in enumerate(draws)
    ]
    declared = [{"name": f"p{n}", "distribution": Uniform(low=0, high=1)} for n in range(count)]
    write_provenance(root, attempts, declared)
    return root


@pytest.mark.parametrize("command", ["check", "triage", "diff", "eval", "plan"])
def test_more_parameters_take_no_more_queries(tmp_path, monkeypatch, command):
    queries, cursor = [], Database._cursor
    monkeypatch.setattr(Database, "_cursor", lambda self: queries.append(count) or cursor(self))
    for count in (3, 12):
        a, b = (with_parameters(tmp_path / f"{count}-{seed}", count, seed) for seed in (0, 1))
        planned = {"output": tmp_path / f"{count}.json", "episodes": 5, "rollouts": b}
        options = {"diff": {"other": b}, "eval": {"rollouts": b}, "plan": planned}
        getattr(audit.open(a), command)(**options.get(command, {}))
    assert 0 < queries.count(12) <= queries.count(3)


@pytest.fixture
def episode_files(tmp_path):
    fingerprints = write_dataset(tmp_path, trajectories(4), episode_stats=True)
    return sorted(to_v2(tmp_path).glob("data/*/*.parquet")), dict(enumerate(fingerprints))


def test_small_files_share_a_batch(tmp_path, episode_files):
    dataset = open_dataset(tmp_path)
    assert [batch.episodes for batch in dataset.batches()] == [[0, 1, 2, 3]]
    assert dataset.fingerprints == episode_files[1]


def test_one_file_of_another_width_hides_no_values_of_the_others(tmp_path, episode_files):
    for episode, path in enumerate(episode_files[0]):
        table = pq.read_table(path)
        actions = [row[: 8 if episode == 2 else 9] for row in table["action"].to_pylist()]
        pq.write_table(table.drop_columns("action").append_column("action", pa.array(actions)), path)
    batches = open_dataset(tmp_path).batches()
    assert [values["action"].shape[1] for batch in batches for _, values in batch.each_episode()] == [
        9,
        9,
        8,
        9,
    ]


def test_a_recorder_resumes_the_latest_whole_run_and_reuses_no_index(tmp_path):
    for run_id, day, index in (("c", 1, 7), ("a", 2, 3), ("b", 3, 4)):
        started = datetime(2025, 1, day, tzinfo=UTC)
        write_provenance(tmp_path, [{"attempt_index": index}], run_id=run_id, started_at=started)
    (tmp_path / "meta/provenance/b/draws.parquet").write_bytes(b"PAR1")
    with Recorder(tmp_path, target_episodes=2) as recorder:
        assert (recorder.run.resumes, recorder.next_attempt_index) == ("a", 8)
    assert recorder.run.status == "complete"


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (0, 9), (3, 10), (999, 1000)])
def test_the_interval_of_a_rate_is_wilson_s(count, total):
    rate = Rate.of(count, total)
    assert (rate.low, rate.high) == pytest.approx(
        stats.binomtest(count, total).proportion_ci(method="wilson")
    )


@pytest.mark.parametrize("sizes", [(1, 900), (2, 900), (3, 50), (200, 150)])
def test_draws_that_are_plainly_alike_could_not_have_raised_an_alarm(sizes):
    a, b = (np.linspace(0, 1, size) for size in sizes)
    alike = [shift for shift in np.linspace(-1.1, 1.1, 45) if _plainly_alike(a + shift, b)]
    assert bool(alike) == (min(sizes) > 1)
    assert all(stats.ks_2samp(a + shift, b).pvalue > _FALSE_ALARMS for shift in alike)
