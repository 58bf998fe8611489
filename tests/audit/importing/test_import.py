"""Importing a table from start to end: what is written, and what a second import does to it."""

import shutil

import numpy as np
import pytest

from dr_audit import audit
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources import writing
from dr_audit.schemas.locks import sole_recorder
from support import run, run_json
from support.audits import alarms
from support.importing import LENGTHS, attempt_rows, bare_dataset, episodes_of, files_of, query, write_csv
from support.synthetic import kept, write_dataset, write_provenance


@pytest.fixture
def root(tmp_path):
    return bare_dataset(tmp_path / "data")


@pytest.fixture
def table(tmp_path):
    return write_csv(tmp_path / "attempts.csv", attempt_rows())


def test_a_table_becomes_ordinary_provenance(root, tmp_path):
    table = write_csv(tmp_path / "log.csv", attempt_rows()[::-1])
    report = run_json("import", root, "--from", table)
    assert (report["tied"], report["written"], report["sources"][0]["tied_by"]) == (6, True, {"index": 6})
    assert query(
        root, "SELECT seed, episode_index, outcome, tied_by, friction FROM attempts ORDER BY 1 LIMIT 4"
    ) == [
        (100, 0, "success", "index", 0.5),
        (101, 1, "success", "index", 0.5625),
        (102, None, "failure", None, 0.625),
        (103, 2, "success", "index", 0.6875),
    ]
    assert alarms(root, eval="4,5") == []
    assert audit.open(root).triage().outcomes == {"success": 6, "failure": 2}
    assert str(tmp_path).encode() not in b"".join(content for content, _ in files_of(root).values())


