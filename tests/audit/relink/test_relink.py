"""Relinking datasets that are written here as an edit would leave them. test_lerobot.py does real edits."""

import errno
import os
import shutil
from contextlib import suppress
from functools import partial
from itertools import count

import numpy as np
import pytest

from dr_audit.audit.analyses.relink import apply_plan, plan_relink
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.provenance.load import load_provenance
from dr_audit.recorder import Recorder
from dr_audit.schemas import Contract, Group
from dr_audit.schemas.store import PROVENANCE_DIR
from support import DATA, SIDECAR, cut, edit_json, run, run_json
from support.audits import alarms
from support.draws import course_dataset
from support.synthetic import kept, trajectories, write_dataset, write_provenance

CAMERA = "observation.images.top"
PATHS = list(trajectories(4, 12))


def dataset(root, episodes, *, cameras=True):
    """`episodes` are pairs of a path and a tint, from 0 to 3."""

    def render(index, values):
        path, tint = episodes[index]
        frames = np.full((12, 48, 64, 3), (40 + 50 * tint, 120, 200 - 40 * tint), np.uint8)
        for number, frame in enumerate(frames):
            frame[10 * path : 10 * path + 12, 4 * number : 4 * number + 12] = 240
        return frames

    paths = [PATHS[path] for path, _ in episodes]
    return write_dataset(root, paths, cameras={CAMERA: render} if cameras else None, crf=0)


def recorded(root, episodes, seed=100, **options):
    """One failure with a clip, and then the episodes. The run is named after its folder."""
    fingerprints = dataset(root, episodes, **options)
    clip = f"attempts/{root.name}/0/trace.parquet"
    (root / clip).parent.mkdir(parents=True)
    shutil.copy(root / DATA, root / clip)
    attempts = [{"outcome": "failure", "seed": seed - 1, "trace": clip}] + [
        kept(index, fingerprints) | {"seed": seed + index, "groups": [Group(index=0, seed=tint)]}
        for index, (_, tint) in enumerate(episodes)
    ]
    write_provenance(root, attempts, run_id=root.name)
    return root


def edited(root, episodes, **options):
    dataset(root, episodes, **options)
    return root


def relink(root, *originals, status=0):
    before = [files(original) for original in originals]
    result = run("relink", root, *(part for original in originals for part in ("--from", original)))
    assert result.exit_code == status, result.output
    assert [files(original) for original in originals] == before
    return result.output


