"""CSV and its kin: finding the separator and the header, whatever a spreadsheet put around them."""

import csv
import io
import re
from collections import Counter
from itertools import islice, zip_longest

import pyarrow as pa

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import count
from dr_audit.audit.sources.tables.table import Table

_SEPARATORS = "\t;,|"
_GLANCE = 60
_NUMERIC = re.compile(r"[-+]?[\d.,]+")

_Row = tuple[int, list[str]]


def read_delimited(text: str) -> Table:
    separator = max(_SEPARATORS, key=lambda each: _regularity(text, each))
    rows = _rows(text, separator)
    start = _header_place([cells for _, cells in rows[:_GLANCE]])
    header = rows[start][1]
    # Files that were joined repeat their header.
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != header]
    named = max(place for place, name in enumerate(header) if name) + 1
    for line, cells in body:
        if any(cells[len(header) :]):
            raise UnreadableError(
                f"line {line} has {len(cells)} cells, and the header {len(header)}: "
                f"put quotes around a value that holds {separator!r}"
            )
    if body and len(body[-1][1]) < named and not text.endswith(("\n", "\r")):
        raise UnreadableError(f"line {body[-1][0]} is cut short: the file may be half written")
    columns = zip_longest(header, *(cells for _, cells in body), fillvalue="")
    found: dict[str, pa.Array] = {}
    unnamed = 0
    for name, *cells in columns:
        if name in found:
            raise UnreadableError(f"two columns are named {name}")
        if name and not name.startswith("Unnamed: "):
            found[name] = pa.array([cell or None for cell in cells], pa.string())
        else:
            unnamed += any(cells)
    notes = [f"Left out: {count(unnamed, 'column')} without a name."] if unnamed else []
    return Table(found, [f"line {line}" for line, _ in body], "." if separator == "," else None, notes)


def _rows(text: str, separator: str, limit: int | None = None) -> list[_Row]:
    """Those that hold anything, with their line numbers."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in islice(reader, limit)]
    except csv.Error as error:
        raise UnreadableError(f"line {reader.line_num}: {error}") from error
    return [(line, cells) for line, cells in rows if _holds_anything(cells)]


def _holds_anything(cells: list[str]) -> bool:
    """It is neither empty, nor a rule of dashes, nor a comment."""
    return bool("".join(cells).strip("-=")) and (any(cells[1:]) or not cells[0].startswith(("# ", "sep=")))


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows a separator cuts into one same number of cells, and into how many."""
    widths = Counter(len(cells) for _, cells in _rows(text[: 2**17 - 1], separator, _GLANCE) if cells[1:])
    return max(((rows, width) for width, rows in widths.items()), default=(0, 0))


def _header_place(rows: list[list[str]]) -> int:
    """The last row of words alone that is as full as any before the data. A title fills fewer cells."""
    if not rows:
        raise UnreadableError("it is empty")
    filled = [sum(map(bool, cells)) for cells in rows]
    worded = [not any(map(_NUMERIC.fullmatch, cells)) for cells in rows]
    data = next((at for at, words in enumerate(worded) if not words and filled[at] == max(filled)), len(rows))
    candidates = [at for at in range(data) if worded[at] and 2 * filled[at] > max(filled)]
    if not candidates:
        raise UnreadableError("it has no header: its first row must name the columns")
    return max(candidates, key=lambda at: filled[at])
