import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dr_audit.audit.analyses.bins import cut
from dr_audit.audit.analyses.coverage import coverage, coverage_columns
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.catalog.database import Database
from support import FIXTURES, SAMPLES, run, run_json
from support.leaks import recorded
from support.synthetic import randomized_dataset, trajectories, write_dataset

HEAVY, PUSHT, MASS = FIXTURES / "heavy_banana", SAMPLES / "pusht", "mass_ratios.011_banana"


def counts(atlas):
    return [cell["count"] for cell in atlas["cells"]]


def test_a_draw_is_counted_over_its_requested_range():
    assert counts(run_json("coverage", HEAVY, "--by", MASS, "--bins", 6)) == [6, 7, 2, 1, 0, 0]
    assert counts(run_json("coverage", HEAVY, "--by", MASS, "--bins", 6, "--count", "attempts")) == [
        6,
        7,
        3,
        5,
        2,
        3,
    ]
    assert counts(run_json("coverage", HEAVY, "--by", MASS, "--bins", 2, "--count", "frames")) == [
        15 * 33,
        33,
    ]


def test_empty_cells_are_little_evidence_and_never_impossible():
    text = run("coverage", HEAVY, "--by", MASS, "--bins", 6).stdout
    assert "Little recorded evidence: 4 of 6 cells" in text
    assert f"{MASS} 2.5 to 3.5  none" in text
    assert "impossible" not in text


def test_frames_are_counted_as_numpy_counts_them_and_cells_lead_to_their_episodes():
    catalog = open_catalog(PUSHT)
    atlas = coverage(catalog, ["action.x", "action[2]"], bins=[5, 3])
    edges = [[*(each.low for each in axis.bins), axis.bins[-1].high] for axis in atlas.axes]
    each = {
        e: np.histogram2d(*catalog.dataset.values(e)["action"].T, edges)[0] for e in catalog.dataset.episodes
    }
    assert atlas.unit == "frames"
    for (x, y), expected in np.ndenumerate(sum(each.values())):
        cell = atlas.cell(x, y)
        assert (cell.count, cell.episodes) == (expected, [e for e in each if each[e][x, y]])
        assert cell.sparse == (len(cell.episodes) < 3)


def test_a_window_stays_within_its_episode_and_sees_the_frames_that_the_filter_drops():
    catalog = open_catalog(PUSHT)
    step = coverage(
        catalog, ["frame_index - lag(frame_index) OVER episode AS step"], where="frame_index % 2 = 0"
    )
    assert (step.axes[0].name, [each.label for each in step.axes[0].bins]) == ("step", ["1"])
    assert step.unplaced == len(catalog.dataset.episodes)


def test_failure_reasons_count_attempts():
    atlas = run_json("coverage", PUSHT, "--by", "failure_reason")
    assert (atlas["unit"], atlas["total"]) == ("attempts", run_json("show", PUSHT)["outcomes"]["failure"])


def test_train_is_set_against_eval():
    flags = ["coverage", HEAVY, "--by", MASS, "--bins", 2, "--eval", 13]
    assert [cell["sides"] for cell in run_json(*flags)["cells"]] == [
        {"train": 15, "eval": 0},
        {"train": 0, "eval": 1},
    ]
    assert "Evaluated, with nothing in train: 1 cell" in run(*flags, "--by", "task").stdout


def test_eval_may_be_another_dataset(tmp_path):
    train, other = randomized_dataset(tmp_path / "a", 8), randomized_dataset(tmp_path / "b", 3, seed=50)
    (cell,) = run_json("coverage", train, "--by", "friction_ratio", "--bins", 1, "--eval-dataset", other)[
        "cells"
    ]
    assert (cell["count"], cell["sides"], cell["episodes"]) == (11, {"train": 8, "eval": 3}, list(range(8)))


def test_labels_can_be_counted(heavy):
    open_catalog(heavy).labels.set([0, 1], "label", "slipped")
    assert counts(run_json("coverage", heavy, "--by", "label")) == [2]


def test_a_dataset_without_provenance_is_counted_and_its_text_stays_text(tmp_path):
    write_dataset(tmp_path, trajectories(4), tasks=("[red]a\x1b[2J", "it's 1 to 2"))
    text = run("coverage", tmp_path, "--by", "task", "--by", "action.0").stdout
    assert text.startswith("120 frames") and "[red]a" in text and "\x1b" not in text


