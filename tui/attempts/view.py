"""The Attempts view: its keys, and keeping the details and the player on the selected row."""

from dataclasses import replace

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input

from dr_audit.audit.browse import Query
from dr_audit.audit.catalog.labels import Field
from dr_audit.audit.foundation.text import count
from dr_audit.tui.attempts.browsing import AttemptList
from dr_audit.tui.attempts.contact_sheet import ContactSheet
from dr_audit.tui.attempts.details import DetailsPane, headline
from dr_audit.tui.attempts.draws import far_draws
from dr_audit.tui.attempts.filter_bar import FilterBar
from dr_audit.tui.attempts.labelling import Labelling
from dr_audit.tui.attempts.pairing import Pairing, Pin
from dr_audit.tui.launch import Start
from dr_audit.tui.player.player import Player, Zoom
from dr_audit.tui.session import Session, Topic
from dr_audit.tui.view import OpenAttempts, View, pane
from dr_audit.tui.widgets.canvas import Canvas
from dr_audit.tui.widgets.cards import Cards
from dr_audit.tui.widgets.dialogs import Choice, Picker
from dr_audit.tui.widgets.table import Table

_OF_THE_PLAYER = ("play", "step", "skip", "compare", "pin", "zoom", "cameras", "choose_plot", "plots")


