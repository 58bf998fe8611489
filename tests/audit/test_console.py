"""A grid looks the same whether Rich lays it out or not."""

import io

import pytest
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dr_audit.audit.reports.console import emit, grid, indented

GRIDS = [
    ([["a", 1, "two words"], ["日本語", 1234, ""], [Text("bold", "bold"), 5]], ["name", "n", "note"], [1]),
    ([["", "x"], ["", "yy"]], [], []),
    ([["x", "", "y"], ["xx", "", ""]], [], [0]),
    ([["one", Text("two\nlines")], ["ends ", " starts"]], [], [0]),
    ([], ["only", "header"], []),
    ([], [], []),
]


def printed(table, width):
    text = io.StringIO()
    emit(table, indented(table), to=Console(file=text, width=width, color_system=None))
    return text.getvalue()


@pytest.mark.parametrize("width", [12, 22, 23, 24, 25, 80])
@pytest.mark.parametrize("arguments", GRIDS)
def test_a_grid_is_laid_out_as_rich_would(arguments, width):
    by_rich = grid(*arguments)
    by_rich.__class__ = Table
    assert printed(grid(*arguments), width) == printed(by_rich, width)
