"""A dataset without provenance says what it could import."""

import shlex

import numpy as np

from dr_audit.audit.catalog import open_catalog
from support import run, run_json
from support.importing import LENGTHS, attempt_rows, bare_dataset, episodes_of, write_csv
from support.synthetic import write_dataset
from support.tui import opened, screen_text


def test_the_printed_command_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = bare_dataset(tmp_path / "my data")
    write_csv(tmp_path / "other.csv", attempt_rows()[:3])
    write_csv(tmp_path / "weights.csv", [{"episode_index": e, "weight": 1} for e in range(6)])
    (root / "broken.json").write_text("[{")
    assert open_catalog(root).import_commands == []
    write_csv(tmp_path / "-log $x.csv", attempt_rows())
    command = "dr-audit import 'my data' --from './-log $x.csv'"
    assert command in " ".join(run("show", root).stdout.split())
    assert command in run_json("check", root, "--quick")["findings"][0]["remedy"]
    assert run(*shlex.split(command)[1:]).exit_code == 0
    assert open_catalog(root).import_commands == []


def test_columns_and_files_inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    episodes = [each | {"mass": np.ones((len(each["action"]), 1))} for each in episodes_of(LENGTHS)]
    write_dataset(tmp_path / "data", episodes)
    write_csv(tmp_path / "data/meta/log.csv", attempt_rows() * 1000)
    assert open_catalog("data").import_commands == [
        "dr-audit import data --from data",
        "dr-audit import data --from data/meta/log.csv",
    ]


async def test_the_terminal_interface_shows_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(bare_dataset(tmp_path / "data") / "log.csv", attempt_rows())
    async with opened("data", size=(200, 40)) as pilot:
        assert "dr-audit import data --from data/log.csv" in screen_text(pilot)