def test_every_offered_column_can_be_counted():
    catalog = open_catalog(PUSHT)
    assert all(coverage(catalog, [column]).total for column in coverage_columns(catalog)[::3])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "name a column with --by: block.offset.x"),
        (["--by", "action"], "such as action.x"),
        (["--by", "action[0]"], "from 1"),
        (["--by", "agent.sped"], "did you mean agent.speed?"),
        (["--by", "action.x", "--count", "attempts"], "only episodes have rows"),
        (["--by", "length", "--where", "length < 0"], "that --where selects"),
        (["--by", "1) FROM frames; DROP TABLE attempts; --"], "not a SQL expression"),
        (["--by", "length"] * 3, "one or two"),
    ],
)
def test_bad_usage_is_refused_in_one_line(flags, complaint):
    result = run("coverage", PUSHT, *flags)
    assert result.exit_code == 2
    assert complaint in result.stderr


@given(
    st.lists(st.none() | st.floats(), max_size=30)
    | st.lists(st.none() | st.text("a'b", max_size=4), max_size=60),
    st.integers(1, 12),
)
def test_a_bins_condition_selects_exactly_its_values(values, count):
    table, database = pa.table({"x": values or pa.array([], pa.float64())}), Database()
    database.attach("t", table)
    binned = cut(table["x"], count)
    selected = [database.value(f"SELECT count(*) FROM t WHERE {each.condition('x')}") for each in binned.bins]
    assert selected == binned.counts()
    assert sum(selected) == sum(isinstance(v, str) or (v is not None and np.isfinite(v)) for v in values)


def test_a_cell_that_is_sparse_in_training_is_listed_with_its_training_episodes(tmp_path):
    root = recorded(tmp_path / "d", 6, tasks=("lift", "push"))
    listed = run("coverage", root, "--by", "task", "--eval", "4").stdout.partition("in training")[2]
    assert listed.split()[:7] == ["task", "lift", "2", "episodes", "episodes", "0,", "2"]


def test_cells_are_as_many_as_the_data_can_fill_unless_bins_are_given():
    catalog, by = open_catalog(SAMPLES / "demo"), ["friction_ratio", MASS]

    def shape(*arguments, **options):
        return [len(axis.bins) for axis in coverage(catalog, *arguments, **options).axes]

    assert shape(by) == shape(by, "frames") == [3, 2]
    assert (shape(by, bins=[8]), shape(by[:1]), shape([by[0], "appearance"])) == ([8, 8], [6], [2, 6])
    assert min(shape(["action.0", "action.1"])) > 4


def test_split_and_named_elements_mean_the_same_in_every_command():
    by_side = run_json("coverage", PUSHT, "--by", "split", "--where", "action.x > 256", "--eval", "1,2")
    query = """
        SELECT split, count(*) AS n, min(action.x) = min(action[1]) AS same, min(action.1) AS y
        FROM frames JOIN episodes USING (episode_index) WHERE action.x > 256 GROUP BY ALL ORDER BY 1;
    """
    rows = run_json("sql", PUSHT, query, "--eval", "1,2")
    assert [(row["split"], row["same"]) for row in rows] == [("eval", True), ("train", True)]
    assert [row["n"] for row in rows] == counts(by_side)
    assert list(run_json("sql", PUSHT, "SELECT action.x FROM frames LIMIT 1")[0]) == ["action.x"]
    assert run_json("triage", PUSHT, "--where", "split = 'eval'", "--eval", "1,2")["outcomes"] == {
        "success": 2
    }
    required = [("--require-frames", f"action.x > {least}", "50%") for least in (0, 500)]
    assert [run("check", PUSHT, *flags).exit_code for flags in required] == [0, 1]
    assert "needs a split" in run("coverage", PUSHT, "--by", "split").stderr
    assert run_json("sql", PUSHT, "SELECT split('a b', ' ')[1] AS split ORDER BY split") == [{"split": "a"}]


@pytest.mark.filterwarnings("error")
def test_the_smallest_numbers_fall_into_bins():
    assert sum(cut(pa.chunked_array([[0, 5e-324, 1e-323]]), 8).counts()) == 3
