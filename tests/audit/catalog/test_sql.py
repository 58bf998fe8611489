import csv
import io

import pytest

from dr_audit.audit.catalog import QueryError, open_catalog
from dr_audit.schemas import Group
from support import DATA, run, run_json
from support.synthetic import trajectories, write_dataset, write_provenance


@pytest.fixture
def bare(tmp_path):
    write_dataset(tmp_path, trajectories(1))
    return tmp_path


def appearances(root):
    return open_catalog(root).column("SELECT appearance FROM attempts ORDER BY attempt")


def test_views_join_frames_to_draws(heavy):
    query = """
        SELECT count(*) AS frames, round(max(mass_ratios.011_banana), 2) AS heaviest
        FROM frames JOIN episodes USING (episode_index)"""
    assert run_json("sql", heavy, query) == [{"frames": 528, "heaviest": 2.17}]


@pytest.mark.parametrize("view", ["runs", "parameters", "attempts", "draws", "groups", "episodes", "frames"])
@pytest.mark.parametrize("output_format", ["text", "json", "csv"])
def test_every_view_prints_with_provenance_and_without(l11, depth_ramp, view, output_format):
    for root in (l11, depth_ramp):
        result = run("sql", root, f"FROM {view} LIMIT 3", "--format", output_format)
        assert (result.exit_code, bool(result.stdout)) == (0, True)


def test_a_seed_keeps_all_64_bits(bare):
    write_provenance(bare, [{"seed": 2**64 - 1}])
    assert run_json("sql", bare, "SELECT seed FROM attempts") == [{"seed": 2**64 - 1}]


def test_a_parameter_cannot_replace_a_column(bare):
    write_provenance(bare, [{"seed": 7, "draws": {"Seed": 0.5, "mode": "wet", "MODE": 2.0}}])
    (row,) = run_json("sql", bare, "FROM attempts")
    assert (row["seed"], row["draw.Seed"], row["MODE"], row["draw.mode"]) == (7, 0.5, 2.0, "wet")


def test_a_group_is_what_built_it_not_its_index(bare):
    for run_id, base in (("a", 1100), ("b", 1101)):
        write_provenance(bare, [{"groups": [Group(index=k, seed=base + k)]} for k in (0, 1)], run_id=run_id)
    write_provenance(bare, [{"groups": [Group(index=0, seed=1100)]}], run_id="c", collector="another")
    assert appearances(bare) == [0, 1, 1, 2, 3]


def test_recorded_draws_tell_apart_groups_with_one_seed(bare):
    hue = {"name": "hue", "category": "appearance", "when": "build"}
    for run_id, drawn in (("a", 0.1), ("b", 0.1), ("c", 0.7)):
        write_provenance(
            bare, [{"groups": [Group(index=0, seed=5)], "draws": {"hue": drawn}}], [hue], run_id=run_id
        )
    assert appearances(bare) == [0, 0, 1]


def test_equal_appearance_draws_make_a_group_where_none_is_named(bare):
    attempts = [{"draws": {"hue": hue, "mass": mass}} for mass, hue in enumerate([0.1, 0.7, 0.1])]
    write_provenance(bare, attempts, [{"name": "hue", "category": "appearance"}, {"name": "mass"}])
    assert appearances(bare) == [0, 1, 0]


def test_draws_are_hashed_by_kind_and_in_single_precision(bare):
    drawn = [(0.1, 2.0), (0.10000000149011612, 2.0), (0.1, 3.0), (0.7, 2.0)]
    attempts = [{"draws": {"hue": hue, "mass": mass}} for hue, mass in drawn]
    write_provenance(bare, attempts, [{"name": "hue", "category": "appearance"}, {"name": "mass"}])
    first, *others = open_catalog(bare).rows("FROM draw_hashes(draws) ORDER BY attempt")
    equal = [
        [kind for kind in ("exact", "visual", "physical") if each[kind] == first[kind]] for each in others
    ]
    assert equal == [["visual", "physical"], ["visual"], ["physical"]]


@pytest.mark.parametrize(
    "query",
    [
        "COPY attempts TO '{folder}/out.csv'",
        "SELECT 1; COPY attempts TO '{folder}/out.csv'",
        "ATTACH '{folder}/out.db'",
        "DROP TABLE attempts",
        "SET enable_external_access = true",
        "FROM read_text('{folder}/secret.txt')",
        "FROM glob('{folder}/*')",
        "SELECT nothing FROM attempts",
        "",
    ],
)
def test_a_query_reaches_only_the_views(l11, tmp_path, query):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "secret.txt").write_text("secret")
    result = run("sql", l11, query.format(folder=folder))
    assert (result.exit_code, result.stdout) == (2, "")
    assert [path.name for path in folder.iterdir()] == ["secret.txt"]


def test_an_expression_cannot_break_out_of_its_place(l11):
    catalog = open_catalog(l11)
    assert (
        catalog.value(f"SELECT count(*) FROM attempts WHERE {catalog.user_expression('seed > 1101 -- late')}")
        == 2
    )
    for text in ("true) OR (true", "1); DROP TABLE attempts; SELECT (1", "1, 2"):
        with pytest.raises(QueryError):
            catalog.user_expression(text)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(l11):
    text = run("sql", l11, "SELECT '=1+1' AS a, -2 AS b, 'x,\"y\"' AS c", "--format", "csv").stdout
    assert list(csv.reader(io.StringIO(text))) == [["a", "b", "c"], ["'=1+1", "-2", 'x,"y"']]


def test_json_has_no_nan_and_loses_no_column(l11):
    assert run_json("sql", l11, "SELECT 'nan'::DOUBLE AS a, sum(1) AS a") == [{"a": None, "a_1": 1}]


def test_a_query_that_reaches_a_damaged_page_names_the_file(tmp_path):
    write_dataset(tmp_path, trajectories(3))
    content = (tmp_path / DATA).read_bytes()
    (tmp_path / DATA).write_bytes(content[:4] + b"\xff" * 96 + content[100:])
    catalog = open_catalog(tmp_path)
    assert catalog.value("SELECT count(action) FROM frames") == 90
    with pytest.raises(QueryError, match=rf"^{DATA} cannot be read \([^()]*\)$"):
        catalog.table("FROM frames")
