"""Every command on the lowest versions that pyproject.toml admits: `dev.py test-lowest`.

Each has a process of its own, since what an earlier command has loaded can hide a fault.
"""

import json
import os
import shlex
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from dr_audit.audit.cli import SECTIONS
from support import FIXTURES, REPOSITORY, SAMPLES, copy_dataset
from support.terminal import Terminal

pytestmark = pytest.mark.lowest

# Each line with its exit status. A command that is not here is run on the dataset alone.
USES = {
    "demo": {"demo --copy-to copies": 0},
    "show": {"show lab": 0, "show demo --attempt 6 --frames sheet.png": 0},
    "sql": {"sql demo 'FROM attempts JOIN frames USING (episode_index) LIMIT 3'": 0},
    "check": {"check lab --deep --format json": 0, "check demo --eval 1,3 --claim held-out --format html": 1},
    "diff": {"diff lab demo --quick --frames sheet.png": 1},
    "split": {"split lab --output split.json": 0, "check lab --split split.json --quick": 0},
    "explain": {"explain group-leak": 0},
    "edit": {"edit lab -- rm lab/meta/robo_genesis_domain_randomization.json": 0},
    "import": {"import new --from demo/meta/tasks.parquet": 0},
    "relink": {"relink demo": 0},
    "triage": {"triage demo --weights weights.csv": 0},
    "eval": {"eval a=demo b=lab --format html": 0, "eval demo --trained-on demo": 1},
    "coverage": {"coverage demo --by friction_ratio": 0},
    "plan": {"plan demo --episodes 10 --output plan.json": 0},
    "replay": {"replay demo --attempt 6": 2},
    "record": {"record --output-dir new": 2},
    "preview": {"preview": 2},
}


def python(code, *arguments, cwd=None):
    command = [os.environ["LOWEST_PYTHON"], "-c", code, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_each_lower_bound_is_what_is_installed():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    required = map(Requirement, [*project["dependencies"], *extras["cluster"], *extras["gym"]])
    bounds = {r.name: Version(s.version) for r in required for s in r.specifier if s.operator == ">="}
    code = "import importlib.metadata as m, json, sys; print(json.dumps([*map(m.version, sys.argv[1:])]))"
    assert dict(zip(bounds, map(Version, json.loads(python(code, *bounds).stdout)), strict=True)) == bounds


@pytest.mark.parametrize("name", [name for names in SECTIONS.values() for name in names])
def test_a_command(name, tmp_path):
    copy_dataset(SAMPLES / "demo", tmp_path / "demo")
    copy_dataset(FIXTURES / "l11_banana_dr", tmp_path / "lab")
    for line, status in USES.get(name, {f"{name} demo": 0}).items():
        result = python("from dr_audit.audit.cli import main; main()", *shlex.split(line), cwd=tmp_path)
        assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stderr
        assert status != 2 or "sim" in result.stderr, "only Genesis may be missing"


def test_every_view_of_the_tui(monkeypatch):
    monkeypatch.setattr(sys, "executable", os.environ["LOWEST_PYTHON"])
    with Terminal("inspect", SAMPLES / "demo") as terminal:
        terminal.wait_for("PASS")
        views = ["selection-effect", "requested", "seed", "Options", "otherwise", "friction_ratio"]
        for key, shown in zip("234567", views, strict=True):
            terminal.wait_for(shown, key)
        assert terminal.quit() == 0


def test_the_recorder(tmp_path):
    code = "import pathlib, runpy, sys; runpy.run_path(sys.argv[1])['collect'](pathlib.Path('toy'))"
    result = python(code, REPOSITORY / "tests/support/toy.py", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert list(tmp_path.glob("toy/meta/provenance/*/attempts.parquet"))
