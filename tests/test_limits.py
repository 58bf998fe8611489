"""Input past a limit is refused by name under a memory cap, and a full disk or a kill loses nothing."""

import io
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.foundation import limits
from support import DATA, SIDECAR, WORLD, edit_json, edit_rows, run, video
from support.damage import write_frames

CLI = "from dr_audit.audit.cli import main; main()"
KILL_BEFORE_RENAME = "import os; os.replace = lambda *_, **__: os.kill(os.getpid(), 9); "


def limited(resource, amount):
    return f"import resource; resource.setrlimit(resource.{resource}, ({amount}, {amount})); "


def in_process(program, *arguments):
    command = [sys.executable, "-B", "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def refusal(*arguments):
    """Thread stacks count too, so the cap is well above what a small check needs."""
    result = in_process(limited("RLIMIT_DATA", 2**31) + CLI, "check", *arguments)
    assert result.returncode in (1, 2) and "Traceback" not in result.stderr and "crashed" not in result.stdout
    return " ".join((result.stdout + result.stderr).split())


def test_a_huge_sidecar(l11):
    with (l11 / SIDECAR).open("r+b") as file:
        file.truncate(8 * 2**30)
    assert "larger than the limit of 128 MB" in refusal(l11)


@pytest.mark.parametrize("depth", [limits.JSON_DEPTH + 1, 10**6])
def test_a_deeply_nested_sidecar(l11, depth):
    (l11 / SIDECAR).write_text('{"a":' * depth + "1" + "}" * depth)
    assert "nested deeper than the limit of 32" in refusal(l11)


def test_a_huge_settings_file(l11, tmp_path):
    with (tmp_path / "dr-audit.toml").open("wb") as file:
        file.truncate(8 * 2**30)
    assert "limit of 4 MB" in refusal(l11, "--config", tmp_path / "dr-audit.toml")


def test_too_many_parameters_in_a_sidecar(l11):
    with edit_json(l11 / SIDECAR) as sidecar:
        sidecar["attempts"][0]["actual"] = {f"p{number}": 1 for number in range(200_000)}
    assert "limit of 2,000 parameters" in refusal(l11)


def test_an_image_that_claims_gigabytes(depth_ramp):
    png = io.BytesIO()
    Image.new("RGB", (8, 8)).save(png, "PNG")
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png.getvalue()[24:29]
    bomb = png.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png.getvalue()[33:]
    column = next(field.name for field in pq.read_schema(depth_ramp / DATA) if "bytes" in str(field.type))
    with edit_rows(depth_ramp / DATA) as rows:
        rows[0][column]["bytes"] = bomb
    assert "limit of" in refusal(depth_ramp)


def test_a_video_of_huge_frames(l11):
    write_frames(l11 / video(WORLD), [np.zeros((8200, 8200, 3), np.uint8)], preset="ultrafast")
    assert "limit of" in refusal(l11)


@pytest.mark.parametrize(
    "mishap", [limited("RLIMIT_FSIZE", 300), KILL_BEFORE_RENAME], ids=["full disk", "kill"]
)
class TestNothingStoredIsLost:
    def test_in_split(self, l11, tmp_path, mishap):
        command = ["split", l11, "--eval-fraction", 0.5, "--output", tmp_path / "split.json"]
        run(*command)
        before = [path.read_bytes() for path in sorted(tmp_path.glob("split.*"))]
        result = in_process(mishap + CLI, *command, "--claim", "in-distribution")
        assert result.returncode in (2, -9) and "Traceback" not in result.stderr
        assert [path.read_bytes() for path in sorted(tmp_path.glob("split.*"))] == before
        assert json.loads(before[0])["claim"] == "held-out"

    def test_in_saving_a_label(self, l11, mishap):
        open_catalog(l11).labels.set([0], "label", "first")
        program = "import sys; from dr_audit.audit.catalog import open_catalog; "
        program += mishap + "open_catalog(sys.argv[1]).labels.set([0, 1], 'label', 'second')"
        assert in_process(program, l11).returncode
        assert open_catalog(l11).column("SELECT label FROM labels") == ["first"]
        open_catalog(l11).labels.set([1], "label", "third")
        assert open_catalog(l11).column("SELECT label FROM labels") == ["first", "third"]
