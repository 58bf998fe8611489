"""CSV and its kin: finding the separator and the header, whatever a spreadsheet put around them."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.arrays import Integers, Mask
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import count
from dr_audit.audit.sources.tables.table import Table

_SEPARATORS = "\t;,|"
_GLANCE = 60
_NUMERIC = re.compile(r"[-+]?[\d.,]+")
_ROWS_AT_ONCE = 2**14
_CELLS = pa.large_list(pa.large_string())


def read_delimited(text: str) -> Table:
    separator = max(_SEPARATORS, key=lambda each: _regularity(text, each))
    lines, rows = _rows(text, separator)
    start = _header_place(rows[:_GLANCE].to_pylist())
    header = rows[start].as_py()
    # Files that were joined repeat their header.
    is_body = np.asarray(pc.not_equal(_joined(rows), "\0".join(header))) & (lines > lines[start])
    lines, starts, widths = lines[is_body], rows.offsets.to_numpy()[:-1][is_body], _widths(rows)[is_body]
    cells = pc.if_else(pc.equal(rows.values, ""), None, rows.values)
    for row in np.flatnonzero(widths > len(header)):
        if (beyond := cells[starts[row] + len(header) : starts[row] + widths[row]]).null_count < len(beyond):
            raise UnreadableError(
                f"line {lines[row]} has {widths[row]} cells, and the header {len(header)}: "
                f"put quotes around a value that holds {separator!r}"
            )
    named = max(place for place, name in enumerate(header) if name) + 1
    if len(lines) and widths[-1] < named and not text.endswith(("\n", "\r")):
        raise UnreadableError(f"line {lines[-1]} is cut short: the file may be half written")
    found: dict[str, pa.Array] = {}
    unnamed = 0
    for place, name in enumerate(header):
        if name in found:
            raise UnreadableError(f"two columns are named {name}")
        column = cells.take(pa.array(starts + place, mask=widths <= place)).cast(pa.string())
        if name and not name.startswith("Unnamed: "):
            found[name] = column
        else:
            unnamed += column.null_count < len(column)
    notes = [f"Left out: {count(unnamed, 'column')} without a name."] if unnamed else []
    return Table(found, [f"line {line}" for line in lines.tolist()], "." if separator == "," else None, notes)


def _rows(text: str, separator: str, limit: int | None = None) -> tuple[Integers, pa.LargeListArray]:
    """The line numbers and the cells of those that hold anything."""
    # A StringIO would take four bytes for each character.
    file = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, cells) for cells in islice(reader, limit))
    lines, parts = [np.zeros(0, np.int64)], [pa.array([], _CELLS)]
    try:
        while some := list(islice(numbered, _ROWS_AT_ONCE)):
            numbers, typed = zip(*some, strict=True)
            rows = pa.array(typed, _CELLS)
            rows = pa.LargeListArray.from_arrays(rows.offsets, pc.utf8_trim_whitespace(rows.values))
            filled = _hold_anything(rows)
            lines.append(np.array(numbers)[filled])
            parts.append(rows.filter(filled))
    except csv.Error as error:
        raise UnreadableError(f"line {reader.line_num}: {error}") from error
    return np.concatenate(lines), pa.concat_arrays(parts)


def _hold_anything(rows: pa.LargeListArray) -> Mask:
    """Those that are neither empty, nor a rule of dashes, nor a comment."""
    idle = pc.match_substring_regex(_joined(rows), r"^([-=\x00]*|(# |sep=)[^\x00]*\x00*)$")
    return ~np.asarray(idle)


def _joined(rows: pa.LargeListArray) -> pa.Array:
    """No table's text holds this character."""
    return pc.binary_join(rows, pa.scalar("\0", pa.large_string()))


def _widths(rows: pa.LargeListArray) -> Integers:
    return np.asarray(rows.value_lengths())


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows a separator cuts into one same number of cells, and into how many."""
    widths = Counter(_widths(_rows(text[: 2**17 - 1], separator, _GLANCE)[1]).tolist())
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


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
