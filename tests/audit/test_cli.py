"""What all commands share: pipes, typos, folder names and the settings file."""

import os
import subprocess
import sys

import pytest

from support import INFO, SAMPLES, copy_dataset, run, run_json, toy
from support.audits import alarms, only


def into_a_closed_pipe(*arguments):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-c", "from dr_audit.audit.cli import main; main()", *map(str, arguments)]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert "Error" not in result.stderr
    return result.returncode


def test_a_reader_that_leaves_changes_neither_the_verdict_nor_the_files(l11, tmp_path):
    assert into_a_closed_pipe("check", l11, "--quick") == 0
    assert into_a_closed_pipe("check", l11, "--quick", "--eval", "1", "--format", "junit") == 1
    assert into_a_closed_pipe("sql", l11, "FROM frames", "--format", "csv") == 0
    assert into_a_closed_pipe("show", l11, "--episode", 0, "--frames", tmp_path / "sheet.png") == 0
    assert (tmp_path / "sheet.png").is_file()


def test_a_check_that_a_closed_stderr_cuts_short_does_not_pass(l11, tmp_path):
    (tmp_path / "dr-audit.toml").write_text('eval = "1"')
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-c", "from dr_audit.audit.cli import main; main()", "check", str(l11)]
    result = subprocess.run(command, cwd=tmp_path, stdout=writing, stderr=writing)
    os.close(writing)
    assert result.returncode != 0


def test_a_misspelt_command_gets_a_suggestion():
    result = run("chekc")
    assert result.exit_code == 2 and "did you mean check?" in result.stderr


@pytest.mark.parametrize("option", ["--attempt", "--episode"])
def test_a_number_beyond_any_index(l11, option):
    result = run("show", l11, option, 2**70)
    assert result.exit_code == 2 and "there is no" in result.stderr


def test_a_folder_name_that_is_not_utf8_is_no_damage(l11, tmp_path):
    result = run("check", l11.rename(tmp_path / os.fsdecode(b"caf\xe9")))
    assert result.exit_code == 2 and "not UTF-8" in result.stderr


def test_a_snapshot_is_called_by_its_repo_id(l11, tmp_path):
    repository = tmp_path / "datasets--me--fruit"
    copy_dataset(l11, repository / "snapshots/0123abc")
    assert run("check", repository / "snapshots/0123abc", "--quick").stdout.startswith("me/fruit@0123abc: ")
    assert "snapshots/0123abc?" in run("show", repository).stderr


def test_metadata_with_a_byte_order_mark_is_read_and_reported(l11):
    (l11 / INFO).write_text((l11 / INFO).read_text(), encoding="utf-8-sig")
    assert only("metadata-encoding", l11).files == [INFO]


def test_the_settings_split_is_that_of_show_and_coverage_too(l11, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dr-audit.toml").write_text("eval = [3]")
    assert run_json("show", l11, "--episode", 3)["sides"] == ["eval"]
    atlas = run_json("coverage", l11, "--by", "appearance", "--sparse-below", 2)
    # The second group has two episodes, but only one of them trains.
    assert [cell["sparse"] for cell in atlas["cells"]] == [False, True]


def test_without_lerobot_the_successes_count_as_kept(tmp_path):
    report = run_json("triage", toy.collect(tmp_path))
    mass = report["selection"][0]
    assert sum(each["kept"] for each in mass["bins"]) == report["outcomes"]["success"]
    assert alarms(tmp_path) == ["selection-effect"]


def test_a_remedy_names_the_dataset(monkeypatch):
    monkeypatch.chdir(SAMPLES)
    assert "`dr-audit triage demo`" in run("check", "demo", "--quick").stdout


def test_the_copied_samples_are_listed_as_json(tmp_path):
    copies = run_json("demo", "--copy-to", tmp_path)["datasets"]
    assert str(tmp_path / "demo") in copies and sorted(copies) == sorted(map(str, tmp_path.iterdir()))
