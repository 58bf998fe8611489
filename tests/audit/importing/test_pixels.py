"""Appearance groups inferred from frames."""

import shutil

import numpy as np
import pytest

from dr_audit import audit
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.similarity.looks import SIDE, look_groups
from support import SAMPLES, WRIST, copy_dataset, run, video
from support.hub_downloads import REPO, download_hub
from support.importing import bare_dataset, files_of, query, write_csv


def without_provenance(name, folder):
    root = copy_dataset(SAMPLES / name, folder / name)
    shutil.rmtree(root / "meta/provenance")
    return root


@pytest.fixture(scope="module")
def inferred(tmp_path_factory):
    root = without_provenance("l11_banana_dr", tmp_path_factory.mktemp("pixels"))
    assert open_catalog(root).import_commands == [f"dr-audit import {root} --as pixels"]
    assert run("import", root, "--from", root, "--as", "pixels").exit_code == 0
    return root


def test_the_groups_of_a_genesis_dataset_are_found_and_marked(inferred):
    assert query(inferred, "SELECT appearance FROM episodes") == [(0,), (0,), (1,), (1,)]
    assert "2 inferred groups" in run("show", inferred).stdout
    assert "group 1, inferred from frames" in run("show", inferred, "--episode", 2).stdout
    before = files_of(inferred)
    assert not audit.import_(inferred, kind="pixels").written
    assert files_of(inferred) == before


def test_they_find_a_leak_but_prove_no_split_sound(inferred, tmp_path):
    data = audit.open(inferred, config=False)
    (leak,) = (each for each in data.check(eval="1,3", quick=True).findings if each.rule == "group-leak")
    assert "inferred" in leak.message
    saved = data.split(tmp_path / "split.json", claim="held-out", eval_fraction=0.5)
    assert sorted([saved.train, saved.eval]) == [[0, 1], [2, 3]]
    assert any("inferred" in note for note in saved.notes)
    report = data.check(split=tmp_path / "split.json", quick=True)
    assert (report.exit_status, "group-leak" in report.passed) == (0, False)
    assert "cannot prove" in next(each.reason for each in report.skipped if each.rule == "group-leak")


def test_they_outlast_tables_that_have_none_and_yield_to_stated_ones(inferred, tmp_path):
    root = shutil.copytree(inferred, tmp_path / inferred.name)
    open_catalog(root).labels.set([3], "label", "odd")
    shards = [
        write_csv(tmp_path / f"{n}.csv", [{"episode": e, "seed": e} for e in (n, n + 2)]) for n in (0, 1)
    ]
    audit.import_(root, shards)
    asked = "SELECT seed, appearance, label FROM labelled_episodes ORDER BY episode_index"
    assert query(root, asked) == [(0, 0, None), (1, 0, None), (2, 1, None), (3, 1, "odd")]
    audit.import_(root, write_csv(shards[0], [{"episode": e, "appearance_seed": e % 2} for e in range(4)]))
    assert [row[1] for row in query(root, asked)] == [0, 1, 0, 1]
    assert audit.open(root).show().inferred_groups == []


def test_a_dataset_on_the_hub_is_imported_into_its_cached_copy(tmp_path, monkeypatch):
    with download_hub(tmp_path / "hf", monkeypatch) as hub:
        commit = hub.publish(without_provenance("l11_banana_dr", tmp_path), "v3.0")
        address = f"hf://{REPO}@{commit}"
        assert f"dr-audit import {address} --as pixels" in "".join(
            map(str, audit.open(address).show().findings)
        )
        assert run("import", address, "--from", address, "--as", "pixels").exit_code == 0
        assert query(f"hf://{REPO}", "SELECT appearance FROM episodes") == [(0,), (0,), (1,), (1,)]


def test_an_absent_camera_is_left_out(tmp_path):
    root = without_provenance("l11_banana_dr", tmp_path)
    (root / video(WRIST)).unlink()
    (source,) = audit.import_(root, kind="pixels").sources
    assert (source.groups, WRIST in source.notes[0]) == ({"appearance": 2}, True)


def test_it_says_so_where_there_are_no_groups(tmp_path):
    roots = {
        "look alike": without_provenance("pusht", tmp_path),
        "no colour camera": bare_dataset(tmp_path / "a"),
    }
    for why, root in roots.items():
        result = run("import", root, "--as", "pixels")
        assert (result.exit_code, why in result.stderr) == (2, True)
        assert not (root / "meta/provenance").exists()


RANDOM = np.random.default_rng(0)
COLOURS, ORDER = RANDOM.uniform(40, 220, (60, 3)), np.arange(24) % 4
GREY, ONES = np.full((24, 3), 120), np.ones(24)


def filmed(tables=GREY, objects=GREY + 90, walls=GREY, light=ONES):
    """An object that moves over a table, under a wall that fills a quarter of the picture."""
    random = np.random.default_rng(1)
    pictures = np.empty((len(tables), 4, SIDE, SIDE, 3))
    for episode, frames in enumerate(pictures):
        frames[:], frames[:, : SIDE // 4] = tables[episode], walls[episode % 24]
        for frame, (y, x) in zip(frames, random.integers(8, 28, (4, 2)), strict=True):
            frame[y : y + 4, x : x + 4] = objects[episode % 24]
        frames *= light[episode % 24]
    return (pictures + random.normal(0, 2, pictures.shape)).clip(0, 255).astype(np.uint8)


LIGHT = RANDOM.uniform(0.6, 1, 24)
SCENES = {
    "tables": ({"tables": COLOURS[ORDER]}, ORDER),
    "many tables": ({"tables": COLOURS.repeat(2, axis=0)}, np.arange(120) // 2),
    "shades of grey": ({"tables": GREY + 20 * ORDER[:, None]}, ORDER),
    "walls": ({"walls": COLOURS[ORDER]}, ORDER),
    "objects": ({"objects": COLOURS[ORDER]}, ORDER),
    "tables in changing light": ({"tables": COLOURS[ORDER], "light": LIGHT}, ORDER),
    "one look": ({}, "all alike"),
    "a look each": ({"tables": COLOURS}, "all different"),
    "changing light alone": ({"light": LIGHT}, "all different"),
}


@pytest.mark.parametrize(("scene", "expected"), SCENES.values(), ids=SCENES)
def test_what_makes_a_group(scene, expected):
    assert np.array_equal(look_groups([filmed(**scene)]), expected)
