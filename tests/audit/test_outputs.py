"""No command replaces a file that it did not write."""

import os

import pytest
from PIL import Image

from support import FIXTURES, run

HEAVY = FIXTURES / "heavy_banana"
COMMANDS = {
    "weights.csv": ["triage", HEAVY, "--weights"],
    "plan.json": ["plan", HEAVY, "--episodes", 5, "--output"],
    "sheet.png": ["show", HEAVY, "--episode", 0, "--frames"],
    "sheet.JPG": ["show", HEAVY, "--episode", 0, "--frames"],
    "sheet.webp": ["diff", HEAVY, HEAVY, "--frames"],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_an_empty_file_and_our_own_are_replaced(name, tmp_path):
    (path := tmp_path / name).touch()
    for _ in range(2):
        before = path.stat().st_ino
        assert run(*COMMANDS[name], path).exit_code == 0
        assert path.stat().st_size and path.stat().st_ino != before


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("content", ["table", "photograph"])
def test_a_foreign_file_stays(name, content, tmp_path):
    path = tmp_path / name
    if content == "table":
        path.write_text('"episode_index","attempt","weight","my remark"\n0,0,1,keep\n')
    else:
        Image.new("RGB", (8, 8)).save(path, "PNG")
    before = path.read_bytes()
    result = run(*COMMANDS[name], path)
    assert (result.exit_code, result.stdout, path.read_bytes()) == (2, "", before)
    assert f"{path} exists" in result.stderr


def test_preview_leaves_a_foreign_picture(tmp_path):
    Image.new("RGB", (8, 8)).save(path := tmp_path / "preview-object_color.png")
    assert f"{path} exists" in run("preview", "--object-color", "--output-dir", tmp_path).stderr


def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "weights.csv")
    assert (run(*COMMANDS[path.name], path).exit_code, path.is_fifo()) == (2, True)


@pytest.mark.parametrize("name", ["file/weights.csv", "file/below/weights.csv", "weights.txt"])
def test_an_error_names_the_output(name, tmp_path):
    (tmp_path / "file").touch()
    result = run(*COMMANDS["weights.csv"], tmp_path / name)
    assert (result.exit_code, f"cannot write {tmp_path / name}:" in result.stderr) == (2, True)
