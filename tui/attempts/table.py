"""The table of attempts. It holds a window of rows around those in view, and fetches the next in a job."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from dr_audit.audit.browse import Listing
from dr_audit.audit.catalog import Row
from dr_audit.tui.attempts.columns import Field, fixed_fields, scrolling_fields
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session
from dr_audit.tui.short_names import ShortNames
from dr_audit.tui.styles import FAINT, say
from dr_audit.tui.widgets.table import Column, Table

_MARGIN = 150
_LEAST_COLUMN, _LEAST_OUTCOME = 14, 7


@dataclass(frozen=True)
class Window:
    listing: Listing
    start: int
    rows: list[Row]

    @classmethod
    def around(cls, listing: Listing, position: int) -> "Window":
        start = max(position - _MARGIN, 0)
        return cls(listing, start, listing.page(start, position + _MARGIN))

    def row(self, index: int) -> Row | None:
        return self.rows[index - self.start] if 0 <= index - self.start < len(self.rows) else None


class AttemptTable(Table):
    GAP = 1
    BINDINGS = [
        Binding("right,l", "shift(1)", show=False),
        Binding("left,h", "shift(-1)", show=False),
    ]

    @dataclass
    class SortAsked(Message):
        column: str

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._jobs = JobRunner(self, "rows")
        self._window: Window | None = None
        self._scrolling: list[Field] = []
        self._titles = ShortNames(())
        self._first_scrolling = 0
        self._fields: list[Field] = []

    @property
    def listing(self) -> Listing | None:
        return self._window.listing if self._window else None

    @property
    def key(self) -> int | None:
        return int(self.listing.keys[self.cursor]) if self.listing else None

    def show(self, window: Window, cursor: int, *, labelled: bool) -> None:
        sort, earlier = window.listing.query.sort, self.listing
        self._window = window
        self._scrolling = scrolling_fields(window.listing.browser, labelled=labelled)
        self._titles = ShortNames(field.title for field in self._scrolling)
        self._lay_out()
        names = [field.name for field in self._scrolling]
        newly_sorted = earlier is None or earlier.query.sort != sort
        if sort in names and newly_sorted and sort not in [field.name for field in self._fields]:
            self._first_scrolling = names.index(sort)
            self._lay_out()
        self.set_row_count(len(window.listing), cursor)

    def columns(self) -> Sequence[Column]:
        query = self.listing.query if self.listing is not None else None
        arrow = "▼" if query and query.descending else "▲"
        fitted = self._titles.fit
        return [
            Column(
                fitted(f.title, f.width - 1) + arrow
                if query and f.name == query.sort
                else fitted(f.title, f.width),
                f.width,
                f.right,
            )
            for f in self._fields
        ]

    def cells(self, index: int) -> Sequence[object]:
        row = self._window.row(index) if self._window else None
        return [field.cell(row) if row else say("·", FAINT) for field in self._fields]

    def render_lines(self, crop: Region) -> list[Strip]:
        window, in_view = self._window, self.rows_in_view
        if window and in_view and not self._jobs.busy:
            near = max(in_view[0] - 20, 0), min(in_view[-1] + 20, self.row_count - 1)
            if not all(map(window.row, near)):
                self._jobs.submit(
                    lambda: Window.around(window.listing, in_view[len(in_view) // 2]), self._fetched
                )
        return super().render_lines(crop)

    def header_clicked(self, column: int) -> None:
        if name := self._fields[column].name:
            self.post_message(self.SortAsked(name))

    def action_shift(self, by: int) -> None:
        self._first_scrolling = max(0, min(self._first_scrolling + by, len(self._scrolling) - 1))
        self._lay_out()
        self.refresh()

    def on_resize(self) -> None:
        self._lay_out()

    def _fetched(self, window: Window) -> None:
        if window.listing is self.listing:
            self._window = window
        self.refresh()

    def _lay_out(self) -> None:
        if self._window is None:
            return
        browser, width = self._window.listing.browser, self.size.width - 2
        longest = max(
            map(len, [*browser.counts.reasons, "unmatched" if browser.counts.unkept_successes else "crashed"])
        )
        others = sum(field.width + 1 for field in fixed_fields(self._session, browser, 0, width))
        outcome = min(longest + 2, max(16, width // 4), max(width - others + 1, _LEAST_OUTCOME))
        self._fields = fixed_fields(self._session, browser, outcome, width)
        room = width - sum(field.width + 1 for field in self._fields)
        rest = self._scrolling[self._first_scrolling :]
        one_fits = bool(rest) and room >= rest[0].width - 1
        shown = rest[: max((room + 1) // (_LEAST_COLUMN + 1), one_fits)]
        if not shown:
            self._fields = fixed_fields(
                self._session, browser, min(longest + 2, outcome + max(room, 0)), width
            )
        for position, field in enumerate(shown):
            share = (room + 1) // (len(shown) - position) - 1
            self._fields.append(replace(field, width=min(field.width, share)))
            room -= self._fields[-1].width + 1
