"""The package as a user gets it: outside the checkout, in an environment of its own."""

import subprocess
import sys

import pexpect
import pytest

from support import REPOSITORY

pytestmark = pytest.mark.install


def call(*command, cwd=None):
    return subprocess.run(
        [str(part) for part in command], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def wheel(folder):
    call("git", "clone", "--quiet", REPOSITORY, folder / "clone")
    # By default the wheel is built from the source distribution, which proves that too.
    call(sys.executable, "-m", "build", "--outdir", folder / "dist", folder / "clone")
    (built,) = (folder / "dist").glob("*.whl")
    return built


def git_url(folder):
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_once_installed(source, tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "env")
    python, dr_audit = tmp_path / "env/bin/python", tmp_path / "env/bin/dr-audit"
    call(python, "-m", "pip", "install", "--quiet", "--no-compile", source(tmp_path))
    assert "torch" not in call(python, "-m", "pip", "list")

    call(dr_audit, "demo", "--copy-to", "datasets", cwd=tmp_path)
    for arguments in (["demo"], ["inspect", "datasets/l11_banana_dr"]):
        app = pexpect.spawn(
            str(dr_audit), arguments, cwd=tmp_path, dimensions=(40, 120), timeout=120, encoding="utf-8"
        )
        app.expect("friction_ratio")
        app.send("q")
        app.expect(pexpect.EOF)
        app.close()
        assert app.exitstatus == 0
    assert "PASS" in call(dr_audit, "check", "datasets/l11_banana_dr", cwd=tmp_path)
    assert "<html" in call(dr_audit, "check", "datasets/l11_banana_dr", "--format", "html", cwd=tmp_path)