class AttemptsView(View):
    TITLE = "Attempts"
    ABOUT = (
        "Every attempt, kept or not, with its draws and its frames. "
        "! marks an error, ? a warning and ✎ a note. ← and → move through the parameters' columns. "
        "On the timeline, ✗ is where it went wrong and ◆ where two trajectories part. "
        "≠ marks two draws that lie far apart, or whose parameter goes with failure."
    )
    DEPENDS_ON = ("dataset", "split", "labels")
    BINDINGS = [
        Binding("space", "play", "Play", tooltip="Play or pause"),
        Binding("comma", "step(-1)", "Frame back", show=False, tooltip="One frame back"),
        Binding(
            "full_stop", "step(1)", "Frame on", show=False, tooltip="One frame on; or use the mouse wheel"
        ),
        Binding("less_than_sign", "skip(-1)", "Skip back", show=False, tooltip="A tenth of the attempt back"),
        Binding(
            "greater_than_sign", "skip(1)", "Skip on", show=False, tooltip="A tenth on; or drag the timeline"
        ),
        Binding(
            "n",
            "notable(1)",
            "Failure",
            tooltip="The next failed or flagged attempt, where it went wrong",
        ),
        Binding("N", "notable(-1)", "Previous failure", show=False, tooltip="The previous one"),
        # With priority, so that the keys typed straight after it already reach the filter.
        Binding("slash", "filter", "Filter", priority=True, tooltip="Filter by words or by a SQL condition"),
        Binding("s", "sort", "Sort", show=False, tooltip="Sort by a column; or click its title"),
        Binding("S", "reverse", "Reverse", show=False, tooltip="Turn the order round"),
        Binding("c", "compare", "Compare", tooltip="Show the most similar success underneath"),
        Binding(
            "p", "pin", "Pin", show=False, tooltip="Pin this attempt underneath whichever you select next"
        ),
        Binding(
            "x",
            "sheet",
            "Sheet",
            tooltip="A grid of the list's first frames; then e for the last ones, v for another camera",
        ),
        Binding(
            "enter",
            "enlarge",
            "Enlarge",
            show=False,
            tooltip="Frames and plots on the whole screen; a failure with the most similar success",
        ),
        Binding("z", "zoom('camera')", "Zoom", show=False, tooltip="One camera on the whole screen"),
        Binding("d", "draws", "Draws", show=False, tooltip="The draws on the whole screen"),
        Binding("v", "cameras", "Other cameras", show=False, tooltip="Show the other cameras"),
        Binding("f", "choose_plot", "Plot", tooltip="Choose a joint or a group to plot"),
        Binding(
            "Z", "zoom('plots')", "Zoom plots", show=False, tooltip="The chosen plots on the whole screen"
        ),
        Binding("t", "plots", "Other plots", show=False, tooltip="Show the next plots"),
        Binding("m", "label('label')", "Label", show=False, tooltip="Label this attempt"),
        Binding(
            "M", "label_all('label')", "Label all", show=False, tooltip="Label every attempt in the list"
        ),
        Binding("a", "label('note')", "Note", show=False, tooltip="Write a note on this attempt"),
        Binding(
            "A",
            "label_all('note')",
            "Note on all",
            show=False,
            tooltip="Write a note on every attempt in the list",
        ),
        Binding("u", "undo", "Undo", show=False, tooltip="Undo the last label or note"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the command that prints this attempt"),
        Binding(
            "escape", "back", "Back", show=False, tooltip="Out of zoom, sheet, comparison and filter, in turn"
        ),
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("right,l", "step(1)", show=False),
        Binding("left,h", "step(-1)", show=False),
    ]

    def __init__(self, session: Session, start: Start) -> None:
        super().__init__(session)
        self._bar, self._caption = FilterBar(), Canvas(id="caption")
        self.list = AttemptList(session, self._bar, start.attempt)
        self.details, self.player = pane(DetailsPane(session)), Player(session.graphics)
        self.sheet = pane(ContactSheet(session))
        self._from_sheet = False
        self._labelling = Labelling(self)
        beside = start.beside
        self._pairing = Pairing(Pin(beside.attempt, beside.title, beside.catalog) if beside else None)
        self._shown_key: int | None = None
        self._origin: str | None = None
        """The view that set the filter, to which Escape goes back."""

    def compose(self) -> ComposeResult:
        yield self._bar
        yield Horizontal(self.list, self.details, id="top")
        yield self.sheet
        yield self._caption
        yield self.player

    def first_focus(self) -> Widget:
        if self.has_class("-sheet"):
            return self.sheet
        if self.has_class("-draws"):
            return self.details
        return self.player if self.has_class("-enlarged") else self.list.table

    def load(self) -> None:
        self.list.ask(self.list.wanted)

    def noticed(self, topic: Topic) -> None:
        if topic in ("findings", "thumbnails"):
            self.list.table.refresh()
        if topic == "findings":
            self.details.redraw()
            self.sheet.redraw()
        if topic == "thumbnails":
            self.sheet.pictures_arrived()

    def open(self, request: OpenAttempts, origin: str | None) -> None:
        self._origin, self._pairing = origin, Pairing(partners=request.partners)
        self._from_sheet = False
        self.remove_class("-sheet")
        self._set_enlarged(False)
        self.list.ask(request.query, from_top=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._bar.has_focus and not (self.has_class("-sheet") and action in _OF_THE_PLAYER)

    def action_play(self) -> None:
        self.player.toggle()

    def action_step(self, by: int) -> None:
        self.player.step(by)

    def action_skip(self, by: int) -> None:
        self.player.step(by * max(self.player.playback.frame_count // 10 if self.player.playback else 0, 1))

    def action_move(self, by: int) -> None:
        self.list.table.action_move(by)

    def action_notable(self, step: int) -> None:
        table, audited = self.list.table, self.session.audited
        found = (
            table.listing.next_notable(table.cursor, step, audited.attempts, audited.episodes)
            if table.listing
            else None
        )
        if found is None:
            self.tell("Nothing in this list failed or is flagged.")
        else:
            table.move_to(found)

    def action_filter(self) -> None:
        self._set_enlarged(False)
        self.list.edit_filter()

    def action_sort(self) -> None:
        self.list.pick_sort()

    def action_reverse(self) -> None:
        self.list.ask(replace(self.list.wanted, descending=not self.list.wanted.descending), from_top=True)

    def action_compare(self) -> None:
        self._put_pairing(Pairing(similar=not self._pairing.similar))

    def action_pin(self) -> None:
        if (key := self.list.table.key) is not None:
            unpinning = self._pairing.pin == Pin(key)
            self._put_pairing(Pairing(None if unpinning else Pin(key)))
            self.tell("Unpinned." if unpinning else "Pinned. Select another to see the two together.")

    @on(Table.Chosen)
    @on(Cards.Chosen)
    def action_enlarge(self) -> None:
        if self.has_class("-enlarged"):
            self._shrink()
            return
        self._from_sheet = self.has_class("-sheet")
        self.remove_class("-sheet")
        self._set_enlarged(True)
        self._put_pairing(self._pairing or Pairing(failures=True))

    def action_zoom(self, on: Zoom) -> None:
        again = self.player.zoomed == on
        self._set_enlarged(not again, None if again else on)

    def action_draws(self) -> None:
        again = self.has_class("-draws")
        self.remove_class("-sheet")
        self._set_enlarged(False)
        self.set_class(not again, "-draws")
        self.details.scroll_home(animate=False)
        self.screen.set_focus(self.first_focus())

    def action_sheet(self) -> None:
        if not self.session.browser.cameras:
            self.tell("This dataset has no cameras.")
            return
        self._from_sheet = False
        self.toggle_class("-sheet")
        self._set_enlarged(False)
        self._show_selected()

    def action_choose_plot(self) -> None:
        plots = self.player.plots

        def chosen(name: str | None) -> None:
            if name is not None:
                plots.choose(name)
                if not plots.size.height:
                    self._set_enlarged(True, "plots")

        if choices := [Choice(each.name, each.name, each.note) for each in plots.selections]:
            self.app.push_screen(Picker("Plot", choices, plots.chosen), chosen)
        else:
            self.tell("This row has no values to plot.")

    def action_cameras(self) -> None:
        self.player.other_cameras()

    def action_plots(self) -> None:
        if self.player.plots.size.height:
            self.player.plots.turn_page()
        else:
            self._set_enlarged(True, "plots")

    def action_label(self, field: Field) -> None:
        listing, key, playback = self.list.table.listing, self.list.table.key, self.player.playback
        if listing is None or key is None or key < 0:
            self.tell("Labels belong to attempts, and this row has none.", problem=True)
            return
        current = getattr(playback.first, field) if playback and playback.first.key == key else None
        self._labelling.ask(listing.browser.catalog.labels, field, [key], f"attempt {key}", current)

    def action_label_all(self, field: Field) -> None:
        if (listing := self.list.table.listing) and len(attempts := listing.attempts):
            whom = f"all {count(len(attempts), 'attempt')} in the list"
            self._labelling.ask(listing.browser.catalog.labels, field, attempts, whom)

    def action_undo(self) -> None:
        self._labelling.undo()

    def action_copy(self) -> None:
        if playback := self.player.playback:
            self.copy(self.command("show", *f"--{playback.first.name}".split()))

    async def action_back(self) -> None:
        wanted = self.list.wanted
        if self.has_class("-enlarged"):
            self._shrink()
        elif self.has_class("-draws"):
            self.action_draws()
        elif self.has_class("-sheet"):
            self.action_sheet()
        elif self._pairing.pin or self._pairing.similar or self._pairing.failures:
            self._put_pairing(Pairing())
        elif wanted.text or wanted.scope:
            origin, self._origin, self._pairing = self._origin, None, Pairing()
            self.list.ask(Query(sort=wanted.sort, descending=wanted.descending))
            if origin:
                await self.run_action(f"screen.show('{origin}')")

    @on(Input.Submitted)
    def _filter_typed(self, event: Input.Submitted) -> None:
        self._origin = None
        self.list.close_filter(event)
        self.screen.set_focus(self.first_focus())

    @on(FilterBar.Cancelled)
    def _filter_cancelled(self) -> None:
        self.list.close_filter()
        self.screen.set_focus(self.first_focus())

    @on(Cards.Moved)
    def _moved_on_sheet(self) -> None:
        if self.sheet.listing is self.list.table.listing:
            self.list.table.move_to(self.sheet.cursor)

    @on(Table.Moved)
    def _show_selected(self) -> None:
        session, listing, key, pairing = (
            self.session,
            self.list.table.listing,
            self.list.table.key,
            self._pairing,
        )
        same_place, self._shown_key = key == self._shown_key, key
        self.set_class(bool(pairing), "-paired")
        self.set_class(listing is not None and not listing.browser.has_footage, "-bare")
        if self.has_class("-sheet"):
            self.sheet.border_subtitle = self.list.filters
            if (self.sheet.listing, self.sheet.cursor) != (listing, self.list.table.cursor):
                self.sheet.show(listing, self.list.table.cursor)
        if listing is None or key is None:
            self.player.load(None)
        else:
            self.player.load(lambda: pairing.playback(session, listing.browser, key), same_place=same_place)

    def on_player_shown(self, message: Player.Shown) -> None:
        playback = message.playback
        self.details.show(playback, message.problem)
        self._caption.styles.height = 2 if playback and playback.differences else 1
        self._caption.show(
            lambda width, height: [headline(playback.first, width), far_draws(playback)] if playback else []
        )
        if playback and playback.lacks_partner:
            self.tell("There is no other success to compare it with.")

    def _put_pairing(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._show_selected()

    def _shrink(self) -> None:
        """Back to the list or the sheet."""
        self.set_class(self._from_sheet, "-sheet")
        self._from_sheet = False
        self._set_enlarged(False)
        self._put_pairing(Pairing() if self._pairing.failures else self._pairing)

    def _set_enlarged(self, enlarged: bool, zoomed: Zoom | None = None) -> None:
        if self.has_class("-bare"):
            enlarged, zoomed = False, None
        self.player.can_focus = enlarged
        self.remove_class("-draws")
        self.set_class(enlarged, "-enlarged")
        self.screen.set_focus(self.first_focus())
        self.refresh_bindings()
        if zoomed != self.player.zoomed:
            self.player.zoom(zoomed)
