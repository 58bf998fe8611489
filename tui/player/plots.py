"""Gripper, state, action and whatever else was recorded, under a cursor that follows playback."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from textual.content import Content

from dr_audit.audit.analyses.series import Series
from dr_audit.audit.browse.playback import Playback
from dr_audit.tui.player.panels import Panel, Selection, selections_of, short_elements
from dr_audit.tui.styles import ACCENT, BAD, FAINT, GOOD, MUTED, OTHER, WARN, fit, line, say, spread
from dr_audit.tui.widgets.canvas import Canvas
from dr_audit.tui.widgets.charts import line_plot, place, styled_cells

LEAST_HEIGHT, LEAST_WIDTH = 5, 32

_COLOURS = (ACCENT, GOOD, WARN, BAD, "#2bb3b1", "#d873c0", "#d98a3d", "#8a9bb8")
_LEGEND_HEIGHT = 7
_LEGEND_ENTRY = 22
_COLUMN = 36
_ACTION = WARN
# Curves whose ranges overlap less than this, as a position's and a velocity's do, each fill the plot.
_COMPARABLE = 0.25


@dataclass(frozen=True)
class _Curves:
    rows: list[Content]
    span: str


class Plots(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.selections: list[Selection] = []
        self.chosen = ""
        """The name of the selection to show, if the row has it."""
        self._playback: Playback | None = None
        self._frame = self._page = 0
        self._drawn: dict[tuple[int, int, int], _Curves] = {}

    def update(self, playback: Playback | None, frame: int) -> None:
        if playback is not self._playback:
            shown = (
                next((playable for playable in playback.playables if playable.series), None)
                if playback
                else None
            )
            self.selections, self._drawn = selections_of(shown.series if shown else []), {}
        self._playback, self._frame = playback, frame
        self.refresh()

    def choose(self, name: str) -> None:
        self.chosen, self._page, self._drawn = name, 0, {}
        self.refresh()

    def turn_page(self) -> None:
        self._page += 1
        self.refresh()

    def draw(self, width: int, height: int) -> Sequence[Content]:
        if self._playback is None:
            return []
        if not self.selections:
            return [
                _ruled(say("no plots", "bold"), "", width),
                say(f"  {self._playback.first.no_series_because}", MUTED),
            ]
        panels = next(
            (each for each in self.selections if each.name == self.chosen), self.selections[0]
        ).panels
        down = max(min(height // (LEAST_HEIGHT + (height > 15)), len(panels)), 1)
        across = max(min(width // _COLUMN, -(-len(panels) // down)), 1)
        pages = range(0, len(panels), across * down)
        first = pages[self._page % len(pages)]
        shown = range(first, min(first + across * down, len(panels)))
        more = f"t {pages.index(first) + 1}/{len(pages)}" * (len(pages) > 1)
        rows = [shown[start : start + across] for start in range(0, len(shown), across)]
        size = (width + 1) // len(rows[0]) - 1, height // len(rows)
        drawn: list[Content] = []
        for row in rows:
            columns = [
                self._panel(self._playback, panels[n], n, *size, more * (n == rows[0][-1])) for n in row
            ]
            drawn += [Content(" ").join(parts) for parts in zip(*columns, strict=True)]
        return drawn

    def _panel(
        self, playback: Playback, panel: Panel, position: int, width: int, height: int, more: str
    ) -> list[Content]:
        legend = (
            self._legend(panel, width, height // 3) if height >= _LEGEND_HEIGHT and panel.series[1:] else []
        )
        key = (position, width, max(height - 1 - len(legend), 1))
        if key not in self._drawn:
            self._drawn[key] = _curves(playback, panel, *key[1:])
        curves = self._drawn[key]
        cursor = place(self._frame, 0, max(playback.frame_count - 1, 1), width)
        title = line(
            say(panel.title, "bold"),
            say("" if panel.series[1:] else f" {self._value(panel.series[0])}", ACCENT),
        )
        if panel.action:
            title = line(title, say(f" action {self._value(panel.action)}", _ACTION))
        ends = [" · ".join(filter(None, [span, more])) for span in (curves.span, panel.series[0].unit, "")]
        end = next((end for end in ends if title.cell_length + len(end) + 5 <= width), more)
        heading = _ruled(title, end, width)
        return [
            heading,
            *(row.stylize("on $foreground 16%", cursor, cursor + 1) for row in curves.rows),
            *legend,
        ]

    def _value(self, series: Series) -> str:
        return f"{series.values[min(self._frame, len(series.values) - 1)]:.3g}" if len(series.values) else "-"

    def _legend(self, panel: Panel, width: int, rows: int) -> list[Content]:
        across = max(width // _LEGEND_ENTRY, -(-len(panel.series) // rows))
        each = width // across
        names = [
            s.element if s.element.isdigit() else name
            for s, name in zip(panel.series, short_elements(panel.series), strict=True)
        ]
        entries = [
            fit(
                line(" ", say(names[n], _colour(n)), say(f" {self._value(series)}" * (each > 16), MUTED)),
                each,
            )
            for n, series in enumerate(panel.series)
        ]
        return [
            fit(line(*entries[start : start + across]), width) for start in range(0, len(entries), across)
        ]


def _colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def _ruled(title: Content, end: str, width: int) -> Content:
    left, right = line(say("─ ", FAINT), title, " "), say(f" {end} " * bool(end), MUTED)
    return spread(line(left, say("─" * (width - left.cell_length - right.cell_length), FAINT)), right, width)


def _curves(playback: Playback, panel: Panel, width: int, height: int) -> _Curves:
    curves: list[tuple[NDArray[np.float64], str]] = []
    wanted = {(series.feature, series.position) for series in panel.series}
    for series in playback.second.series if playback.second else ():
        if (series.feature, series.position) in wanted:
            early = np.full(max(-playback.shift, 0), np.nan)
            values = np.concatenate([early, series.values[max(playback.shift, 0) :]])
            curves.append((values, f"{OTHER} {70 if panel.series[1:] else 100}%"))
    if playback.first.series:
        curves += [(series.values, _colour(n)) for n, series in enumerate(panel.series)]
    bounds = _bounds(np.concatenate([values for values, _ in curves]))
    apart = False
    if panel.action and playback.first.series:
        action, own = panel.action.values, _bounds(panel.action.values)
        both = min(bounds[0], own[0]), max(bounds[1], own[1])
        overlap = min(bounds[1], own[1]) - max(bounds[0], own[0])
        apart = own[0] < own[1] and bounds[0] < bounds[1] and overlap < _COMPARABLE * (both[1] - both[0])
        curves.insert(0, (np.interp(action, own, bounds) if apart else action, _ACTION))
        bounds = bounds if apart else both
    low, high = (end * (abs(end) > (bounds[1] / 1000 - bounds[0] / 1000)) + 0.0 for end in bounds)
    digits = 3 if f"{low:.3g}" != f"{high:.3g}" else 6
    span = f"{low:.{digits}g} to {high:.{digits}g} {panel.series[0].unit or ''}".strip()
    rows = [styled_cells(row) for row in line_plot(curves, playback.frame_count, bounds, width, height)]
    return _Curves(rows, "own scales" if apart else span)


def _bounds(values: NDArray[np.float64]) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
