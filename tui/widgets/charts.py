"""Gauges, bars and line plots, as text."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from textual.content import Content

from dr_audit.tui.styles import ACCENT, BAD, FAINT, GOOD, MUTED, line, say

_LEVELS = " ▁▂▃▄▅▆▇"  # never full, so that lines stay apart
_BRAILLE_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


def styled_cells(cells: Sequence[tuple[str, str]]) -> Content:
    """A line from a glyph and a style for each cell."""
    runs = groupby(cells, key=lambda cell: cell[1])
    return Content.assemble(*(("".join(glyph for glyph, _ in run), style) for style, run in runs))


def place(value: float, low: float, high: float, width: int) -> int:
    """Which of `width` cells stands for `value`."""
    share = (value / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
    return round(min(max(share, 0), 1) * (width - 1))


def gauge(value: float, low: float, high: float, width: int, other: float | None = None) -> Content:
    """Where a value lies in its range. Outside it, an arrow points the way."""
    cells = [("─", FAINT)] * width
    if other is not None and math.isfinite(other):
        cells[place(other, low, high, width)] = ("◇", "$secondary")
    if math.isfinite(value):
        mark = ("◀", BAD) if value < low else ("▶", BAD) if value > high else ("●", ACCENT)
        cells[place(value, low, high, width)] = mark
    return styled_cells(cells)


def interval(rate: float, low: float, high: float, width: int) -> Content:
    """A rate from 0 to 1, inside its interval."""
    first, last = place(low, 0, 1, width), place(high, 0, 1, width)
    cells = [("━", MUTED) if first <= cell <= last else ("·", FAINT) for cell in range(width)]
    cells[place(rate, 0, 1, width)] = ("●", ACCENT)
    return styled_cells(cells)


def kept_bar(kept: int, attempted: int, most: float, width: int) -> Content:
    """Kept attempts solid, the rest hatched. Whatever is not zero gets at least a cell."""
    solid, rest = (max(round(n / max(most, 1) * width), n > 0) for n in (kept, attempted - kept))
    return line(say("▆" * min(solid, width - (rest > 0)), GOOD), say("╱" * rest, BAD)).truncate(width)


def sparkline(counts: Sequence[int], most: int) -> str:
    return "".join(_LEVELS[math.ceil(count / max(most, 1) * 7)] for count in counts)


def line_plot(
    curves: Sequence[tuple[NDArray[np.float64], str]],
    frames: int,
    bounds: tuple[float, float],
    width: int,
    height: int,
) -> list[list[tuple[str, str]]]:
    """Curves with their styles, as cells of braille dots. A later curve is drawn over an earlier one."""
    low, high = bounds[0] / 2, bounds[1] / 2  # halved, so that their difference cannot overflow
    dots = np.zeros((height, width), int)
    owner = np.zeros((height, width), int)
    levels = np.arange(height * 4)[:, None]
    for number, (values, _) in enumerate(curves):
        share = (
            (values / 2 - low) / (high - low) if high > low else np.where(np.isfinite(values), 0.5, np.nan)
        )
        top, bottom = _extents(
            np.where(np.isfinite(share), (1 - share) * (height * 4 - 1), np.nan), frames, width * 2
        )
        inked = (levels >= top) & (levels <= bottom)
        cells = (inked.reshape(height, 4, width, 2) * _BRAILLE_BITS[:, None]).sum(axis=(1, 3))
        dots |= cells
        owner[cells > 0] = number
    return [
        [
            (chr(0x2800 + dot), curves[number][1]) if dot else (" ", "")
            for dot, number in zip(*row, strict=True)
        ]
        for row in zip(dots.tolist(), owner.tolist(), strict=True)
    ]


def _extents(
    levels: NDArray[np.float64], frames: int, columns: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The least and greatest level of a curve in each column of dots, so that no spike is lost."""
    if not len(levels):
        return np.full(columns, np.nan), np.full(columns, np.nan)
    step = max(frames - 1, 1) / columns
    edges = np.interp(np.arange(columns + 1) * step, np.arange(len(levels)), levels, right=np.nan)
    least, most = np.fmin(edges[:-1], edges[1:]), np.fmax(edges[:-1], edges[1:])
    inside = np.minimum(np.arange(len(levels)) / step, columns - 1).astype(int)
    np.fmin.at(least, inside, levels)
    np.fmax.at(most, inside, levels)
    return np.rint(least), np.rint(most)