def test_check_finds_the_leaks_that_a_table_shows(root, tmp_path):
    rows = [{"episode": e, "seed": e % 5, "appearance_seed": e // 2} for e in range(6)]
    audit.import_(root, write_csv(tmp_path / "log.csv", rows))
    assert {"seed-leak", "group-leak"} <= set(alarms(root, eval="3,5", claim="held-out"))
    summary = audit.open(root).show()
    assert (summary.outcomes, summary.success_rate) == ({"unknown": 6}, None)
    assert audit.open(root).triage().success.total == 0
    assert audit.open(root).show(episode=3).failures_before == []


def test_draws_are_tested_without_outcomes_and_a_sorted_table_is_no_drift(tmp_path):
    declare = tmp_path / "declare.toml"
    declare.write_text('friction.distribution = { kind = "uniform", low = 0, high = 1 }')
    for name, high, expected in (("even", 1, []), ("narrow", 0.3, ["draw-distribution"])):
        values = np.sort(np.random.default_rng(0).uniform(0, high, 100))
        table = write_csv(tmp_path / "log.csv", [{"seed": n, "friction": v} for n, v in enumerate(values)])
        audit.import_(tmp_path / name, table, declare=declare)
        assert alarms(tmp_path / name) == expected


def test_a_dry_run_and_a_second_import_change_nothing(root, table, tmp_path):
    before = files_of(root)
    assert run("import", root, "--from", table, "--dry-run").exit_code == 0
    assert files_of(root) == before
    twin = shutil.copytree(root, tmp_path / "twin")
    audit.import_(root, [table, table])
    before = files_of(root)
    assert "already up to date" in run("import", root, "--from", table).stdout
    assert files_of(root) == before
    audit.import_(twin, table)
    assert audit.open(twin).show().fingerprint == audit.open(root).show().fingerprint


def test_a_corrected_table_replaces_the_import_and_keeps_labels(root, table, tmp_path):
    audit.import_(root, table)
    labels = open_catalog(root).labels
    for attempt, label in ((1, "kept"), (2, "slipped"), (5, "gone")):
        labels.set([attempt], "label", label)
    rows = [row | {"friction": 2 * row["friction"]} for row in attempt_rows()[::-1] if row["seed"] != 105]
    report = audit.import_(root, write_csv(tmp_path / "better.csv", rows))
    assert (report.replaced, report.labels, report.exit_status) == (["attempts.csv"], 2, 0)
    assert [finding.rule for finding in report.findings] == ["labels-left"]
    labelled = "SELECT seed, label, friction FROM labelled_attempts WHERE label NOT NULL ORDER BY 1"
    assert query(root, labelled) == [(101, "kept", 1.125), (102, "slipped", 1.25)]
    assert len(list((root / "meta/provenance").iterdir())) == 1
    audit.import_(root, table)
    assert [row[1] for row in query(root, labelled)] == ["kept", "slipped", "gone"]


def test_shards_of_one_name_add_up(root, tmp_path):
    statuses = []
    for folder, rows in (("a", attempt_rows()[:4]), ("b", attempt_rows()[4:])):
        (tmp_path / folder).mkdir()
        statuses.append(
            run("import", root, "--from", write_csv(tmp_path / folder / "log.csv", rows)).exit_code
        )
    assert statuses == [1, 0]
    assert query(root, "SELECT count(*), count(episode_index) FROM attempts") == [(8, 6)]


def test_a_new_folder_holds_attempts_alone(table, tmp_path):
    folder = tmp_path / "new" / "attempts"
    assert run("import", folder, "--from", table, "--dry-run").exit_code == 0
    assert not folder.parent.exists()
    assert run("import", folder, "--from", table).exit_code == 0
    audit.import_(folder, shutil.copy(table, tmp_path / "renamed.csv"))
    audit.import_(folder, write_csv(tmp_path / "more.csv", [{"seed": 100, "success": 1}]))
    assert query(folder, "SELECT count(*), count(episode_index), count(tied_by) FROM attempts") == [(9, 0, 0)]
    assert alarms(folder) == ["seed-reused"]
    refused = run("import", tmp_path, "--from", table)
    assert (refused.exit_code, "not a LeRobot dataset" in refused.stderr) == (2, True)


def test_recorded_provenance_is_never_replaced(tmp_path, table):
    root = tmp_path / "data"
    fingerprints = write_dataset(root, episodes_of(LENGTHS))
    write_provenance(root, [kept(index, fingerprints) for index in range(2)])
    before = files_of(root)
    with pytest.raises(audit.AuditError, match="episodes 0, 1, whose provenance was recorded"):
        audit.import_(root, table)
    assert files_of(root) == before
    assert audit.import_(root, write_csv(table, attempt_rows()[2:])).exit_status == 0
    assert before.items() <= files_of(root).items()
    assert query(root, "SELECT tied_by FROM episodes") == [("content",)] * 2 + [("index",)] * 4


def test_an_import_waits_for_no_writer_and_survives_a_full_disk(root, table, monkeypatch):
    audit.import_(root, table)
    write_csv(table, [row | {"seed": row["seed"] + 50} for row in attempt_rows()])
    with sole_recorder(root), pytest.raises(audit.AuditError, match="is writing"):
        audit.import_(root, table)

    def full(*_):
        raise OSError(28, "No space left on device")

    for step, seed in (("_sync", 100), ("shutil.move", 150)):
        with monkeypatch.context() as patch, pytest.raises(audit.AuditError, match="No space"):
            patch.setattr(f"{writing.__name__}.{step}", full)
            audit.import_(root, table)
        assert query(root, "SELECT min(seed), count(*), count(episode_index) FROM attempts") == [(seed, 8, 6)]
    audit.import_(root, table)
    assert query(root, "SELECT min(seed), count(*) FROM attempts") == [(150, 8)]


def test_imported_provenance_is_relinked_after_an_edit(root, table, tmp_path):
    audit.import_(root, table)
    edited = tmp_path / "edited"
    write_dataset(edited, episodes_of(LENGTHS)[2:])
    assert audit.open(edited).relink(root).exit_status == 0
    assert query(edited, "SELECT seed FROM episodes") == [(103,), (104,), (106,), (107,)]
    with pytest.raises(audit.AuditError, match="no record can be tied"):
        audit.import_(edited, table)


def test_declarations(root, tmp_path):
    extra = {"cube.x": 0.1, "cube.y": 0.2, "reward": 3, "host": "a"}
    table = write_csv(tmp_path / "log.csv", [row | extra for row in attempt_rows()])
    declare = tmp_path / "declare.toml"
    declare.write_text("""
        friction = { category = "physics", distribution = { kind = "uniform", low = 0.5, high = 0.8 } }
        reward.use = "metric"
        host.use = "ignore"
        [cube]
        category = "geometry"
        [cube.y]
        unit = "m"
    """)
    audit.import_(root, table, declare=declare)
    assert query(root, "SELECT name, category, high, unit FROM parameters") == [
        ("friction", "physics", 0.8, None),
        ("cube.x", "geometry", None, None),
        ("cube.y", "geometry", None, "m"),
    ]
    assert query(root, "SELECT DISTINCT metrics['reward'] FROM attempts") == [(3,)]
    assert "draw-out-of-range" in alarms(root)
    for text, complaint in {
        'fricton.unit = "m"': "did you mean friction",
        'friction.category = "slippery"': "declare.toml: friction.category",
        'host.use = "metric"': "has names in it",
        "friction = 3": "must be a table",
        "[friction": "cannot read",
    }.items():
        declare.write_text(text)
        with pytest.raises(audit.AuditError, match=complaint):
            audit.import_(root, table, declare=declare)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--from", "absent.csv"], "absent.csv does not exist"),
        (["--from", "book.xlsx"], "save it as CSV"),
        (["--from", "attempts.csv", "--as", "tabel"], "did you mean table"),
        (["--from", "attempts.csv", "--map", "seed"], "ROLE=COLUMN"),
        (["--from", "attempts.csv", "--map", "sed=seed"], "sed is not one of the roles"),
        (["--from", "attempts.csv", "--map", "seed=sead"], "no column sead (did you mean seed?)"),
        (["--from", "attempts.csv", "--map", "episode_index="], "a place in a file is no evidence"),
        (["--from", "attempts.csv", "--as", "columns"], "from the dataset itself"),
        ([], "no extra column"),
    ],
)
def test_bad_input_changes_nothing(root, table, monkeypatch, arguments, complaint):
    monkeypatch.chdir(root.parent)
    table.with_name("book.xlsx").write_bytes(b"PK")
    before = sorted(root.rglob("*"))
    result = run("import", root, *arguments)
    assert (result.exit_code, complaint in result.stderr) == (2, True), result.stderr
    assert sorted(root.rglob("*")) == before


def test_each_workers_table_may_have_the_same_name(tmp_path):
    for worker, seeds in (("a", [1, 2]), ("b", [3, 4]), ("a", [1, 2, 5])):
        (tmp_path / worker).mkdir(exist_ok=True)
        rows = [{"seed": seed, "success": True, "mass": seed / 7} for seed in seeds]
        audit.import_(tmp_path / "all", write_csv(tmp_path / worker / "attempts.csv", rows))
    assert query(tmp_path / "all", "SELECT seed FROM attempts ORDER BY 1") == [(n,) for n in range(1, 6)]
