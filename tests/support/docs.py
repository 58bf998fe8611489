"""The manual's pages, and the code blocks in them."""

import re
from typing import NamedTuple

from support import REPOSITORY

PAGES = [
    *(REPOSITORY / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md", "samples/README.md")),
    *sorted(REPOSITORY.glob("docs/**/*.md")),
]


class Block(NamedTuple):
    language: str
    runner: str
    """The word after the language: nothing, `sim`, or the name of a test."""
    text: str


def blocks(page):
    found = re.findall(r"^ *```(\w*) ?(\w*)\n(.*?)^ *```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [Block(*parts) for parts in found]


def examples(test):
    """The text of every block that names this test."""
    found = [block.text for page in PAGES for block in blocks(page) if block.runner == test]
    assert found, f"no block of the manual names {test}"
    return found
