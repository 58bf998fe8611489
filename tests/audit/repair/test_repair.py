"""What crashes leave, built by hand. `test_lerobot.py` has the real thing."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dr_audit.recorder import Recorder
from dr_audit.schemas.store import WORK_DIR
from support import (
    DATA,
    EPISODES,
    INFO,
    LFS_POINTER,
    SAMPLES,
    WORLD,
    copy_dataset,
    cut,
    edit_json,
    edit_rows,
    run,
    run_json,
    video,
)
from support.audits import alarms
from support.recording import stored
from support.synthetic import randomized_dataset

LENGTH = 30
SECOND_DATA, SECOND_EPISODES = (path.replace("file-000", "file-001") for path in (DATA, EPISODES))


@pytest.fixture
def root(tmp_path):
    """Six episodes, in files of four and two, as two runs leave them."""
    root = randomized_dataset(tmp_path / "set", 6, length=LENGTH, tasks=("a", "b"), episode_stats=True)
    for first, second, rows in ((DATA, SECOND_DATA, 4 * LENGTH), (EPISODES, SECOND_EPISODES, 4)):
        table = pq.read_table(root / first)
        pq.write_table(table[:rows], root / first)
        pq.write_table(table[rows:], root / second)
    with edit_rows(root / SECOND_EPISODES) as entries:
        for entry in entries:
            entry.update({"data/file_index": 1, "meta/episodes/file_index": 1})
    return root


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def published(root):
    return {name: content for name, content in contents(root).items() if not name.startswith(".cache")}


def rows(root):
    return pq.read_table(root / "data")


def repaired(root):
    """Also holds every repair to its promises."""
    before = contents(root)
    plan = run_json("repair", root, "--dry-run")
    assert contents(root) == before and not plan["written"]
    report = run_json("repair", root)
    assert report["steps"] == plan["steps"] != [] and report["written"]
    after, aside = published(root), contents(Path(report["set_aside"]))
    assert all(content in (after.get(name), aside.get(name)) for name, content in before.items())
    assert run_json("repair", root)["steps"] == []
    return report


def add_orphan(root, path, episode, *, place):
    """The rows of a save that was cut off: the next save uses its numbers again."""
    table, all_rows = pq.read_table(root / path), rows(root)
    orphan = all_rows.slice(episode * LENGTH, LENGTH)
    orphan = orphan.set_column(0, orphan.field(0), all_rows.slice(0, LENGTH)[0])
    pq.write_table(pa.concat_tables([table[:place], orphan, table[place:]]), root / path)


def test_whole_datasets_are_left_alone(root, tmp_path):
    Recorder(tmp_path / "attempts").close()
    for whole in (root, copy_dataset(SAMPLES / "demo", tmp_path / "demo"), tmp_path / "attempts"):
        before = sorted(whole.rglob("*")), contents(whole)
        result = run("repair", whole)
        assert (result.exit_code, result.stdout.strip()) == (0, f"{whole.name}: nothing to repair")
        assert (sorted(whole.rglob("*")), contents(whole)) == before


@pytest.mark.parametrize(("path", "place"), [(DATA, 4 * LENGTH), (SECOND_DATA, 0)])
def test_orphan_rows_go_and_the_episodes_beside_them_stay(root, path, place):
    expected = rows(root)
    add_orphan(root, path, 4, place=place)
    remedies = [f["remedy"] for f in run_json("check", root)["findings"] if f["severity"] == "error"]
    assert any(f"`dr-audit repair {root}`" in remedy for remedy in remedies)
    report = repaired(root)
    assert [(step["action"], step["path"]) for step in report["steps"]] == [("rewrite", path)]
    assert rows(root).equals(expected) and alarms(root) == []


def test_files_without_a_footer_are_set_aside(root):
    expected = rows(root)[: 4 * LENGTH]
    cut(root / SECOND_DATA)
    cut(root / SECOND_EPISODES)
    report = repaired(root)
    assert (report["episodes"], report["lost_episodes"], report["renumbered"]) == (4, [4, 5], {})
    assert rows(root).equals(expected) and alarms(root) == []
    assert [a.episode_status for a in stored(root).attempts] == ["saved"] * 4 + ["lost"] * 2
    stats, actions = json.loads((root / "meta/stats.json").read_text()), expected["action"].to_pylist()
    assert stats["action"]["count"] == [4 * LENGTH]
    for name in ("min", "max", "mean", "std"):
        assert stats["action"][name] == pytest.approx(getattr(np, name)(actions, axis=0))


def test_the_episodes_after_a_gap_are_renumbered_with_their_provenance(root):
    expected = rows(root)[4 * LENGTH :]["action"]
    cut(root / DATA)
    report = repaired(root)
    assert (report["lost_episodes"], report["renumbered"]) == ([0, 1, 2, 3], {"4": 0, "5": 1})
    assert rows(root)["action"].equals(expected) and alarms(root) == []
    assert [a.episode_index for a in stored(root).attempts] == [None] * 4 + [0, 1]


def test_the_copies_that_a_cut_off_pack_left_go(root):
    expected = rows(root)
    for first, second in ((DATA, SECOND_DATA), (EPISODES, SECOND_EPISODES)):
        pq.write_table(pa.concat_tables(pq.read_table(root / path) for path in (first, second)), root / first)
    assert repaired(root)["episodes"] == 6
    assert rows(root).equals(expected) and alarms(root) == []


def test_emptied_tasks_and_statistics_are_made_again(root):
    for path in ("meta/tasks.parquet", "meta/stats.json"):
        cut(root / path, keep=0)
    assert repaired(root)["lost_episodes"] == []
    assert pq.read_table(root / "meta/tasks.parquet")["task"].to_pylist() == ["a", "b"]
    assert alarms(root) == []


def test_stray_videos_go_and_a_folder_of_the_user_stays(tmp_path):
    root = copy_dataset(SAMPLES / "demo", tmp_path / "demo")
    stray = video(WORLD).replace("file-000", "file-009")
    for path in (stray, "tmpabcd1234/top_009.mp4", "tmp_my_note/notes.txt"):
        (root / path).parent.mkdir(exist_ok=True)
        shutil.copy(root / video(WORLD), root / path)
    assert [step["path"] for step in repaired(root)["steps"]] == [stray, "tmpabcd1234"]


def lose_rows(root):
    with edit_rows(root / DATA) as frames:
        del frames[3]


def drop_pointers(root):
    pq.write_table(pq.read_table(root / EPISODES).drop_columns("data/file_index"), root / EPISODES)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda root: (root / DATA).unlink(), f"{DATA} is missing"),
        (lambda root: (root / SECOND_EPISODES).unlink(), "does not list episodes 4, 5"),
        (lambda root: (root / DATA).write_text(LFS_POINTER), "git lfs pull"),
        (lambda root: cut(root / INFO), INFO),
        (lose_rows, f"{DATA} lacks the rows"),
        (drop_pointers, "data/file_index"),
    ],
)
def test_other_damage_is_refused_with_nothing_changed(root, damage, named):
    damage(root)
    before = contents(root)
    result = run("repair", root)
    assert (result.exit_code, contents(root)) == (2, before)
    assert named in result.stderr and "a bug" not in result.stderr


def test_a_dataset_that_is_being_recorded_is_refused(root):
    cut(root / SECOND_DATA)
    with Recorder(root):
        before = contents(root)
        result = run("repair", root)
        assert (result.exit_code, contents(root)) == (2, before)
    assert "is being recorded" in result.stderr


def test_a_repair_that_is_cut_off_at_any_rename_is_finished_by_the_next(root, tmp_path, monkeypatch):
    cut(root / DATA)
    before, replace = contents(root), Path.replace
    run("repair", whole := copy_dataset(root, tmp_path / "whole"))
    live, kills = copy_dataset(root, tmp_path / "live"), []

    def copy_first(source, target):
        """The folder as it stands is what kill -9 would leave."""
        kills.append(copy_dataset(live, tmp_path / str(len(kills))))
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_first)
        run("repair", live)
    assert len(kills) > 10
    for killed in kills:
        assert run("repair", killed).exit_code == 0
        assert published(killed) == published(whole)
        assert set(before.values()) <= set(contents(killed).values())


@pytest.mark.parametrize("path", ["../victim.txt", "link/victim.txt"])
def test_a_plan_that_came_with_a_dataset_reaches_nothing_outside_it(root, tmp_path, path):
    (victim := tmp_path / "victim.txt").write_text("mine")
    (root / "link").symlink_to(tmp_path)
    plan = {"put": [], "remove": [path], "keep": [], "tentative": False}
    (root / WORK_DIR / "repair-1").mkdir(parents=True)
    (root / WORK_DIR / "repair-1/plan.json").write_text(
        json.dumps(plan | {"info_digests": [sha256((root / INFO).read_bytes()).hexdigest()]})
    )
    assert run("repair", root).exit_code == 0
    assert victim.read_text() == "mine"


def test_the_text_says_the_plan_and_then_the_outcome(root):
    with edit_json(root / INFO) as info:
        info["total_episodes"] = 7
    assert "Nothing was written." in run("repair", root, "--dry-run").stdout
    text = " ".join(run("repair", root).stdout.split())
    assert text.index("total_episodes 7 to 6") < text.index("Lost: episode 6.") < text.index("Repaired.")
