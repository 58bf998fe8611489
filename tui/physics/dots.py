"""Attempts as marks on two axes. A click opens the attempts under it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content

from dr_audit.audit.analyses.triage import Point
from dr_audit.audit.browse import Query, Scope
from dr_audit.audit.browse.history import Stretch
from dr_audit.audit.catalog import DrawnParameter
from dr_audit.schemas.distributions import Bounds, truth
from dr_audit.tui.styles import BAD, FAINT, GOOD, MUTED, OTHER, WARN, fit, line, say
from dr_audit.tui.view import OpenAttempts
from dr_audit.tui.widgets.canvas import Canvas
from dr_audit.tui.widgets.charts import place, styled_cells

LEGEND = line(say("● ", GOOD), "success ", say("✗ ", BAD), "failure ", say("◆ ", WARN), "both")

_BAND = "on $foreground 12%"
_LABEL = 9


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    categories: dict[str, int]

    @classmethod
    def over(cls, values: Sequence[float | str], ranges: Iterable[Bounds | None] = ()) -> "Axis":
        if names := sorted({value for value in values if isinstance(value, str)}):
            return cls(-0.5, len(names) - 0.5, {name: position for position, name in enumerate(names)})
        numbers = [float(value) for value in values] + [end for bounds in ranges for end in bounds or ()]
        return cls(min(numbers), max(numbers), {})

    def cell(self, value: float | str, cells: int) -> int:
        return place(self.categories[value] if isinstance(value, str) else value, self.low, self.high, cells)

    def labels(self, cells: int) -> dict[int, str]:
        if self.categories:
            return {self.cell(name, cells): name for name in self.categories}
        whole = (
            all(end.is_integer() and abs(end) < 1e9 for end in (self.low, self.high))
            and self.high - self.low > 9
        )
        middle = self.low / 2 + self.high / 2
        return {
            self.cell(v, cells): f"{v:,.0f}" if whole else f"{v:.4g}" for v in (middle, self.low, self.high)
        }


class Dots(Canvas):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._points: Sequence[Point] = ()
        self._stretches: Sequence[Stretch] = ()
        self._ranges: tuple[Bounds | None, Bounds | None] = (None, None)
        self._under: dict[tuple[int, int], list[Point]] = {}
        self._empty = ""

    def plot(
        self,
        points: Sequence[Point],
        ranges: tuple[Bounds | None, Bounds | None] = (None, None),
        stretches: Sequence[Stretch] = (),
        empty: str = "There are no draws to plot.",
    ) -> None:
        """`stretches` are drawn as a band behind the points."""
        self._points, self._ranges, self._stretches, self._empty = points, ranges, stretches, empty
        self.refresh()

    def draw(self, width: int, height: int) -> Sequence[Content]:
        self._under = defaultdict(list)
        if not self._points or height < 4 or width < _LABEL + 6:
            return [say(f" {self._empty}" * (not self._points), MUTED)]
        x = Axis.over([point.x for point in self._points], [self._ranges[0]])
        y = Axis.over(
            [point.y for point in self._points], [self._ranges[1], *(s.bounds for s in self._stretches)]
        )
        rows = height - 2
        labels = y.labels(rows)
        margin = min(max(map(len, labels.values())), max(_LABEL, width // 5)) + 1
        columns = width - margin - 2
        grid = [[(" ", "")] * columns for _ in range(rows)]
        axis = [("─", FAINT)] * columns
        for stretch in self._stretches:
            first, last = x.cell(stretch.first, columns), x.cell(stretch.last + 1, columns)
            if stretch.bounds and not y.categories:
                for row in range(y.cell(stretch.bounds[0], rows), y.cell(stretch.bounds[1], rows) + 1):
                    grid[row][first : last + 1] = [(" ", _BAND)] * (last + 1 - first)
            if stretch.stage:
                axis[first:] = [("┬", OTHER), *(("─", FAINT),) * (columns - first - 1)]
                for cell, letter in zip(range(first + 1, columns), say(stretch.stage).plain, strict=False):
                    axis[cell] = (letter, OTHER)
        for point in self._points:
            self._under[x.cell(point.x, columns) + margin + 1, rows - 1 - y.cell(point.y, rows)].append(point)
        for (left, top), points in self._under.items():
            outcomes = {point.succeeded for point in points}
            glyph, colour = (
                ("◆", WARN) if len(outcomes) > 1 else ("●", GOOD) if True in outcomes else ("✗", BAD)
            )
            cells = grid[rows - 1 - top]
            cells[left - margin - 1] = (glyph, f"{colour} {cells[left - margin - 1][1]}".strip())
        return [
            *(
                line(
                    fit(say(labels.get(row), MUTED), margin, right=True),
                    say("┤" if row in labels else "│", FAINT),
                    styled_cells(grid[row]),
                )
                for row in reversed(range(rows))
            ),
            line(" " * margin, say("└", FAINT), styled_cells(axis)),
            line(" " * (margin + 1), _spaced(x.labels(columns), columns)),
        ]

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if points := self._under.get((at.x, at.y) if at is not None else (-1, -1)):
            scope = Scope("chosen on the plot", [point.attempt for point in points])
            self.post_message(OpenAttempts(Query(scope=scope)))


def in_words(points: Sequence[Point], x: DrawnParameter | None, y: DrawnParameter) -> list[Point]:
    """With true and false in place of a boolean's 1 and 0."""
    across, up = (truth if each and each.is_boolean else lambda value: value for each in (x, y))
    return [Point(p.attempt, across(p.x), up(p.y), p.succeeded) for p in points]


def _spaced(labels: dict[int, str], width: int) -> Content:
    """Each label centred on its cell, unless the one before is in the way."""
    text = ""
    for cell, label in sorted(labels.items()):
        start = max(min(cell - len(label) // 2, width - len(label)), 0)
        if not text or start > len(text):
            text = text.ljust(start) + label
    return say(text, MUTED)
