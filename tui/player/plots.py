"""Gripper, state, action and whatever else was recorded, under a cursor that follows playback."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray
from textual.content import Content

from dr_audit.audit.analyses.series import Series, gripper
from dr_audit.audit.browse.playback import Playback
from dr_audit.audit.foundation.text import number
from dr_audit.tui.styles import ACCENT, BAD, FAINT, GOOD, MUTED, OTHER, WARN, fit, line, say, spread
from dr_audit.tui.widgets.canvas import Canvas
from dr_audit.tui.widgets.charts import line_plot, place, styled_cells

LEAST_HEIGHT, LEAST_WIDTH = 5, 32

_COLOURS = (ACCENT, GOOD, WARN, BAD, "#2bb3b1", "#d873c0", "#d98a3d", "#8a9bb8")
_MOST_CURVES = 16
_LEGEND_HEIGHT = 7
_LEGEND_ENTRY = 22


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]


def panels_of(series: list[Series]) -> list[Panel]:
    grip = gripper(series)
    panels = [Panel("gripper", [grip])] if grip else []
    for title, group in groupby(series, key=lambda each: each.group.removeprefix("observation.")):
        members = list(group)
        for start in range(0, len(members), _MOST_CURVES):
            part = members[start : start + _MOST_CURVES]
            which = f" {start}-{start + len(part) - 1}" * (len(part) < len(members))
            panels.append(Panel(title + which, part))
    return panels


class Plots(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.stacked = False
        """One above the other, rather than side by side."""
        self._playback: Playback | None = None
        self._panels: list[Panel] = []
        self._frame = self._page = 0
        self._drawn: dict[tuple[int, int, int], tuple[tuple[float, float], list[Content]]] = {}

    def update(self, playback: Playback | None, frame: int) -> None:
        if playback is not self._playback:
            shown = (
                next((playable for playable in playback.playables if playable.series), None)
                if playback
                else None
            )
            self._panels, self._drawn = panels_of(shown.series if shown else []), {}
        self._playback, self._frame = playback, frame
        self.refresh()

    def turn_page(self) -> None:
        self._page += 1
        self.refresh()

    def draw(self, width: int, height: int) -> Sequence[Content]:
        if self._playback is None:
            return []
        if not self._panels:
            return [
                _ruled(say("no plots", "bold"), "", width),
                say(f"  {self._playback.first.no_series_because}", MUTED),
            ]
        fitting = max(min(height // LEAST_HEIGHT if self.stacked else width // 26, 3), 1)
        pages = range(0, len(self._panels), fitting)
        first = pages[self._page % len(pages)]
        shown = range(first, min(first + fitting, len(self._panels)))
        more = f"t {first // fitting + 1}/{len(pages)}" * (len(pages) > 1)
        if self.stacked:
            size = width, height // len(shown)
            return [row for n in shown for row in self._panel(self._playback, n, *size, more * (n == first))]
        size = (width + 1) // len(shown) - 1, height
        columns = [self._panel(self._playback, n, *size, more * (n == shown[-1])) for n in shown]
        return [Content(" ").join(row) for row in zip(*columns, strict=True)]

    def _panel(self, playback: Playback, position: int, width: int, height: int, more: str) -> list[Content]:
        panel = self._panels[position]
        legend = (
            self._legend(panel, width, height // 3) if height >= _LEGEND_HEIGHT and panel.series[1:] else []
        )
        key = (position, width, max(height - 1 - len(legend), 1))
        if key not in self._drawn:
            self._drawn[key] = _curves(playback, panel, *key[1:])
        (low, high), rows = self._drawn[key]
        cursor = place(self._frame, 0, max(playback.frame_count - 1, 1), width)
        unit = f" {panel.series[0].unit}" if panel.series[0].unit else ""
        now = "" if panel.series[1:] else f" {self._value(panel.series[0])}"
        title = line(say(panel.title, "bold"), say(now, ACCENT))
        span = f"{low:.3g} to {high:.3g}{unit}"
        if title.cell_length + len(span + more) + 7 > width:
            span = unit.strip()
        heading = _ruled(title, " · ".join(filter(None, [span, more])), width)
        return [heading, *(row.stylize("on $foreground 16%", cursor, cursor + 1) for row in rows), *legend]

    def _value(self, series: Series) -> str:
        return number(series.values[min(self._frame, len(series.values) - 1)]) if len(series.values) else "-"

    def _legend(self, panel: Panel, width: int, rows: int) -> list[Content]:
        across = max(width // _LEGEND_ENTRY, -(-len(panel.series) // rows))
        each = width // across
        names = _without_common_start([series.element for series in panel.series])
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


def _without_common_start(names: list[str]) -> list[str]:
    """`panda_joint1`, `panda_finger` become `joint1`, `finger`."""
    cut = len(commonprefix(names).rpartition("_")[0])  # noqa: RUF071 (these are no paths)
    return [name[cut + 1 :] if cut else name for name in names]


def _ruled(title: Content, end: str, width: int) -> Content:
    left, right = line(say("─ ", FAINT), title, " "), say(f" {end} " * bool(end), MUTED)
    return spread(line(left, say("─" * (width - left.cell_length - right.cell_length), FAINT)), right, width)


def _curves(
    playback: Playback, panel: Panel, width: int, height: int
) -> tuple[tuple[float, float], list[Content]]:
    curves: list[tuple[NDArray[np.float64], str]] = []
    wanted = {(series.feature, series.position) for series in panel.series}
    for series in playback.second.series if playback.second else ():
        if (series.feature, series.position) in wanted:
            early = np.full(max(-playback.shift, 0), np.nan)
            values = np.concatenate([early, series.values[max(playback.shift, 0) :]])
            curves.append((values, f"{OTHER} {70 if panel.series[1:] else 100}%"))
    if playback.first.series:
        curves += [(series.values, _colour(n)) for n, series in enumerate(panel.series)]
    values = np.concatenate([values for values, _ in curves])
    finite = values[np.isfinite(values)]
    bounds = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    return bounds, [
        styled_cells(row) for row in line_plot(curves, playback.frame_count, bounds, width, height)
    ]
