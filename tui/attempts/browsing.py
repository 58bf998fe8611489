"""The list of attempts with its filter and its order."""

from dataclasses import replace

from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input

from dr_audit.audit.analyses.appearance_names import appearance_names
from dr_audit.audit.browse import Query
from dr_audit.audit.browse.listing import filter_columns, list_rows
from dr_audit.audit.foundation.text import count, printable
from dr_audit.tui.attempts.filter_bar import FilterBar
from dr_audit.tui.attempts.table import AttemptTable, Window
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, MUTED, dotted, say
from dr_audit.tui.widgets.dialogs import Choice, Picker


class AttemptList(Vertical):
    def __init__(self, session: Session, bar: FilterBar, first_key: int | None) -> None:
        super().__init__(classes="pane")
        self.table, self._bar = AttemptTable(session), bar
        self.filters = Content()
        self.wanted = Query()
        """What was last asked for. The table's listing has the query that it answers."""
        self._session, self._first_key = session, first_key
        self._jobs = JobRunner(self, "listing")

    def compose(self) -> ComposeResult:
        yield self.table

    def ask(self, query: Query, *, from_top: bool = False) -> None:
        """The cursor stays on its row, if the new list has it."""
        session, old = self._session, self.table.listing
        browser, split = session.browser, session.split
        key = None if from_top else self._first_key if old is None else self.table.key
        # On the newest attempt of a recording, the cursor moves on with it.
        follows = old and old.browser is not browser and old.browser.catalog.provenance.is_recording
        at_end = follows and self.table.cursor == self.table.row_count - 1

        def fetch() -> tuple[Window, int, bool]:
            listing = list_rows(browser, query, split)
            cursor = max(len(listing) - 1, 0) if at_end else listing.position(key) or 0
            if old is None and key is None:
                cursor = listing.first_kept
            _ = (
                browser.parameters,
                browser.has_footage,
                appearance_names(browser.catalog),
            )  # worked out here, not while drawing
            return Window.around(listing, cursor), cursor, bool(browser.catalog.labels.in_use())

        def fetched(result: tuple[Window, int, bool]) -> None:
            window, cursor, labelled = result
            if not (from_top or at_end) and self.table.key not in (None, key):  # it has moved meanwhile
                cursor = window.listing.position(self.table.key) or 0
            self.table.empty = (
                "Nothing matches. Escape clears the filter."
                if browser.counts.rows
                else "Nothing was recorded."
            )
            self.table.show(window, cursor, labelled=labelled)
            self._bar.names.columns = filter_columns(browser)
            self._describe()

        if self._jobs.thread and query != self.wanted:
            session.catalog.interrupt(self._jobs.thread)
        self.wanted = query
        self._jobs.submit(fetch, fetched, self._refused)

    def sort_by(self, column: str | None) -> None:
        """The same column again turns the order round."""
        if column:
            descending = column == self.wanted.sort and not self.wanted.descending
            self.ask(replace(self.wanted, sort=column, descending=descending), from_top=True)

    def pick_sort(self) -> None:
        browser = self._session.browser
        first = [
            "attempt",
            "outcome",
            "episode_index",
            "split",
            *(p.column for p in browser.parameters if p.has_draws),
        ]
        names = dict.fromkeys([*first, *filter_columns(browser)])
        choices = [Choice(name, name, "again to reverse" * (name == self.wanted.sort)) for name in names]
        self.app.push_screen(Picker("Sort by", choices, self.wanted.sort), self.sort_by)

    def edit_filter(self) -> None:
        self._bar.value = printable(self.wanted.text)
        self._bar.display = True
        self.screen.set_focus(self._bar)
        self._bar.action_end()

    def close_filter(self, submitted: Input.Submitted | None = None) -> None:
        self.screen.set_focus(self.table)
        self._bar.display = False
        if submitted:
            self.ask(replace(self.wanted, text=submitted.value.strip()))

    @on(AttemptTable.SortAsked)
    def _header_clicked(self, message: AttemptTable.SortAsked) -> None:
        self.sort_by(message.column)

    def _refused(self, message: str) -> None:
        self.notify(
            printable(message), title="The filter was not applied", severity="error", markup=False, timeout=8
        )
        typed, listing = self.wanted.text, self.table.listing
        self.wanted = Query() if listing is None else listing.query
        if typed != self.wanted.text and self.is_on_screen:
            self.edit_filter()
            self._bar.value = printable(typed)
            self._bar.action_end()

    def _describe(self) -> None:
        listing = self.table.listing
        assert listing is not None
        query, counts = listing.query, listing.browser.counts
        whole = count(
            counts.rows,
            "attempt" if counts.attempts == counts.rows else "row" if counts.attempts else "episode",
        )
        self.border_title = say(
            f"{len(listing):,} of {whole}" if query.text or query.scope else whole, "bold"
        )
        text = query.text if listing.is_sql else query.text and f"“{query.text}”"
        filters = [say(query.scope and query.scope.title, ACCENT), say(text, ACCENT)]
        self.filters = dotted(filters)
        self.border_subtitle = dotted([*filters, say("esc", MUTED)]) if any(filters) else Content()
