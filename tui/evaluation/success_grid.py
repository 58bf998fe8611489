"""Each policy's success as a grid, with the training data's density under each rate."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from dr_audit.audit.analyses.evaluation.success_map import Place, SuccessMap
from dr_audit.tui.coverage.heat_map import halves, window
from dr_audit.tui.styles import ACCENT, BAD, FAINT, MUTED, centred, fit, line, say
from dr_audit.tui.widgets.canvas import Canvas

_LABEL, _LEAST_CELL, _GAP = 24, 6, 2


class SuccessGrid(Canvas, can_focus=True):
    BINDINGS = [
        Binding("right,l", "move(1, 0)", show=False),
        Binding("left,h", "move(-1, 0)", show=False),
        Binding("up,k", "move(0, 1)", show=False),
        Binding("down,j", "move(0, -1)", show=False),
    ]

    class Moved(Message):
        """The cursor is on another cell or policy."""

    def __init__(self) -> None:
        super().__init__()
        self.map: SuccessMap | None = None
        self.place: Place = (0, 0)
        self.policy = ""
        self._spots: dict[tuple[str, Place], tuple[range, range]] = {}

    def display_map(self, shown: SuccessMap) -> None:
        """With the cursor where most rollouts fail."""
        self.map = shown
        self.policy = self.policy if self.policy in shown.judged else next(iter(shown.judged), "")
        if self.policy:
            failures = shown.judged[self.policy] - shown.successes[self.policy]
            self.place = divmod(int(failures.argmax()), failures.shape[1])
        self.action_move(0, 0)

    def next_policy(self) -> None:
        if names := list(self.map.judged if self.map else ()):
            self.policy = names[(names.index(self.policy) + 1) % len(names)]
            self.action_move(0, 0)

    def action_move(self, right: int, up: int) -> None:
        (x, y), (across, high) = self.place, map(len, self._labels())
        self.place = max(min(x + right, across - 1), 0), max(min(y + up, high - 1), 0)
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        for (policy, place), (columns, rows) in self._spots.items():
            if at is not None and at.x in columns and at.y in rows:
                self.policy, self.place = policy, place
                self.action_move(0, 0)

    def draw(self, width: int, height: int) -> Sequence[Content]:
        shown, (xs, ys) = self.map, self._labels()
        margin = min(max(say(label).cell_length for label in ys), _LABEL, width // 4) + 1
        room, self._spots = width - margin + _GAP, {}
        if shown is None or not self.policy or height < 5 or room < _LEAST_CELL + _GAP:
            return []
        names = list(shown.judged)
        fitting = max(room // (min(len(xs), 5) * _LEAST_CELL + _GAP), 1)
        names = [names[at] for at in window(names.index(self.policy), len(names), fitting)]
        each = room // len(names) - _GAP
        columns = window(self.place[0], len(xs), each // _LEAST_CELL)
        rows = window(self.place[1], len(ys), (height - 3) // (1 if shown.training is None else 2))
        wide, tall = min(each // len(columns), 18), min((height - 3) // len(rows), 4)

        def across(label: object, parts: Sequence[Content]) -> Content:
            return line(fit(label, margin - 1, right=True), " ", Content(" " * _GAP).join(parts))

        titles = [say(name, f"bold {ACCENT}" if name == self.policy else MUTED) for name in names]
        drawn = [across("", [centred(title, wide * len(columns)) for title in titles])]
        for y in reversed(rows):
            for number, name in enumerate(names):
                for x in columns:
                    left = margin + number * (wide * len(columns) + _GAP) + (x - columns[0]) * wide
                    self._spots[name, (x, y)] = range(left, left + wide), range(len(drawn), len(drawn) + tall)
            for part in range(-((tall - 1) // 2), tall // 2 + 1):
                label = say(ys[y] * (part == 0), "bold" if y == self.place[1] else MUTED)
                drawn.append(
                    across(
                        label,
                        [
                            line(*(self._cell(shown, name, (x, y), part, wide) for x in columns))
                            for name in names
                        ],
                    )
                )
        for half in (0, 1):
            labels = [
                say(halves(xs[x], wide - 1)[half], "bold" if x == self.place[0] else MUTED) for x in columns
            ]
            drawn.append(
                across("", [line(*(fit(centred(text, wide - 1), wide) for text in labels))] * len(names))
            )
        return drawn

    def _labels(self) -> tuple[list[str], list[str]]:
        axes = [[each.label for each in axis.bins] for axis in self.map.axes] if self.map else [[""]]
        return axes[0], axes[1] if axes[1:] else [""]

    def _cell(self, shown: SuccessMap, policy: str, place: Place, part: int, width: int) -> Content:
        """Part 0 has the rate, and part 1 the training episodes."""
        rate, text = shown.rate(policy, place), say("")
        if part == 0:
            text = say("·", FAINT) if rate is None else say(f"{rate:.0%}", "bold")
        elif part == 1 and shown.training is not None:
            length = -(-int(shown.training[place]) * (width - 2) // max(int(shown.training.max()), 1))
            text = line(say("━" * length, "$foreground 80%"), say("┄" * (width - 2 - length), FAINT))
        ground = (
            "$foreground 3%"
            if rate is None
            else f"{ACCENT if rate >= 0.5 else BAD} {8 + round(abs(rate - 0.5) * 16) * 5}%"
        )
        ends = "▐▌" if (policy, place) == (self.policy, self.place) else "  "
        inside = line(say(ends[0], "$foreground"), centred(text, width - 2), say(ends[1], "$foreground"))
        return inside.stylize_before(f"on {ground}")
