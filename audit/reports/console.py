"""Terminal output. Strings are never read as markup, and a dataset's text is made inert on the way in."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import printable

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold blue"}

_PIPED_WIDTH = 10_000
_LITERAL: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}

Output = str | Iterable[RenderableType]
"""Finished text, or parts that Rich fits to the terminal."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which means "findings"."""
        raise BrokenPipeError


class _Grid(Table):
    """Rich wraps and measures every cell, which is slow. Where no cell needs that, lines are padded."""

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        if lines := self._whole_lines(options.max_width):
            return Measurement(lines[0].cell_len, lines[0].cell_len)
        return super().__rich_measure__(console, options)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if lines := self._whole_lines(options.max_width):
            return (segment for line in lines for segment in line.render(console, end="\n"))
        return super().__rich_console__(console, options)

    def _whole_lines(self, room: int) -> list[Text]:
        return self._lines if self._lines and self._lines[0].cell_len <= room else []

    @cached_property
    def _lines(self) -> list[Text]:
        """Empty if a cell is more than one plain line."""
        columns = []
        for column in self.columns:
            cells = [plain(cell) for cell in column.cells]
            if self.show_header:
                cells.insert(0, Text.assemble(plain(column.header), style=self.header_style or ""))
            if not all(cell.plain.isprintable() and not cell.plain.endswith(" ") for cell in cells):
                return []
            width = max((cell.cell_len for cell in cells), default=0)
            padded = ((cell, " " * (width - cell.cell_len)) for cell in cells)
            columns.append([pair[::-1] if column.justify == "right" else pair for pair in padded])
        return [
            Text.assemble(*[piece for pair in row for piece in ("  ", *pair)][1:])
            for row in zip(*columns, strict=True)
        ]


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Once `head` has had enough, the command goes on to its files and its own exit status."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def console(*, stderr: bool = False) -> Console:
    terminal = _Console(stderr=stderr, **_LITERAL)
    if not terminal.is_terminal:
        terminal.width = _PIPED_WIDTH  # whole lines, for grep and for logs
    return terminal


@reader_may_leave()
def write(output: Output) -> None:
    if isinstance(output, str):
        print(output)
    else:
        emit(*output)


def written(output: Output) -> str:
    """What `write` sends down a pipe."""
    if isinstance(output, str):
        return f"{output}\n"
    text = io.StringIO()
    emit(
        *output,
        to=_Console(file=text, width=_PIPED_WIDTH, color_system=None, force_jupyter=False, **_LITERAL),
    )
    return text.getvalue()


def json_text(document: Document) -> str:
    # json.dumps escapes every character that a terminal might act on.
    return json.dumps(json.loads(document.model_dump_json()), indent=2)


def emit(*parts: RenderableType, to: Console | None = None) -> None:
    """Print to stdout, without the spaces that Rich pads its lines with."""
    terminal = to or console()
    for part in parts:
        if isinstance(part, Text) and part.no_wrap:  # a command, which must stay one line to be copied
            terminal.print(part, soft_wrap=True)
            continue
        lines = terminal.render_lines(part, pad=False) or [[]]
        terminal.print(Segments(chain.from_iterable(map(_ended, lines))), crop=False)


def _ended(line: list[Segment]) -> list[Segment]:
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], *(Segment(last.text.rstrip(), last.style) for last in line[-1:]), Segment.line()]


def plain(value: object, style: str = "") -> Text:
    return value if isinstance(value, Text) else Text(printable(str(value)), style)


def heading(title: str) -> Text:
    return Text.assemble("\n", plain(title, "bold"))


def indented(part: RenderableType | object, by: int = 2) -> Padding:
    return Padding(part if isinstance(part, Table | Text) else plain(part), (0, 0, 0, by), expand=False)


def grid(rows: Iterable[Sequence[object]], header: Sequence[str] = (), right: Sequence[int] = ()) -> Table:
    """Aligned columns without rules. `right` lists the columns to align right."""
    table = _Grid(box=None, show_header=bool(header), pad_edge=False, header_style="dim")
    for title in header:
        table.add_column(plain(title))
    for row in rows:
        table.add_row(*map(plain, row))
    for position, column in enumerate(table.columns):
        column.overflow = "fold"
        column.justify = "right" if position in right else "left"
    return table


def facts(rows: Iterable[tuple[str, object]]) -> Table:
    return grid([plain(name, "dim"), value] for name, value in rows)


def finding_lines(finding: Finding) -> list[RenderableType]:
    title = Text.assemble(
        plain(finding.severity, SEVERITY_STYLES[finding.severity]),
        " ",
        plain(finding.rule, "bold"),
        ": ",
        plain(finding.message),
    )
    lines: list[RenderableType] = [title, *(indented(plain(f"- {line}", "dim")) for line in finding.evidence)]
    return (
        [*lines, indented(Text.assemble(("remedy: ", "green"), plain(finding.remedy)))]
        if finding.remedy
        else lines
    )
