"""The manual works as written.

A page's blocks run in order, in a folder of their own that has the samples in `datasets`.

- In a `console` block, `$` starts a command. It ends with `# exit N` unless its status is 0, and the lines
  after it are part of its output.
- The `python` blocks of a page share their names, and a function named `test_...` in one is called.
- A `toml`, `json` or `yaml` block is given to the command that would read it.
- An `sh` block may only install packages or call `dev.py`. The extras, packages and tasks must exist.
- `text` is for diagrams and `py` for signatures. Neither runs.

A word after the language, which readers do not see, hands a block over: `console sim` runs with LeRobot and
Genesis, and `python test_x` is left to the test of that name, which gets it from `support.docs.examples`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import takewhile
from pathlib import Path

import pytest

from dr_audit import audit
from dr_audit.audit.api.settings import load_settings
from dr_audit.audit.cli import SECTIONS, main
from dr_audit.schemas.replay import ENTRY_POINT_GROUP
from support import REPOSITORY, run
from support.docs import PAGES, blocks, examples
from support.synthetic import trajectories, write_dataset

COMMANDS = [name for names in SECTIONS.values() for name in names]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
# Its blocks are the files of one package, which tests/audit/test_plugins.py installs and uses.
PLUGIN_PAGE = REPOSITORY / "docs/how-to/extend.md"


def name_of(page):
    return page.relative_to(REPOSITORY).as_posix()


each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    audit.copy_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


@pytest.fixture
def beside_the_samples(samples, tmp_path, monkeypatch):
    # Hard links are safe, since every writer replaces a file by renaming another over it.
    shutil.copytree(samples, tmp_path / "datasets", copy_function=os.link)
    (tmp_path / "tests").symlink_to(REPOSITORY / "tests")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ENVIRONMENT["PATH"])
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def outcome(command):
    """The exit status and output. `dr-audit` runs in this process, unless it needs a shell."""
    program, *words = shlex.split(command, comments=True)
    arguments = list(takewhile(lambda word: word not in (">", ">>"), words))
    if program != "dr-audit" or {"|", "&&", "<"} & set(words) or "$" in "".join(arguments):
        result = subprocess.run(command, shell=True, capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr
    result = run(*arguments)
    if arguments != words:
        Path(words[-1]).write_text(result.stdout, "utf-8")
    return result.exit_code, result.output


def run_console(text, names):
    for step in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.M)[1:]:
        command, *shown = step.splitlines()
        status, printed = outcome(command)
        assert status == int(command.partition("# exit ")[2] or 0), (command, printed)
        for line in filter(lambda line: line.strip() != "...", shown):
            assert " ".join(line.split()) in " ".join(printed.split()), (command, printed)


def run_python(text, names):
    exec(text, names)
    for name in re.findall(r"^def (test_\w+)", text, re.M):
        names[name]()


def run_workflow(text, names):
    commands = re.findall(r"run: (dr-audit .*)", text)
    assert commands
    run_console("".join(f"$ {command}\n" for command in commands), names)


def read_toml(text, names):
    if project := tomllib.loads(text).get("project"):
        assert list(project["entry-points"]) == [ENTRY_POINT_GROUP]
        return
    Path("example.toml").write_text(text)
    assert load_settings(Path("example.toml")).model_fields_set


def read_json(text, names):
    Path("example.json").write_text(text)
    if '"train"' in text:
        assert audit.open("datasets/demo", split="example.json").check(quick=True).split.claim == "held-out"
    else:
        assert audit.open("datasets/demo").diff("example.json").b_kind == "contract"


def read_setup(text, names):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for line in text.splitlines():
        match shlex.split(line, comments=True):
            case ["python3", "dev.py", task, *arguments]:
                assert f'task == "{task}"' in (REPOSITORY / "dev.py").read_text()
                assert all((REPOSITORY / word).exists() for word in arguments if word.startswith("tests/"))
            case ["pip", "install", source]:
                assert source.strip(".[]") in project["optional-dependencies"]
            case ["sudo", "apt-get", "install", *packages]:
                assert f"({' '.join(packages)})" in (REPOSITORY / ".ci/run").read_text()
            case _:
                pytest.fail(f"put this in a console block, so that it runs: {line}")


RUNNERS = {
    "console": run_console,
    "python": run_python,
    "yaml": run_workflow,
    "toml": read_toml,
    "json": read_json,
    "sh": read_setup,
}


def runnable(page, runner):
    return [each for each in blocks(page) if each.runner == runner and each.language in RUNNERS]


@pytest.mark.usefixtures("beside_the_samples")
@pytest.mark.parametrize(
    ("page", "runner"),
    [
        pytest.param(page, runner, id=f"{name_of(page)} {runner}".strip(), marks=marks)
        for runner, marks in {"": (), "sim": pytest.mark.sim}.items()
        for page in PAGES
        if runnable(page, runner) and page != PLUGIN_PAGE
    ],
)
def test_its_examples_run_and_print_what_it_shows(page, runner):
    names = {}
    for block in runnable(page, runner):
        RUNNERS[block.language](block.text, names)


def test_no_block_escapes_the_tests():
    tests = "".join(path.read_text("utf-8") for path in (REPOSITORY / "tests").rglob("test_*.py"))
    for page in PAGES:
        assert 2 * len(blocks(page)) == page.read_text("utf-8").count("```"), page
        for language, runner, text in blocks(page):
            assert language in {*RUNNERS, "text", "py"}, (page, text)
            assert language != "console" or text.startswith("$ "), (page, text)
            assert language != "text" or not text.startswith("$ "), (page, text)
            if runner not in ("", "sim"):
                assert f"def {runner}(" in tests and f'examples("{runner}")' in tests, (page, runner)


def test_the_readme_lists_every_page():
    readme = (REPOSITORY / "README.md").read_text("utf-8")
    assert [name_of(page) for page in PAGES[1:] if f"]({name_of(page)})" not in readme] == []


def test_the_contributing_pages_rule(tmp_path):
    (program,) = examples("test_the_contributing_pages_rule")
    # In a process of its own, since a rule stays registered.
    program += """
import sys
from dr_audit import audit
findings = audit.open(sys.argv[1]).check(quick=True).findings
print([(each.episodes, bool(each.remedy)) for each in findings if each.rule == "episode-too-short"])
"""
    write_dataset(tmp_path, [*trajectories(1), *trajectories(1, length=2)])
    result = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert result.stdout.strip() == "[([1], True)]", result.stderr


def require_valid_usage(line):
    """The command line parses. Nothing runs."""
    name, *arguments = takewhile(">".__ne__, shlex.split(line)[1:])
    main.get_command(None, name).make_context(name, arguments)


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
    lines = run(name, "--help").stdout.partition("Examples:")[2].strip().splitlines()
    assert lines
    for line in lines:
        require_valid_usage(line)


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
        {examples("test_completion_in_bash")[0]}
        COMP_WORDS=(dr-audit {typed}) COMP_CWORD={len(typed.split())}
        _dr_audit_completion dr-audit
        echo "${{COMPREPLY[@]}}"
    """
    result = subprocess.run(["bash", "-c", script], env=ENVIRONMENT, capture_output=True, text=True)
    assert result.stdout.split() == [offered], result.stderr