def files(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def column(root, name="seed", view="episodes"):
    return open_catalog(root).column(f"SELECT {name} FROM {view}")


def rules(root):
    return alarms(root, depth="quick")


@pytest.fixture
def first(tmp_path):
    return recorded(tmp_path / "first", [(0, 0), (1, 0), (2, 1)])


def test_a_deletion_keeps_failures_clips_and_labels(first, tmp_path):
    open_catalog(first).labels.set([0, 3], "label", "odd")
    root = edited(tmp_path / "edit", [(0, 0), (2, 1)])
    relink(root, first)
    assert column(root) == [100, 102]
    assert column(root, "outcome || ' ' || episode_status", "attempts") == [
        "failure never_saved",
        "success saved",
        "success removed",
        "success saved",
    ]
    assert column(root, "episode_index", "labels ORDER BY attempt") == [None, 1]
    assert (root / "attempts/first/0/trace.parquet").is_file()
    assert rules(root) == []


def test_running_it_twice_changes_nothing(first, tmp_path):
    root = edited(tmp_path / "edit", [(2, 1), (2, 1)])
    relink(root, first)
    before = files(root)
    assert "already up to date" in relink(root, first)
    assert files(root) == before


def test_a_dry_run_reports_and_writes_nothing(first, tmp_path):
    root = edited(tmp_path / "edit", [(2, 1)])
    before, report = files(root), run_json("relink", root, "--from", first, "--dry-run")
    assert report["links"] == [{"episode_index": 0, "run_id": "first", "attempt_index": 3}]
    assert (report["written"], files(root)) == (False, before)


def test_a_split_and_a_merge_bring_the_run_together_again(first, tmp_path):
    parts = [edited(tmp_path / "a", [(2, 1)]), edited(tmp_path / "b", [(0, 0), (1, 0)])]
    for part in parts:
        relink(part, first)
    root = edited(tmp_path / "merged", [(2, 1), (0, 0), (1, 0)])
    relink(root, *parts)
    assert (column(root), len(column(root, view="attempts")), rules(root)) == ([102, 100, 101], 4, [])


def test_merged_runs_share_a_group_only_for_the_same_scene(first, tmp_path):
    second = recorded(tmp_path / "second", [(3, 1), (3, 2)], seed=200)
    root = edited(tmp_path / "merged", [(0, 0), (2, 1), (3, 1), (3, 2)])
    relink(root, first, second)
    assert (column(root), column(root, "appearance")) == ([100, 102, 200, 201], [0, 1, 1, 2])
    assert alarms(root) == []


def test_a_dataset_merged_with_itself(first, tmp_path):
    root = edited(tmp_path / "twice", [(0, 0), (1, 0), (0, 0), (1, 0)])
    assert "more than once" in relink(root, first, first)
    assert column(root) == [100, 101, 100, 101]
    assert column(root, "outcome", "attempts").count("failure") == 1
    assert "seed-reused" in rules(root)
    assert run("check", root).exit_code == 0
    assert run("check", root, "--eval", "2,3", "--claim", "in-distribution").exit_code == 1
    single = edited(tmp_path / "once", [(0, 0), (1, 0)])
    shutil.copytree(root / PROVENANCE_DIR, single / PROVENANCE_DIR)
    relink(single, root)
    assert (column(single, "run_id", "runs"), rules(single)) == (["first"], [])


def test_equal_trajectories_are_told_apart_by_their_frames(tmp_path):
    original = recorded(tmp_path / "tints", [(0, 0), (0, 1), (0, 2), (0, 3)])
    root = edited(tmp_path / "edit", [(0, 3), (0, 1)])
    relink(root, original)
    assert (column(root), rules(root)) == ([103, 101], [])


def test_a_twin_run_is_never_taken_for_the_original(first, tmp_path):
    twin = recorded(tmp_path / "twin", [(0, 2), (1, 3)])
    root = edited(tmp_path / "merged", [(0, 2), (0, 0), (2, 1)])
    assert "other frames" in relink(root, first, status=1)
    assert column(root, "run_id")[0] is None
    relink(root, twin)
    assert column(root, "run_id") == ["twin", "first", "first"]
    assert run("check", root).exit_code == 0


def test_two_runs_of_the_same_scenes_take_turns(first, tmp_path):
    again = recorded(tmp_path / "again", [(0, 0), (1, 0)])
    root = edited(tmp_path / "merged", [(0, 0), (1, 0), (0, 0), (1, 0)])
    relink(root, first, again)
    assert column(root, "run_id") == ["first", "first", "again", "again"]


@pytest.mark.parametrize("cameras", [True, False])
def test_an_ambiguous_match_is_reported_and_not_guessed(tmp_path, cameras):
    original = recorded(tmp_path / "twins", [(0, 0), (0, 0), (1, 0)], cameras=cameras)
    root = edited(tmp_path / "edit", [(0, 0), (1, 0)], cameras=cameras)
    assert "several attempts" in relink(root, original, status=1)
    assert (column(root), rules(root)) == ([None, 102], ["provenance-mismatch"])
    assert "removed" not in column(root, "episode_status", "attempts")


def with_features(root, paths, *names):
    """`next.done` is the same in every episode."""
    done = {"next.done": np.zeros((12, 1), np.float32)}
    return write_dataset(root, [{name: (PATHS[path] | done)[name] for name in names} for path in paths])


def test_features_added_and_removed_in_a_row(tmp_path):
    original = recorded(tmp_path / "original", [(0, 0), (1, 0), (2, 0)], cameras=False)
    wider, narrower, no_action = (tmp_path / name for name in ("wider", "narrower", "no_action"))
    with_features(wider, [2, 0], "action", "observation.state", "next.done")
    with_features(narrower, [0, 2], "action", "next.done")
    with_features(no_action, [2], "observation.state")
    relink(wider, original)
    relink(narrower, wider)
    relink(no_action, original)
    assert [column(root) for root in (wider, narrower, no_action)] == [[102, 100], [100, 102], [102]]
    assert rules(wider) == rules(narrower) == []
    assert "already up to date" in relink(narrower, wider)


def test_a_removed_feature_leaves_the_contract(tmp_path):
    original, root = tmp_path / "original", tmp_path / "edit"
    features = {name: {"segments": [{"name": "all", "width": m.shape[1]}]} for name, m in PATHS[0].items()}
    attempts = [kept(0, with_features(original, [0], *features))]
    write_provenance(original, attempts, contract=Contract(features=features))
    with_features(root, [0], "action")
    relink(root, original)
    assert (list(open_catalog(root).provenance.runs[0].contract.features), rules(root)) == (["action"], [])


def test_a_shared_flag_alone_matches_nothing(tmp_path):
    original, root = tmp_path / "original", tmp_path / "edit"
    write_provenance(original, [kept(0, with_features(original, [0], "action", "next.done"))])
    with_features(root, [1], "observation.state", "next.done")
    assert "no attempt has the same values" in relink(root, original, status=1)


def test_the_wrong_original_writes_nothing(first, tmp_path):
    root = edited(tmp_path / "edit", [(3, 0)])
    before = files(root)
    assert "Nothing was written" in relink(root, first, status=1)
    assert files(root) == before


def test_damaged_rows_do_not_make_episodes_removed(first, tmp_path):
    root = edited(tmp_path / "edit", [(0, 0)])
    cut(root / DATA)
    assert "cannot be read" in relink(root, first, status=1)


def test_stale_provenance_alone_is_enough_where_it_has_fingerprints(first, tmp_path):
    root = edited(tmp_path / "edit", [(2, 1), (1, 0)])
    shutil.copytree(first / PROVENANCE_DIR, root / PROVENANCE_DIR)
    assert "lack 1 clip" in relink(root)
    assert (column(root), rules(root)) == ([102, 101], [])


def test_a_run_recorded_after_the_edit_stays(first, tmp_path):
    root = tmp_path / "edit"
    write_provenance(root, [kept(1, dataset(root, [(1, 0), (3, 3)])) | {"seed": 7}], run_id="later")
    relink(root, first)
    assert (column(root), rules(root)) == ([101, 7], [])


@pytest.mark.parametrize("lying", ["recorded", "other"])
def test_a_stale_sidecar_is_outranked_and_left_as_it_is(tmp_path, lying):
    original = course_dataset(tmp_path / "recorded")
    course_dataset(tmp_path / "other", "+++", seed=5)
    root = tmp_path / "edit"
    write_dataset(root, list(trajectories(6, 12, seed=1100))[3:])
    shutil.copy(tmp_path / lying / SIDECAR, root / SIDECAR)
    relink(root, original)
    assert (column(root), rules(root)) == ([1105, 1106, 1107], [])
    assert (root / SIDECAR).read_bytes() == (tmp_path / lying / SIDECAR).read_bytes()


def test_an_original_whose_sidecar_does_not_fit_it_lends_no_seeds(tmp_path):
    original = course_dataset(tmp_path / "recorded", "++++")
    with edit_json(original / SIDECAR) as sidecar:
        sidecar["attempts"][1]["frame_count"] = 5
    root = tmp_path / "edit"
    write_dataset(root, list(trajectories(4, 12, seed=1100))[1:])
    assert "original-faulty" in relink(root, original, status=1)
    assert column(root) == [None, 1102, 1103]


@pytest.mark.parametrize("path", ["meta/stats.json", "attempts/../meta/new.json", "../outside"])
def test_a_clip_path_cannot_reach_other_files(tmp_path, path):
    original, root = tmp_path / "a/original", edited(tmp_path / "b/edit", [(0, 0)], cameras=False)
    attempts = [kept(0, dataset(original, [(0, 0)], cameras=False)), {"outcome": "failure", "trace": path}]
    write_provenance(original, attempts)
    (original / "attempts").mkdir()
    (original / path).write_text("{}")
    before = files(root.parent)
    assert "clip-absent" in relink(root, original)
    assert {
        name: data for name, data in files(root.parent).items() if "provenance" not in name.parts
    } == before


def test_what_cannot_be_done_is_said(first, tmp_path):
    root = edited(tmp_path / "edit", [(0, 0)])
    bare = edited(tmp_path / "edit_old", [(0, 0)])
    assert "edit_old" in relink(root, status=2)
    assert "nothing to carry over" in relink(root, bare, status=2)
    assert "never changed" in relink(first, first, status=2)
    (bare / PROVENANCE_DIR).symlink_to(first / PROVENANCE_DIR)
    assert "never changed" in relink(bare, first, status=2)
    with Recorder(root):
        assert "being recorded" in relink(root, first, status=2)


@pytest.mark.parametrize("stop", ["kill", pytest.param("full disk", marks=pytest.mark.sweep)])
def test_stopping_at_any_step_leaves_the_old_or_the_new_provenance(tmp_path, monkeypatch, stop):
    originals = [
        recorded(tmp_path / n, [(p, 0), (p + 1, 0)], p * 9 + 1, cameras=False)
        for n, p in [("a", 0), ("b", 2)]
    ]
    start = edited(tmp_path / "start", [(1, 0), (3, 0)], cameras=False)
    for stale in [originals[0], recorded(tmp_path / "foreign", [(0, 0)], cameras=False)]:
        shutil.copytree(stale / PROVENANCE_DIR, start / PROVENANCE_DIR, dirs_exist_ok=True)

    def state(root):
        provenance = load_provenance(open_dataset(root))
        return provenance.attempts.to_pylist(), provenance.findings

    finished = shutil.copytree(start, tmp_path / "finished")
    relink(finished, *originals)
    seen = []
    for step in count():
        root = shutil.copytree(start, tmp_path / f"step{step}")
        plan, calls, frozen = plan_relink(root, originals), count(), root

        def stopping(real, *arguments, step=step, root=root, calls=calls, **options):
            nonlocal frozen
            if next(calls) == step:
                # A kill runs no clean-up, so what counts is the folder as it is now.
                frozen = shutil.copytree(root, tmp_path / f"killed{step}") if stop == "kill" else root
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments, **options)

        with monkeypatch.context() as patched, suppress(OSError):
            for name in ("rename", "replace", "rmdir"):
                patched.setattr(os, name, partial(stopping, getattr(os, name)))
            apply_plan(plan)
        if next(calls) <= step:
            break
        seen.append([state(start), state(finished)].index(state(frozen)))
        relink(frozen, *originals)
        assert state(frozen) == state(finished)
        assert len(list(frozen.glob(".cache/huggingface/dr-audit/replaced/*/foreign/attempts.parquet"))) == 1
    assert seen == sorted(seen)
    assert seen.count(0) > 5 < seen.count(1)
