"""Draws that stay on disk give the same answers as those in memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dr_audit import audit
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.provenance import recorded
from dr_audit.audit.sources.provenance.draws import LargeRun
from dr_audit.schemas import Attempt, Draw, Group, Run, Uniform
from dr_audit.schemas.arrow import arrow_schema, conform, to_table
from dr_audit.schemas.store import RunRecords, read_run, write_run
from support.synthetic import kept, trajectories, write_dataset, write_provenance

PARAMETERS = [
    {"name": "friction", "distribution": Uniform(low=0, high=1)},
    {"name": "wood", "category": "appearance", "when": "build"},
    {"name": "push", "when": "event"},
]


def draws_file(root, run):
    return root / f"meta/provenance/{run}/draws.parquet"


def rewrite(path, change=lambda table: table):
    pq.write_table(change(pq.read_table(path)), path, row_group_size=7, write_page_checksum=True)


@pytest.fixture
def root(tmp_path):
    """Two runs with the same attempt indices, and seven draws in each row group."""
    fingerprints, random = write_dataset(tmp_path, trajectories(12)), np.random.default_rng(0)
    for number, run in enumerate("ab"):
        attempts = [
            (kept(6 * number + index // 2, fingerprints) if index % 2 else {"outcome": "failure"})
            | {
                "seed": 100 * number + index,
                "groups": [Group(index=index // 4, seed=10 * number + index // 4)],
            }
            | {"draws": {"friction": random.random(), "wood": ["oak", "ash", run][index // 4]}}
            for index in range(12)
        ]
        attempts[3]["draws"]["push"] = {"value": 2.0, "frame": 5}
        write_provenance(tmp_path, attempts, PARAMETERS, run_id=run)
        rewrite(draws_file(tmp_path, run))
    return tmp_path


@pytest.fixture
def on_disk(monkeypatch):
    return lambda: monkeypatch.setattr(recorded, "_HELD_BYTES", 0)


def answers(root):
    data = audit.open(root, eval="4:12", claim="ood")
    views = ["attempts", "draws", "groups", "draws WHERE parameter = 'wood' AND attempt > 10"]
    return [
        *(data.sql(f"FROM {view} ORDER BY ALL").to_pylist() for view in views),
        *(data.sql(query).to_pylist() for query in ("SELECT count(*) FROM draws", "FROM draws LIMIT 1")),
        *(data.check(), data.triage(), data.show(), data.show(attempt=15)),
        [records.draws.to_pylist() for records in data.catalog.provenance.records],
    ]


@pytest.mark.parametrize("has_orphans", [False, True])
def test_every_answer_is_the_same(root, on_disk, has_orphans):
    if has_orphans:
        orphan = to_table(Draw, [Draw(run_id="a", attempt_index=12, parameter="ghost", value=1)])
        rewrite(draws_file(root, "a"), lambda table: pa.concat_tables([table, orphan]))
    in_memory = answers(root)
    on_disk()
    assert all(isinstance(records, LargeRun) for records in open_catalog(root).provenance._loaded)
    assert answers(root) == in_memory
    assert in_memory[4] == [{"count_star()": 50}]


def test_damage_in_a_late_row_group_is_found_on_opening(root, on_disk):
    path = draws_file(root, "b")
    column = pq.read_metadata(path).row_group(3).column(4)
    content = bytearray(path.read_bytes())
    content[column.dictionary_page_offset + column.total_compressed_size - 1] ^= 0xFF
    path.write_bytes(content)
    on_disk()
    (finding,) = open_catalog(root).provenance.findings
    assert (finding.rule, finding.files) == ("provenance-unreadable", ["meta/provenance/b/draws.parquet"])


def test_draws_that_were_replaced_are_never_mixed_with_the_old_attempts(root, on_disk):
    on_disk()
    data, stale = audit.open(root), open_catalog(root)
    assert len(data.sql("FROM draws")) == 50
    rewrite(draws_file(root, "a"), lambda table: table[:5])
    with pytest.raises(audit.AuditError, match="has changed since the dataset was opened"):
        stale.table("FROM draws")
    assert len(data.sql("FROM draws")) == 30


def test_attempts_in_a_row_share_a_group_only_while_they_say_the_same(tmp_path):
    looks = {0: (1, 0.25), 1: (1, 0.25), 5: (1, 0.25), 6: (1, 0.75), 7: (None, 0.75), 8: (1, 0.25)}
    attempts = [
        {"attempt_index": index, "groups": [Group(seed=seed)] if seed else [], "draws": {"hue": hue}}
        for index, (seed, hue) in looks.items()
    ]
    write_provenance(tmp_path, attempts, [{"name": "hue", "category": "appearance", "when": "build"}])
    catalog = open_catalog(tmp_path)
    grouped = catalog.rows("SELECT attempt, id FROM groups ORDER BY attempt")
    assert {row["attempt"]: row["id"] for row in grouped} == {0: 0, 1: 0, 5: 0, 6: 1, 7: 1, 8: 0}
    assert catalog.column("SELECT appearance FROM attempts") == [0, 0, 0, 1, 1, 0]


def test_a_column_has_the_earliest_draw_of_the_commoner_kind(tmp_path):
    drawn = [(0, 9, 1.0), (0, 2, 2.0), (1, 0, 3.0), (1, None, 4.0), (2, None, "off"), (3, 4, 5.0)]
    draws = [
        Draw(run_id="a", attempt_index=at, parameter="gust", frame=frame, **{kind: value})
        for at, frame, value in drawn
        for kind in ["label" if isinstance(value, str) else "value"]
    ]
    attempts = [Attempt(run_id="a", attempt_index=index, outcome="success") for index in range(5)]
    run = Run(run_id="a", collector="test", status="complete")
    write_run(
        tmp_path / "meta/provenance/a",
        RunRecords(run, [], to_table(Attempt, attempts), to_table(Draw, draws)),
    )
    assert open_catalog(tmp_path).column("SELECT gust FROM attempts") == [2.0, 4.0, None, 5.0, None]


@pytest.mark.parametrize("metrics", [[None, None], [[], []], [None, []], [[], [("height", 1.0)]]])
def test_the_empty_columns_of_many_attempts_are_read_as_they_were_written(tmp_path, metrics):
    count = 10_000
    columns = {"run_id": ["a"] * count, "attempt_index": np.arange(count), "outcome": ["success"] * count}
    columns["metrics"] = pa.array(metrics * (count // 2), arrow_schema(Attempt).field("metrics").type)
    attempts = conform(Attempt, pa.table(columns))
    write_run(tmp_path, RunRecords(Run(run_id="a", collector="test", status="complete"), [], attempts))
    assert read_run(tmp_path).attempts.equals(attempts)
