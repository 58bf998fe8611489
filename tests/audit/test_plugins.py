"""A real package, installed by pip, adds a rule, a provenance source and a storage format."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from support import FIXTURES, REPOSITORY
from support.docs import examples

PROJECT = FIXTURES / "lab-plugin"
SEEDS = "episode,seed,outcome,friction\n0,100,success,0.52\n,101,failure,1.45\n1,102,success,0.87\n"
LENGTH = 12

# One process for all that is asked of the API, since each takes a second to start.
API = """
import json, shutil, sys
from pathlib import Path
from dr_audit import audit

data = audit.open("lab", config=False)
summary, report = data.show(), data.check(deep=True)
answers = {
    "summary": [summary.storage, summary.episodes, summary.attempts, summary.kept],
    "joined": data.sql("SELECT seed, sum(action[1]) AS x FROM frames JOIN episodes USING (episode_index) "
                       "WHERE episode_index = 1 GROUP BY ALL").to_pylist(),
    "frame": data.frame(1, index=3).tolist(),
    "rules": [[finding.rule for finding in report.findings], report.not_applicable, report.error],
    "split": data.split("split.json", claim="in-distribution").model_dump(),
}
shutil.copytree("lab", "cut")
Path("cut/seeds.csv").write_text("episode,seed\\n0,100\\n")
answers["cut"] = [[f.rule, f.files] for f in audit.open("cut").show().findings]
answers["changed"] = audit.open("cut").show().fingerprint != summary.fingerprint
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(PROJECT, folder / "source")  # building writes into it
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, source], check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets") / "lab"
    (root / "columns").mkdir(parents=True)
    rng = np.random.default_rng(0)
    columns = {
        "episode_index": np.arange(3).repeat(LENGTH),
        "action": rng.normal(size=(3 * LENGTH, 2)),
        "camera": rng.integers(0, 256, (3 * LENGTH, 16, 24, 3), np.uint8),
    }
    for name, values in columns.items():
        np.save(root / f"columns/{name}.npy", values)
    (root / "seeds.csv").write_text(SEEDS + "2,9001,success,0.61\n")
    return root


def python(site, folder, *arguments):
    path = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": path, "DR_AUDIT_DEBUG": ""}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def command(site, folder, *arguments):
    return python(site, folder, "-c", "from dr_audit.audit.cli import main; main()", *arguments)


def test_the_command_line_uses_all_three(site, lab):
    result = command(site, lab.parent, "check", "lab", "--format", "json")
    findings = {finding["rule"]: finding["episodes"] for finding in json.loads(result.stdout)["findings"]}
    assert (result.returncode, findings) == (1, {"lab-seed-reserved": [2]})


def test_the_api_uses_all_three(site, lab):
    result = python(site, lab.parent, "-c", API)
    assert result.returncode == 0, result.stderr
    answers = json.loads(result.stdout)
    assert answers["summary"] == ["NumPy folder", 3, 4, 3]
    action, camera = (np.load(lab / f"columns/{name}.npy") for name in ("action", "camera"))
    assert answers["joined"] == [{"seed": 102, "x": pytest.approx(action[LENGTH : 2 * LENGTH, 0].sum())}]
    assert answers["frame"] == camera[LENGTH + 3].tolist()
    found, not_applicable, error = answers["rules"]
    assert (found, error) == (["lab-seed-reserved"], None)
    assert {"totals-wrong", "stats-missing", "pointer-stale", "column-missing"} <= set(not_applicable)
    split = answers["split"]
    assert (sorted(split["train"] + split["eval"]), split["lerobot_flags"]) == ([0, 1, 2], [])
    assert (answers["cut"], answers["changed"]) == ([["provenance-unreadable", ["seeds.csv"]]], True)


@pytest.mark.parametrize(
    ("module", "content", "words"),
    [
        ("rules", "import absent_library", "the package lab-audit cannot load lab_audit.rules"),
        ("provenance", "1 / 0", "the package lab-audit cannot load lab_audit.provenance"),
        ("storage", "", "lab_audit.storage is listed under dr_audit.storage"),
    ],
)
def test_a_plugin_that_does_not_load_is_named(site, tmp_path, module, content, words):
    broken = shutil.copytree(site, tmp_path / "site")
    (broken / f"lab_audit/{module}.py").write_text(content)
    result = command(broken, tmp_path, "check", FIXTURES / "l11_banana_dr", "--quick")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr


def test_the_manual_shows_this_package():
    page = (REPOSITORY / "docs/how-to/extend.md").read_text()
    for path in [PROJECT / "pyproject.toml", *PROJECT.glob("lab_audit/[!_]*.py")]:
        assert path.read_text() in page, path
    assert SEEDS in page


def test_the_manuals_commands(site, lab):
    lines = examples("test_the_manuals_commands")[0].replace("my-dataset", lab.name).splitlines()
    results = [command(site, lab.parent, *line.split()[1:]) for line in lines]
    assert [(each.returncode, "lab-seed-reserved" in each.stdout) for each in results] == [
        (0, True),
        (1, True),
    ]
