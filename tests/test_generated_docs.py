import pytest

from pages import generated
from support import REPOSITORY

REFERENCE = REPOSITORY / "docs/reference"


@pytest.fixture(scope="module")
def files():
    return generated()


def test_every_generated_file_is_current(files):
    names = {*files, *(f"schemas/{path.name}" for path in REFERENCE.glob("schemas/*"))}
    kept = {name: (REFERENCE / name).read_text("utf-8") for name in names if (REFERENCE / name).exists()}
    assert [name for name in sorted(names) if kept.get(name) != files.get(name)] == [], (
        "run: python3 dev.py docs"
    )


def test_the_api_page_has_what_is_public_and_nothing_else(files):
    page = files["api.md"]
    for expected in (
        "### audit.open",
        "### data.check",
        "quick: bool = False",
        "| `verdict` |",
        "### AuditError",
    ):
        assert expected in page
    assert "data.reopened" not in page and "data.catalog" not in page


def test_the_commands_page_has_options_and_examples(files):
    section = files["commands.md"].partition("### check\n")[2].partition("###")[0]
    assert r"| `--fail-on [error\|warning]` |" in section and "\n  dr-audit check " in section
