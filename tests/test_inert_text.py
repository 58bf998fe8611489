"""Text from a dataset stays text in every output."""

import csv
import io
import shlex
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import numpy as np
import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.schemas import Choice, Group, Phase, Uniform
from support import run, run_json
from support.synthetic import kept, trajectories, write_dataset, write_provenance
from support.tui import opened, press, screen_text

MARKUP, ESCAPE = "[bold red]x[/] [@click=app.quit]", "\x1b]0;title\x07\x1b[2J\x9b"
HOSTILE = f"=1+1{MARKUP}{ESCAPE}'\"; DROP TABLE a; --<script>&`$(id)`|\n::error::x"
CAMERA = f"observation.images.{HOSTILE.replace('/', '')}"
GROUP, PARAMETER = f"g{HOSTILE}", f"p{HOSTILE}"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Its two appearance groups are cut by the split, and its heavy attempts fail."""
    root = tmp_path_factory.mktemp("hostile") / "it's [b]数据 $(id)"

    def render(index, values):
        return np.random.default_rng(index).integers(0, 255, (12, 32, 32, 3), np.uint8)

    prints = write_dataset(root, trajectories(12, 12), tasks=(HOSTILE,), cameras={CAMERA: render})
    failure = {"outcome": "failure", "failure_reason": HOSTILE, "failure_phase": HOSTILE, "failure_frame": 1}
    attempts = [
        (kept(index, prints) if index < 12 else failure | {"clip_note": HOSTILE})
        | {"seed": index, "task": HOSTILE, "stage": HOSTILE, "metrics": {HOSTILE: 1}}
        | {"phases": [Phase(name=HOSTILE, start_frame=0)]}
        | {"groups": [Group(label=f"{HOSTILE}{index % 2}"), Group(name=GROUP, label=HOSTILE)]}
        | {"draws": {PARAMETER: index / 20, "kind": HOSTILE}}
        for index in range(24)
    ]
    parameters = [
        {"name": PARAMETER, "unit": HOSTILE, "distribution": Uniform(low=0, high=1)},
        {"name": "kind", "distribution": Choice(options=[HOSTILE])},
    ]
    write_provenance(root, attempts, parameters, collector=HOSTILE, repo_id=HOSTILE)
    for field in ("label", "note"):
        open_catalog(root).labels.set([0, 12], field, HOSTILE)
    return root


def printed(*arguments):
    result = run(*arguments)
    assert result.exit_code in (0, 1), result.stderr
    assert not set(result.output) & set("\x1b\x07\x9b")
    assert not [line for line in result.stdout.splitlines() if line.lstrip().startswith("::error::x")]
    return result.stdout


@pytest.mark.parametrize(
    "command",
    [
        ["show"],
        ["show", "--episode", "0"],
        ["show", "--attempt", "12"],
        ["sql", "FROM labelled_attempts"],
        ["triage"],
        ["coverage", "--by", "task", "--by", "kind"],
        ["check", "--eval", "0"],
    ],
    ids=" ".join,
)
def test_in_the_terminal_markup_is_shown_and_escapes_are_spelt_out(hostile, command):
    assert "[bold" in printed(command[0], hostile, *command[1:])
    printed(command[0], hostile, *command[1:], "--format", "json")


def test_in_a_diff(hostile, l11):
    assert "[bold" in printed("diff", hostile, l11)


def test_in_csv_no_cell_is_a_formula(hostile):
    result = run("sql", hostile, "FROM labelled_attempts", "--format", "csv")
    cells = [cell for row in csv.reader(io.StringIO(result.stdout)) for cell in row]
    assert any("=1+1" in cell for cell in cells) and not any(cell.startswith("=") for cell in cells)
    assert "\x1b" not in result.stdout


def test_in_ci_formats(hostile):
    junit, github, markdown = (
        printed("check", hostile, "--eval", "0", "--format", kind) for kind in ("junit", "github", "markdown")
    )
    assert "<script>" in "".join(ET.fromstring(junit).itertext())
    assert all(line.startswith("::") for line in github.splitlines() if "<script>" in line)
    assert "script" in markdown and "<script>" not in markdown.replace("\\<", "")


def test_in_html(hostile):
    class Page(HTMLParser):
        tags, text = set(), ""

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)

        def handle_data(self, data):
            self.text += data

    page = Page()
    page.feed(printed("check", hostile, "--eval", "0", "--format", "html"))
    assert "<script>" in page.text and "script" not in page.tags


def test_a_printed_command_names_the_folder_as_one_word(hostile, tmp_path):
    findings = run_json("check", hostile, "--eval", "0")["findings"]
    remedy = next(finding["remedy"] for finding in findings if finding["rule"] == "group-leak")
    assert shlex.split(remedy.split("`")[1])[:3] == ["dr-audit", "split", str(hostile)]
    lines = printed("split", hostile, "--eval-fraction", 0.5, "--output", tmp_path / "s.json").splitlines()
    assert shlex.split(lines[-1])[:3] == ["dr-audit", "check", str(hostile)]


async def test_in_the_tui(hostile):
    async with opened(hostile, size=(200, 60), eval="0") as pilot:
        shown = 0
        for key in ["1", "n", "c", "s", "escape", "m", "escape", *"234567", "a"]:
            await press(pilot, key)
            assert not set(screen_text(pilot)) & set("\x1b\x07\x9b")
            shown += "[bold" in screen_text(pilot)
        assert shown >= 10
