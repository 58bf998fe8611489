"""The verdict on the screen is that of the files as they are now, and labels go to the dataset shown."""

import json
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.label_files import LABELS_PATH
from dr_audit.tui import reloader
from dr_audit.tui.app import InspectApp
from dr_audit.tui.launch import Start
from support import DATA, cut
from support.synthetic import randomized_dataset
from support.tui import press, screen_text, settle

SPLIT, SETTINGS = Path("split.json"), Path("dr-audit.toml")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """Episodes 0 and 1 are one appearance group, 2 and 3 the next. The tests say when the app looks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reloader, "FOLLOW_SECONDS", 3600)
    monkeypatch.setattr(reloader, "_REST_TO_WORK", 0)
    SPLIT.write_text('{"eval": [0, 1]}')
    return randomized_dataset(tmp_path / "first")


@asynccontextmanager
async def inspected(dataset, **flags):
    data = AuditedDataset(dataset, SplitOptions(**flags))
    start = Start(data, data.read())
    async with InspectApp(start).run_test(size=(120, 40), notifications=True) as pilot:
        await settle(pilot)
        yield pilot


async def header(pilot):
    """After the app's next look at the disk."""
    pilot.app._reloader._follow()
    await settle(pilot)
    return screen_text(pilot).splitlines()[0]


async def test_the_split_file_is_edited_broken_and_mended(root):
    async with inspected(root, split=SPLIT) as pilot:
        assert "PASS" in await header(pilot)
        for content, verdict in [
            ('{"eval": [0, 2]}', "FAIL"),
            ("{", "NO VERDICT"),
            ('{"eval": [2, 3]}', "PASS"),
        ]:
            SPLIT.write_text(content)
            assert verdict in await header(pilot)


async def test_a_change_before_the_first_look(root):
    async with inspected(root, split=SPLIT) as pilot:
        SPLIT.write_text('{"eval": [0, 2]}')
        assert "FAIL" in await header(pilot)


@pytest.mark.parametrize("file", [DATA, "meta/stats.json", "meta/provenance/run-0/draws.parquet"])
async def test_a_file_of_the_dataset_is_cut(root, file):
    async with inspected(root) as pilot:
        assert "PASS" in await header(pilot)
        cut(root / file)
        assert "FAIL" in await header(pilot)


async def test_the_training_config_changes(root):
    def configure(fraction):
        config.write_text(json.dumps({"dataset": {"root": str(root), "eval_split": fraction}}))

    config = Path("train_config.json")
    configure(0.25)
    async with inspected(root, train_config=config) as pilot:
        assert "PASS" in await header(pilot)
        configure(0.1)
        assert "FAIL" in await header(pilot)


async def test_the_eval_dataset_becomes_a_copy(root, tmp_path):
    other = randomized_dataset(tmp_path / "other", seed=100)
    async with inspected(root, eval_dataset=str(other)) as pilot:
        assert "PASS" in await header(pilot)
        shutil.rmtree(other)
        shutil.copytree(root, other)
        assert "FAIL" in await header(pilot)


async def test_a_settings_file_comes_breaks_and_goes(root):
    async with inspected(root) as pilot:
        for content, verdict in [("eval = [0, 2]", "FAIL"), ("eval = [", "OUT OF DATE")]:
            SETTINGS.write_text(content)
            assert verdict in await header(pilot)
        SETTINGS.unlink()
        assert "PASS" in await header(pilot)


async def test_undo_brings_back_no_split_that_its_file_has_left(root):
    async with inspected(root, split=SPLIT) as pilot:
        await press(pilot, "5")
        await press(pilot, "m")
        SPLIT.write_text('{"eval": [0, 2]}')
        await press(pilot, "r")
        await press(pilot, "u")
        assert "FAIL" in await header(pilot)


async def test_labels_start_no_new_check_unless_it_reads_them(root):
    async with inspected(root, split=SPLIT) as pilot:
        await header(pilot)
        report = pilot.app.session.audited.report
        open_catalog(root).labels.set([0], "label", "slipped")
        await header(pilot)
        assert pilot.app.session.audited.report is report
        assert pilot.app.session.catalog.labels.of(0) == ("slipped", None)
        cut(root / LABELS_PATH)
        await header(pilot)
        assert "labels-unreadable" in [finding.rule for finding in pilot.app.session.audited.findings]


async def test_the_folder_goes_and_a_link_leads_elsewhere(root, tmp_path):
    other = randomized_dataset(tmp_path / "other", count=6, seed=100)
    (link := Path("latest")).symlink_to(root)
    async with inspected(link) as pilot:
        link.unlink()
        assert "OUT OF DATE" in await header(pilot)
        link.symlink_to(other)
        assert "6 attempts" in await header(pilot)


@pytest.mark.parametrize("noticed", [False, True])
async def test_a_label_typed_while_the_folder_is_replaced_is_not_saved(root, noticed):
    async with inspected(root) as pilot:
        await press(pilot, "m")
        shutil.rmtree(root)
        randomized_dataset(root, seed=100)
        if noticed:
            await header(pilot)
        await press(pilot, "x", "enter")
        assert "not saved" in screen_text(pilot)
        assert not (root / LABELS_PATH).exists()
        await header(pilot)
        await press(pilot, "m", "y", "enter")
        assert open_catalog(root).labels.of(0) == ("y", None)
