"""Damage to the rows and the metadata. Each cause gives one finding."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import DATA, EPISODES, INFO, cut, edit_json, edit_rows
from support.audits import alarms
from support.damage import LENGTH, STATE, change_table, damage, damage_report, edit_values, span, to_v2
from support.synthetic import trajectories, write_dataset

ALL = [0, 1, 2, 3]
STATS, TASKS = "meta/stats.json", "meta/tasks.parquet"


def quick(root):
    return damage(root, "quick")


@pytest.mark.parametrize(
    ("column", "rows", "value", "expected"),
    [
        (STATE, 40, np.nan, ("non-finite", [1])),
        ("action", 70, np.inf, ("non-finite", [2])),
        ("timestamp", 40, np.nan, ("non-finite", [1])),
        ("timestamp", 40, 0.0, ("timestamp-order", [1])),
        ("timestamp", 33, -1.0, ("timestamp-order", [1])),
        ("frame_index", 40, 9, ("frame-index", [1])),
        ("index", 40, 3, ("row-index", [1])),
        ("index", span(3), np.arange(LENGTH), ("row-index", [3])),
        ("task_index", 100, 7, ("task-unknown", [3])),
        ("frame_index", span(2, 20), np.arange(13), ("rollouts-joined", [2])),
        ("timestamp", span(2, 20), np.arange(13) / 5, ("rollouts-joined", [2])),
        ("timestamp", span(2), np.arange(LENGTH) * 200.0, ("fps-mismatch", [2])),
        (STATE, 40, 1e6, ("stats-mismatch", [])),
    ],
)
def test_a_wrong_value(small, column, rows, value, expected):
    with edit_values(small, column) as values:
        values[rows] = value
    assert damage(small) == [expected]


@pytest.mark.parametrize("column", [STATE, "action"])
@pytest.mark.parametrize("episodes", [[1], ALL])
def test_a_reused_buffer(small, column, episodes):
    with edit_values(small, column) as values:
        for episode in episodes:
            values[span(episode)] = values[span(episode)][-1]
    assert damage(small)[-1:] == [("rows-repeated", episodes)]
    assert "camera-frozen" not in alarms(small)


def test_a_state_that_sticks_is_told_from_a_pause(tmp_path):
    episodes = list(trajectories(4, 60))
    for values in episodes:
        values[STATE][:15], values["action"][:14] = values[STATE][15], values["action"][14]
    write_dataset(tmp_path / "pauses", episodes)
    assert quick(tmp_path / "pauses") == []
    episodes[2][STATE][:] = list(trajectories(3, 60))[2][STATE]
    episodes[2]["action"][:] = list(trajectories(3, 60))[2]["action"]
    episodes[2][STATE][5:45] = episodes[2][STATE][5]
    write_dataset(tmp_path / "stuck", episodes)
    assert quick(tmp_path / "stuck") == [("rows-repeated", [2])]


def test_real_rollouts_saved_as_one_episode(heavy, tmp_path):
    with edit_values(heavy) as states:
        episodes = [{STATE: states[span(episode)].astype(np.float32)} for episode in range(16)]
    # A whole rollout before another, and a failure that was cut off half way.
    episodes[3] = {STATE: np.vstack([episodes[3][STATE], episodes[15][STATE]])}
    episodes[6] = {STATE: np.vstack([episodes[14][STATE][:17], episodes[6][STATE]])}
    write_dataset(tmp_path / "joined", episodes[:14], fps=5)
    assert quick(tmp_path / "joined") == [("rollouts-joined", [3, 6])]


def test_an_episode_that_goes_on_after_done(tmp_path):
    episodes = [values | {"next.done": np.arange(30)[:, None] >= 28} for values in trajectories(3)]
    episodes[1]["next.done"][12] = True
    write_dataset(tmp_path / "done", episodes)
    assert quick(tmp_path / "done") == [("rollouts-joined", [1])]


def _flipping_quaternion(rng):
    turn = np.linspace(0, rng.uniform(4, 6), 80)
    quaternion = np.column_stack([np.cos(turn / 2), *[np.sin(turn / 2) / 3**0.5] * 3])
    return quaternion * np.sign(quaternion[:, :1])


@pytest.mark.parametrize(
    "state",
    [
        lambda rng: rng.normal(size=(80, 2)),
        lambda rng: rng.normal(size=(80, 2)).cumsum(axis=0),
        lambda rng: rng.normal(size=(80, 6)).cumsum(axis=0),
        lambda rng: np.repeat(rng.normal(size=(16, 6)).cumsum(axis=0), 5, axis=0),
        _flipping_quaternion,
    ],
    ids=["noise", "walk", "wide walk", "slow sensor", "quaternion"],
)
def test_rough_but_healthy_states_are_not_resets(tmp_path, state):
    rng = np.random.default_rng(0)
    write_dataset(tmp_path / "rough", ({STATE: state(rng).astype(np.float32)} for _ in range(300)))
    assert quick(tmp_path / "rough") == []


def test_wall_clock_jitter_is_healthy_and_a_stall_is_not(tmp_path):
    root = tmp_path / "clock"
    write_dataset(root, trajectories(3, LENGTH))
    with edit_values(root, "timestamp") as times:
        times += np.random.default_rng(0).uniform(0, 0.04, len(times))
    assert quick(root) == []
    with edit_values(root, "timestamp") as times:
        times[span(1, 10)] += 0.5
    assert quick(root) == [("timestamp-gap", [1])]


def test_a_wrong_fps_is_one_finding(small):
    with edit_json(small / INFO) as info:
        info["fps"] = 10
    assert damage(small) == [("fps-mismatch", [])]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda rows: rows.pop(40), ("episode-length", [1])),
        (lambda rows: rows.insert(40, rows[40]), ("episode-length", [1])),
        (lambda rows: rows.insert(40, rows.pop(45)), ("frame-index", [1])),
        (lambda rows: rows.__setitem__(slice(0, 66), rows[33:66] + rows[:33]), ("row-index", [0, 1])),
    ],
)
def test_rows_out_of_place(small, change, expected):
    with edit_rows(small / DATA) as rows:
        change(rows)
    assert damage(small) == [expected]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda rows: rows.insert(0, rows.pop(1)), ("episode-list-order", [0, 1])),
        (lambda rows: rows.append(rows[2]), ("episode-list-order", [2])),
        (lambda rows: rows[2].update(dataset_from_index=60), ("row-range", [2])),
        (lambda rows: rows[3].update(dataset_to_index=None), ("row-range", [3])),
        (lambda rows: rows[1].update({"data/file_index": 4}), ("pointer-stale", [1])),
        (lambda rows: rows[1].update(tasks=["wipe"]), ("task-mismatch", [1])),
        (lambda rows: rows.append(rows[3] | {"episode_index": 4, "length": 0}), ("episode-empty", [4])),
    ],
)
def test_a_wrong_episode_list(small, change, expected):
    with edit_rows(small / EPISODES) as rows:
        change(rows)
    assert damage(small) == [expected]


def test_stale_pointers_do_not_fail_the_check(small):
    with edit_rows(small / EPISODES) as rows:
        rows[1]["data/file_index"] = 4
    assert damage_report(small).verdict == "pass"


def test_a_numbering_gap_and_the_crash_behind_it(small):
    for path in (DATA, EPISODES):
        with edit_rows(small / path) as rows:
            rows[:] = [row for row in rows if row["episode_index"] != 1]
    assert damage(small) == [("episode-gap", [2, 3])]
    shutil.copy(small / DATA, small / DATA.replace("file-000", "file-001"))
    cut(small / DATA)
    assert [rule for rule, _ in damage(small)] == ["file-unfinished"]


def test_a_stray_data_file(small):
    pq.write_table(pq.read_table(small / DATA)[:LENGTH], small / "data/chunk-000/backup.parquet")
    (finding,) = damage_report(small).findings
    assert (finding.rule, finding.files) == ("data-file-stray", ["data/chunk-000/backup.parquet"])


def test_an_empty_dataset(small):
    for name in ("data", "videos", "meta/episodes"):
        shutil.rmtree(small / name)
    for name in (STATS, TASKS):
        (small / name).unlink()
    with edit_json(small / INFO) as info:
        info.update(total_episodes=0, total_frames=0, total_tasks=0, splits={})
    assert damage(small) == [("dataset-empty", [])]


def test_splits_that_name_absent_episodes(small):
    with edit_json(small / INFO) as info:
        info["splits"] = {"train": "0:50"}
    assert quick(small) == [("splits-stale", [])]


@pytest.mark.parametrize(
    ("indices", "texts"), [([1, 0], ["place", "pick"]), ([0, 0], ["pick", "place"]), ([0, 1], ["pick", ""])]
)
def test_a_wrong_task_list(tmp_path, indices, texts):
    write_dataset(tmp_path / "tasks", trajectories(4), tasks=("pick", "place"))
    pq.write_table(pa.table({"task_index": indices, "task": texts}), tmp_path / "tasks" / TASKS)
    assert [rule for rule, _ in quick(tmp_path / "tasks") if rule != "totals-wrong"] == ["task-list"]


def _with(name, make):
    return lambda table: table.set_column(table.schema.get_field_index(name), name, make(table[name]))


def _ragged(column):
    return pa.array(
        [row[:8] if at == 40 else row for at, row in enumerate(column.to_pylist())], pa.list_(pa.float32())
    )


@pytest.mark.parametrize(
    ("change", "rule", "severity", "episodes"),
    [
        (lambda table: table.drop_columns("action"), "column-missing", "error", ALL),
        (lambda table: table.drop_columns("timestamp"), "column-missing", "error", ALL),
        (lambda table: table.rename_columns({"action": "actions"}), "column-missing", "error", ALL),
        (lambda table: table.append_column("extra", table["index"]), "column-undeclared", "error", ALL),
        (_with("action", lambda c: c.cast(pa.list_(pa.float64()))), "column-type", "warning", ALL),
        (_with("timestamp", lambda c: c.cast(pa.string())), "column-type", "error", ALL),
        (_with("action", lambda c: pa.array(map(str, c.to_pylist()))), "column-type", "error", ALL),
        (_with("action", _ragged), "column-shape", "error", [1]),
    ],
)
def test_columns_against_their_features(small, change, rule, severity, episodes):
    change_table(small / DATA, change)
    (finding,) = damage_report(small).findings
    assert (finding.rule, finding.severity, finding.episodes) == (rule, severity, episodes)


def test_a_wrong_declared_width(small):
    with edit_json(small / INFO) as info:
        info["features"]["action"]["shape"] = [7]
    assert quick(small) == [("column-shape", ALL)]


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda stats: stats.pop("action"), "stats-missing"),
        (lambda stats: stats["action"].pop("std"), "stats-invalid"),
        (lambda stats: stats["action"].update(mean=[float("nan")] * 9), "stats-invalid"),
        (lambda stats: stats["action"].update(std=[-1] * 9), "stats-invalid"),
        (
            lambda stats: stats["action"].update({k: v[:7] for k, v in stats["action"].items()}),
            "stats-invalid",
        ),
        (lambda stats: stats["action"].update(std=[0] * 9), "stats-mismatch"),
        (lambda stats: stats[STATE].update(mean=[m + 0.3 for m in stats[STATE]["mean"]]), "stats-mismatch"),
        (lambda stats: stats[STATE].update(mean=[0] * 9, count=[66]), "stats-mismatch"),
        (lambda stats: stats["index"].update(max=[9999], mean=[5000]), None),
        (lambda stats: stats["action"].update(q99=stats["action"]["mean"]), None),
    ],
)
def test_stored_statistics(small, change, rule):
    with edit_json(small / STATS) as stats:
        change(stats)
    assert quick(small) == ([(rule, [])] if rule else [])


@pytest.mark.parametrize("content", [None, "", "[1]", '{"action":'])
def test_unreadable_statistics(small, content):
    (small / STATS).unlink() if content is None else (small / STATS).write_text(content)
    assert quick(small) == [("stats-missing", [])]


@pytest.mark.parametrize("train", [[0], [0, 1], [1, 3]])
def test_statistics_of_the_training_side_are_healthy(small, train):
    with edit_values(small) as values, edit_json(small / STATS) as stats:
        part = np.vstack([values[span(episode)] for episode in train])
        stats[STATE] = {name: getattr(part, name)(axis=0).tolist() for name in ("min", "max", "mean", "std")}
        stats[STATE]["count"] = [len(part)]
    assert quick(small) == []


def test_episode_statistics_of_v21(small):
    path = to_v2(small) / "meta/episodes_stats.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    lines[2]["stats"]["action"]["mean"] = [5.0] * 9
    path.write_text("\n".join(map(json.dumps, lines)))
    assert quick(small) == [("stats-mismatch", [])]
    path.unlink()
    assert quick(small) == [("stats-missing", [])]
