"""An atlas as a grid of counts. The first axis runs to the right, the second upwards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from dr_audit.audit.analyses.coverage import Cell, CoverageReport
from dr_audit.tui.short_names import ShortNames
from dr_audit.tui.styles import ACCENT, BAD, FAINT, MUTED, WARN, centred, fit, line, say
from dr_audit.tui.widgets.canvas import Canvas

_LABEL = 16
_LEAST_CELL = 6


class HeatMap(Canvas, can_focus=True):
    BINDINGS = [
        Binding("right,l", "move(1, 0)", show=False),
        Binding("left,h", "move(-1, 0)", show=False),
        Binding("up,k", "move(0, 1)", show=False),
        Binding("down,j", "move(0, -1)", show=False),
    ]

    @dataclass
    class Moved(Message):
        chosen: bool = False

    def __init__(self) -> None:
        super().__init__()
        self.atlas: CoverageReport | None = None
        self.side: str | None = None
        """Count only this side of the split."""
        self._at = (0, 0)
        self._spots: dict[tuple[int, int], tuple[range, range]] = {}

    @property
    def selected(self) -> Cell | None:
        return self.atlas.cell(*self._at) if self.atlas else None

    def display_atlas(self, atlas: CoverageReport) -> None:
        if self.atlas is None or self.atlas.axes != atlas.axes:
            fullest = max(atlas.cells, key=lambda cell: cell.count).bins
            self._at = fullest[0], fullest[-1] * (len(fullest) > 1)
        self.atlas = atlas
        self.side = self.side if self.side in atlas.sides else None
        self.action_move(0, 0)

    def action_move(self, right: int, up: int) -> None:
        across, high = (len(labels) for labels in self._labels())
        self._at = max(min(self._at[0] + right, across - 1), 0), max(min(self._at[1] + up, high - 1), 0)
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        for place, (columns, rows) in self._spots.items():
            if at is not None and at.x in columns and at.y in rows:
                self._at = place
                self.refresh()
                self.post_message(self.Moved(chosen=event.chain == 2))

    def draw(self, width: int, height: int) -> Sequence[Content]:
        atlas, (xs, ys) = self.atlas, self._labels()
        self._spots = {}
        margin = min(max(say(label).cell_length for label in ys), max(_LABEL, width // 4)) + 1
        if atlas is None or height < 3 or width < margin + _LEAST_CELL:
            return []
        columns = window(self._at[0], len(xs), (width - margin) // _LEAST_CELL)
        rows = window(self._at[1], len(ys), height - 2)
        wide, tall = min((width - margin) // len(columns), 40), min((height - 2) // len(rows), 11)
        most = max(map(self._count, atlas.cells))
        untrained = {tuple(cell.bins) for cell in atlas.untrained}
        y_names = ShortNames(ys)
        drawn: list[Content] = []
        for y in reversed(rows):
            for x_place, x in enumerate(columns):
                left = margin + x_place * wide
                self._spots[x, y] = range(left, left + wide), range(len(drawn), len(drawn) + tall)
            for part in range(tall):
                middle = part == (tall - 1) // 2
                label = fit(
                    say(y_names.fit(ys[y], margin - 1) * middle, "bold" if y == self._at[1] else MUTED),
                    margin - 1,
                    right=True,
                )
                cells = [
                    self._cell(
                        cell := atlas.cell(x, y),
                        most,
                        wide,
                        middle,
                        (x, y) == self._at,
                        tuple(cell.bins) in untrained,
                    )
                    for x in columns
                ]
                drawn.append(line(label, " ", *cells))
        labels = {x: halves(xs[x], wide - 1) for x in columns}
        if atlas.axes[0].bins[0].values is not None:
            shorten = ShortNames(xs).fit
            labels = {x: (shorten(xs[x], wide - 1), "") for x in columns}
        elif any(" to " in xs[x] and " to" not in top for x, (top, _) in labels.items()):
            # Where only some had room for the word, it would seem to join two neighbours.
            labels = {x: xs[x].partition(" to ")[::2] for x in columns}
        for half in (0, 1):
            parts = [say(labels[x][half], "bold" if x == self._at[0] else MUTED) for x in columns]
            drawn.append(line(" " * margin, *(fit(centred(part, wide - 1), wide) for part in parts)))
        return drawn

    def _labels(self) -> tuple[list[str], list[str]]:
        axes = [[each.label for each in axis.bins] for axis in self.atlas.axes] if self.atlas else [[""]]
        return axes[0], axes[1] if axes[1:] else [""]

    def _count(self, cell: Cell) -> int:
        return cell.sides[self.side] if self.side else cell.count

    def _cell(
        self, cell: Cell, most: int, width: int, middle: bool, selected: bool, untrained: bool
    ) -> Content:
        n = self._count(cell)
        heat = math.sqrt(n / most) if n else 0
        ground = f"on {ACCENT} {12 + round(heat * 16) * 5}%" if n else "on $foreground 3%"
        ink = "$background" if heat > 0.62 else "$foreground"
        text = say("")
        if middle:
            mark = (
                say("!", f"bold $background on {BAD}")
                if untrained
                else say("~" * bool(n and cell.is_sparse_on(self.side)), ink if heat > 0.62 else WARN)
            )
            text = line(say(_short(n), ink) if n else say("·", FAINT), mark)
        ends = ("▐", "▌") if selected else (" ", " ")
        inside = line(say(ends[0], "$foreground"), centred(text, width - 2), say(ends[1], "$foreground"))
        return inside.stylize_before(ground)


def window(at: int, total: int, room: int) -> range:
    """As many as there is room for, around `at`."""
    first = max(min(at - room // 2, total - room), 0)
    return range(first, min(first + room, total))


def halves(label: str, width: int) -> tuple[str, str]:
    low, between, high = label.partition(" to ")
    if len(label) <= width:
        return label, ""
    return (
        (f"{low} to" if len(low) + 3 <= width else low, high) if between else (label[:width], label[width:])
    )


def _short(n: int) -> str:
    return str(n) if n < 1000 else f"{n / 1e3:.0f}k" if n < 999_500 else f"{n / 1e6:.0f}M"
