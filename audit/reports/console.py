"""Terminal output. Strings are never read as markup, and a dataset's text is made inert on the way in."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from rich.console import Console, RenderableType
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
    table = Table(box=None, show_header=bool(header), pad_edge=False, header_style="dim")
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
