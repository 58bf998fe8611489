"""A table that draws only the lines in view, so its length does not matter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from dr_audit.tui.styles import ACCENT, MUTED, fit, say
from dr_audit.tui.widgets.canvas import to_strip

T = TypeVar("T")

_MEASURED_ROWS = 200


@dataclass(frozen=True)
class Column:
    title: str
    width: int = 0
    """In a ListTable, the most that it may take; with 0, it takes the room that is left."""
    right: bool = False


class Table(ScrollView, can_focus=True):
    GAP = 2
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"table--cursor"}
    BINDINGS = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", show=False),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", show=False),
        Binding("home,g", "jump(0)", "First", show=False),
        Binding("end,G", "jump(-1)", "Last", show=False),
        Binding("enter", "choose", "Open", show=False),
    ]

    @dataclass
    class Event(Message):
        table: "Table"

        @property
        def control(self) -> "Table":
            return self.table

    class Moved(Event):
        """The cursor is on another row."""

    class Chosen(Event):
        """Enter, or a double click."""

    def __init__(self, *, id: str | None = None, classes: str | None = None, empty: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.cursor = 0
        self.row_count = 0
        self.empty = empty
        """What to say when there are no rows."""

    def columns(self) -> Sequence[Column]:
        raise NotImplementedError

    def cells(self, index: int) -> Sequence[object]:
        raise NotImplementedError

    def header_clicked(self, column: int) -> None:
        pass

    @property
    def room(self) -> int:
        """The width that the columns share."""
        return self.scrollable_content_region.width - 1

    @property
    def rows_in_view(self) -> range:
        top = self.scroll_offset.y
        return range(top, min(top + self._page, self.row_count))

    def set_row_count(self, count: int, cursor: int = 0) -> None:
        self.row_count = count
        self.virtual_size = Size(0, count + 1)
        self.move_to(cursor, always=True)
        self.call_after_refresh(self._reveal)

    def move_to(self, index: int, *, always: bool = False) -> None:
        index = max(0, min(index, self.row_count - 1))
        if always or index != self.cursor:
            self.cursor = index
            self._reveal()
            self.refresh()
            self.post_message(self.Moved(self))

    def render_line(self, y: int) -> Strip:
        index, style = self.scroll_offset.y + y - 1, self.visual_style
        if y == 0:
            text = self._joined(" ", [say(column.title.rstrip(), MUTED) for column in self.columns()])
        elif index >= self.row_count:
            text = say(f" {self.empty}" if index == 0 else "", MUTED)
        elif index == self.cursor:
            text, style = (
                self._joined(say("▌", ACCENT), self.cells(index)),
                self.get_visual_style("table--cursor"),
            )
        else:
            text = self._joined(" ", self.cells(index))
        return to_strip(text, self.size.width, style)

    def action_move(self, by: int) -> None:
        self.move_to(self.cursor + by)

    def action_page(self, by: int) -> None:
        self.move_to(self.cursor + by * self._page)

    def action_jump(self, to: int) -> None:
        self.move_to(to % max(self.row_count, 1))

    def action_choose(self) -> None:
        if self.row_count:
            self.post_message(self.Chosen(self))

    def on_resize(self) -> None:
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is None:
            return
        if at.y == 0:
            edge = 1
            for position, column in enumerate(self.columns()):
                if edge <= at.x <= (edge := edge + column.width + self.GAP) - 1:
                    self.header_clicked(position)
        elif (index := self.scroll_offset.y + at.y - 1) < self.row_count:
            self.move_to(index)
            if event.chain == 2:
                self.action_choose()

    @property
    def _page(self) -> int:
        return max(self.size.height - 1, 1)

    def _reveal(self) -> None:
        margin = min(2, (self._page - 1) // 2)
        top = min(max(self.scroll_offset.y, self.cursor + margin + 1 - self._page), self.cursor - margin)
        self.scroll_to(y=max(top, 0), animate=False, immediate=True, force=True)
        # Textual does not move a scroll bar that it has yet to show.
        self.vertical_scrollbar.position = self.scroll_y

    def _joined(self, lead: Content | str, cells: Sequence[object]) -> Content:
        fitted = [fit(cell, c.width, right=c.right) for cell, c in zip(cells, self.columns(), strict=False)]
        return Content.assemble(lead, Content(" " * self.GAP).join(fitted))


class ListTable(Table, Generic[T]):
    """A table of items that are all at hand. Its columns are as wide as their content."""

    def __init__(
        self,
        columns: Sequence[Column],
        describe: Callable[[T], Sequence[object]],
        *,
        id: str | None = None,
        classes: str | None = None,
        empty: str = "",
    ) -> None:
        super().__init__(id=id, classes=classes, empty=empty)
        self.items: Sequence[T] = []
        self._wanted = self._measured = list(columns)
        self._describe = describe

    @property
    def selected(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(
        self, items: Sequence[T], cursor: int | None = None, columns: Sequence[Column] | None = None
    ) -> None:
        """The cursor stays where it was, unless one is given."""
        self.items, self._wanted = items, list(columns or self._wanted)
        sample = [self._describe(item) for item in (*items[:_MEASURED_ROWS], *items[-1:])]
        sample.append([column.title for column in self._wanted])
        self._measured = [
            replace(c, width=min(c.width, max(say(row[i]).cell_length for row in sample))) if c.width else c
            for i, c in enumerate(self._wanted)
        ]
        self.set_row_count(len(items), self.cursor if cursor is None else cursor)

    @property
    def spare(self) -> int:
        """The width of the column that takes the room that is left."""
        return max(self._left_over, 1)

    def columns(self) -> Sequence[Column]:
        pairs = zip(self._measured, self._wanted, strict=True)
        widths = [column.width if wanted.width else self.spare for column, wanted in pairs]
        for _ in range(-self._left_over if widths else 0):
            widths[widths.index(max(widths))] = max(max(widths) - 1, 0)
        return [replace(column, width=width) for column, width in zip(self._measured, widths, strict=True)]

    @property
    def _left_over(self) -> int:
        return self.room - sum(column.width + self.GAP for column in self._measured) + self.GAP - 1

    def cells(self, index: int) -> Sequence[object]:
        return self._describe(self.items[index])
