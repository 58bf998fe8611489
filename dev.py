#!/usr/bin/env python3
"""Run dr-audit from a checkout. Each task makes its own virtual environment, so Python 3.11+ is all it needs.

  demo          open the packaged sample in the TUI
  docs          write the reference pages and JSON Schemas that are generated from the code
  test          ruff, mypy, import-linter and the tests; with arguments, only pytest, given those
  test-sweep    the further seeds of the tests that damage files and press keys at random
  test-install  install from a wheel and from a git URL, outside the checkout, and run the demo
  test-lowest   run every command on the lowest versions that pyproject.toml admits
  test-sim      the tests that need LeRobot 0.6.0 and Genesis 1.3.3 (8 GB, and Python 3.12+)
  test-newest   the same, on the newest supported LeRobot and Genesis

The last two use the Python named by SIM_PYTHON, or else this one.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PACKAGES = ("schemas", "recorder", "audit", "tui", "samples")
# The tests of a file share their datasets, so they stay in one process.
IN_PARALLEL = ("--numprocesses", "auto", "--dist", "loadfile")


def run(*command: object) -> None:
    status = subprocess.run([str(part) for part in command], cwd=ROOT).returncode
    if status:
        sys.exit(status)


def programs(environment: Path) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin")


def link_packages(environment: Path) -> None:
    """Put the checkout on the path by its import names: mypy and import-linter do not follow import hooks."""
    links = environment / "links" / "dr_audit"
    links.mkdir(parents=True, exist_ok=True)
    for name in PACKAGES:
        (links / name).unlink(missing_ok=True)
        (links / name).symlink_to(ROOT / name, target_is_directory=True)
    (next(environment.glob("[lL]ib/**/site-packages")) / "dr_audit_links.pth").write_text(f"{links.parent}\n")


def prepared(name: str, python: str, *install: object) -> Path:
    """The programs of the environment `name`, after running `install` unless nothing has changed since."""
    environment = ROOT / name
    state = hashlib.sha256(repr([install, (ROOT / "pyproject.toml").read_bytes()]).encode()).hexdigest()
    stamp = environment / "installed"
    if not stamp.exists() or stamp.read_text() != state:
        print(f"Installing dr-audit into {name} ...", file=sys.stderr)
        if not stamp.exists():
            run(python, "-m", "venv", environment)
        run(*install)
        link_packages(environment)
        stamp.write_text(state)
    return programs(environment)


def base(extras: str = "") -> Path:
    pip = [programs(ROOT / ".venv") / "python", "-m", "pip", "install", "--quiet"]
    return prepared(".venv", sys.executable, *pip, "--editable", f".{extras}")


def development() -> Path:
    return base("[test,dev]")


def with_uv(name: str, python: str, *arguments: str) -> Path:
    uv = [development() / "uv", "pip", "install", "--quiet", "--python", programs(ROOT / name) / "python"]
    return prepared(name, python, *uv, *arguments)


def sim(name: str, *versions: str) -> Path:
    python = os.environ.get("SIM_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import sys; sys.exit(sys.version_info < (3, 12))"]).returncode:
        sys.exit("LeRobot needs Python 3.12 or later: set SIM_PYTHON to the path of one.")
    # uv installs these gigabytes in about a minute; pip takes many.
    return with_uv(name, python, "--editable", ".[sim,test]", "accelerate", *versions)


def main(task: str = "", *arguments: str) -> None:
    if task == "demo":
        run(base() / "dr-audit", "demo", *arguments)
    elif task == "docs":
        run(development() / "python", "tools/write_docs.py")
    elif task == "test":
        tools = development()
        if not arguments:
            run(tools / "ruff", "check", ".")
            run(tools / "ruff", "format", "--check", ".")
            run(tools / "mypy")
            run(tools / "lint-imports")
        run(tools / "pytest", *(arguments or IN_PARALLEL))
    elif task == "test-sweep":
        run(development() / "pytest", "-m", "sweep", "--numprocesses", "auto", *arguments)
    elif task == "test-install":
        run(development() / "pytest", "-m", "install", *arguments)
    elif task == "test-lowest":
        lowest = ("--resolution", "lowest-direct", "--upgrade", "--editable", ".[cluster,gym]")
        os.environ["LOWEST_PYTHON"] = str(with_uv(".venv-lowest", sys.executable, *lowest) / "python")
        run(development() / "pytest", "-m", "lowest", "tests/test_lowest.py", "-n", "auto", *arguments)
    elif task == "test-sim":
        run(sim(".venv-sim", "genesis-world==1.3.3", "lerobot==0.6.0") / "pytest", "-m", "sim", *arguments)
    elif task == "test-newest":
        tools = sim(".venv-newest", "genesis-world>=1.4", "lerobot>=0.7")
        run(tools / "pytest", "-m", "sim", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("dr-audit needs Python 3.11 or later.")
    main(*sys.argv[1:])
