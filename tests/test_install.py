"""The package as a user gets it: outside the checkout, in an environment of its own."""

import subprocess
import sys

import pexpect
import pytest

from support import REPOSITORY

pytestmark = pytest.mark.install

# With --strict, mypy fails on an `ignore` that hides no error.
USER_SCRIPT = """
from typing import Literal, assert_type
from dr_audit import audit

data = audit.open("demo", eval=range(24, 30), claim="held-out")
assert_type(data.check().verdict, Literal["pass", "fail"])
assert_type(data.show(episode=0), audit.Details)
assert_type(audit.render(data.check(), "junit"), str)
audit.opne("demo")  # type: ignore[attr-defined]
data.check().verdcit  # type: ignore[attr-defined]
data.check(qick=True)  # type: ignore[call-arg]
data.check(claim="heldout")  # type: ignore[arg-type]
"""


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


def require_types_for_users(python, folder):
    (folder / "user.py").write_text(USER_SCRIPT)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "user.py"]
    assert "Success" in call(*mypy, cwd=folder)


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
    require_types_for_users(python, tmp_path)
