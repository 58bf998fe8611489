"""The manual works as written.

In a page's `console` blocks, `$` starts a command. It ends with `# exit N` unless its status is 0, and the
lines after it are part of its output. Each page starts beside a `datasets` folder of the samples.
"""

import os
import re
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from dr_audit.audit.cli import SECTIONS, main
from support import REPOSITORY, run

PAGES = [REPOSITORY / "README.md", REPOSITORY / "samples/README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
COMMANDS = [name for names in SECTIONS.values() for name in names]
# Their programs need a cluster or Genesis, or have tests of their own.
NO_PYTHON = {"cluster.md", "collector.md", "recorder.md"}

ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(REPOSITORY).as_posix())


def blocks(page, *kinds):
    return re.findall(rf"```({'|'.join(kinds)})\n(.*?)```", page.read_text(), re.DOTALL)


def require_valid_usage(line):
    """The command line parses. Nothing runs."""
    name, *arguments = takewhile(">".__ne__, shlex.split(line)[1:])
    main.get_command(None, name).make_context(name, arguments)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console", "python")], ids=lambda p: p.name)
def test_its_commands_run_and_print_what_it_shows(page, tmp_path):
    run("demo", "--copy-to", tmp_path / "datasets")
    (tmp_path / "tests").symlink_to(REPOSITORY / "tests")
    for kind, block in blocks(page, "console", *["python"] * (page.name not in NO_PYTHON)):
        if kind == "python":
            subprocess.run([sys.executable, "-c", block], cwd=tmp_path, check=True)
            continue
        for command, *shown in (step.splitlines() for step in re.split(r"^\$ ", block, flags=re.M)[1:]):
            result = subprocess.run(
                command, shell=True, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
            )
            assert result.returncode == int(command.partition("# exit ")[2] or 0), (command, result.stderr)
            printed = " ".join(result.stdout.split())
            for line in filter(lambda line: line.strip() != "...", shown):
                assert " ".join(line.split()) in printed, (command, result.stdout)


@each_page
def test_its_other_commands_have_valid_options(page):
    lines = "".join(block for _, block in blocks(page, "sh")).replace("\\\n", "").splitlines()
    for line in lines:
        if line.startswith("dr-audit "):
            require_valid_usage(line)


@each_page
def test_its_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_with_valid_options(name):
    examples = run(name, "--help").stdout.partition("Examples:")[2].strip().splitlines()
    assert examples
    for example in examples:
        require_valid_usage(example)


def test_the_commands_that_triage_suggests_are_valid():
    suggested = re.findall("dr-audit .*", run("triage", REPOSITORY / "samples/demo").stdout)
    assert len(suggested) >= 3
    for line in suggested:
        require_valid_usage(line)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tri", "triage"),
        ("check . --cla", "--claim"),
        ("check . --claim he", "held-out"),
        ("explain group-le", "group-leak"),
    ],
)
def test_completion_in_bash(typed, offered):
    script = f"""
        eval "$(_DR_AUDIT_COMPLETE=bash_source dr-audit)"
        COMP_WORDS=(dr-audit {typed}) COMP_CWORD={len(typed.split())}
        _dr_audit_completion dr-audit
        echo "${{COMPREPLY[@]}}"
    """
    result = subprocess.run(["bash", "-c", script], env=ENVIRONMENT, capture_output=True, text=True)
    assert result.stdout.split() == [offered], result.stderr
