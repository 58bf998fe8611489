"""An error names its file."""

import shutil
from pathlib import Path

import pytest

from support import EPISODES, FIXTURES, INFO, SIDECAR, cut, edit_json, run


@pytest.mark.parametrize("content", [None, b"", b"\xff\x00", b"[]", b'{"format_version": 9}'], ids=repr)
@pytest.mark.parametrize(
    "line",
    [
        "diff DATASET FILE",
        "diff FILE DATASET",
        "diff DATASET FILE --frames sheet.png",
        "show DATASET --split FILE",
        "show DATASET --train-config FILE",
        "show DATASET --eval-dataset FILE",
        "relink DATASET --from FILE",
        "edit FILE -- true",
    ],
)
def test_a_bad_argument(line, content, tmp_path):
    names = {"DATASET": FIXTURES / "l11_banana_dr", "FILE": tmp_path / "bad.json"}
    if content is not None:
        names["FILE"].write_bytes(content)
    result = run(*(names.get(word, word) for word in line.split()))
    assert (result.exit_code, str(names["FILE"]) in result.stderr) == (2, True)


@pytest.mark.parametrize(("file", "key"), [(INFO, "codebase_version"), (SIDECAR, "schema_version")])
def test_an_unknown_version_in_one_of_two_datasets(l11, heavy, file, key):
    with edit_json(l11 / file) as document:
        document[key] = "9"
    assert str(l11 / file) in run("diff", heavy, l11).stderr


def test_frames_that_damaged_metadata_cannot_place(l11, tmp_path):
    cut(l11 / EPISODES)
    assert "meta/episodes" in run("show", l11, "--episode", 0, "--frames", tmp_path / "sheet.png").stderr


@pytest.mark.parametrize("damage", [cut, Path.unlink, lambda path: path.write_bytes(b"\xff" * 16)])
def test_a_policys_damaged_statistics(l11, tmp_path, damage):
    (statistics,) = shutil.copytree(FIXTURES / "act_policy", tmp_path / "policy").glob("*.safetensors")
    damage(statistics)
    assert statistics.name in run("diff", l11, statistics.parent).stdout
