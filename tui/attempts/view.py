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
from dr_audit.tui.attempts.details import DetailsPane, headline
from dr_audit.tui.attempts.filter_bar import FilterBar
from dr_audit.tui.attempts.labelling import Labelling
from dr_audit.tui.attempts.pairing import Pairing, Pin
from dr_audit.tui.launch import Start
from dr_audit.tui.player.player import Player
from dr_audit.tui.session import Session, Topic
from dr_audit.tui.view import OpenAttempts, View, pane
from dr_audit.tui.widgets.canvas import Canvas
from dr_audit.tui.widgets.table import Table


class AttemptsView(View):
    TITLE = "Attempts"
    ABOUT = (
        "Every attempt, kept or not, with its draws and its frames. "
        "! marks an error, ? a warning and ✎ a note. ← and → move through the parameters' columns. "
        "On the timeline, ✗ is where it went wrong and ◆ where two trajectories part."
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
            "Next failure",
            tooltip="The next failed or flagged attempt, where it went wrong",
        ),
        Binding("N", "notable(-1)", "Previous failure", show=False, tooltip="The previous one"),
        # With priority, so that the keys typed straight after it already reach the filter.
        Binding("slash", "filter", "Filter", priority=True, tooltip="Filter by words or by a SQL condition"),
        Binding("s", "sort", "Sort", tooltip="Sort by a column; or click its title"),
        Binding("S", "reverse", "Reverse", show=False, tooltip="Turn the order round"),
        Binding("c", "compare", "Compare", tooltip="Show the most similar success underneath"),
        Binding(
            "p", "pin", "Pin", show=False, tooltip="Pin this attempt underneath whichever you select next"
        ),
        Binding(
            "enter", "enlarge", "Enlarge", show=False, tooltip="Give the frames and plots the whole screen"
        ),
        Binding("z", "zoom", "Zoom", tooltip="One camera on the whole screen"),
        Binding("v", "cameras", "Other cameras", show=False, tooltip="Show the other cameras"),
        Binding("t", "plots", "Other plots", show=False, tooltip="Show the other plots"),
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
        Binding("escape", "back", "Back", show=False, tooltip="Out of zoom, comparison and filter, in turn"),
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
        self._labelling = Labelling(self)
        beside = start.beside
        self._pairing = Pairing(Pin(beside.attempt, beside.title, beside.catalog) if beside else None)
        self._shown_key: int | None = None
        self._origin: str | None = None
        """The view that set the filter, to which Escape goes back."""

    def compose(self) -> ComposeResult:
        yield self._bar
        yield Horizontal(self.list, self.details, id="top")
        yield self._caption
        yield self.player

    def first_focus(self) -> Widget:
        return self.player if self.has_class("-enlarged") else self.list.table

    def load(self) -> None:
        self.list.ask(self.list.wanted)

    def noticed(self, topic: Topic) -> None:
        if topic in ("findings", "thumbnails"):
            self.list.table.refresh()
        if topic == "findings":
            self.details.redraw()

    def open(self, request: OpenAttempts, origin: str | None) -> None:
        self._origin, self._pairing = origin, Pairing(partners=request.partners)
        self._set_enlarged(False)
        self.list.ask(request.query, from_top=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._bar.has_focus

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

    def action_enlarge(self) -> None:
        self._set_enlarged(not self.has_class("-enlarged"))

    def action_zoom(self) -> None:
        self._set_enlarged(not self.player.zoomed, zoomed=not self.player.zoomed)

    def action_cameras(self) -> None:
        self.player.other_cameras()

    def action_plots(self) -> None:
        if self.player.plots.size.height:
            self.player.plots.turn_page()
        else:
            self._set_enlarged(True)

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
            self._set_enlarged(False)
        elif self._pairing.pin or self._pairing.similar:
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

    @on(FilterBar.Cancelled)
    def _filter_cancelled(self) -> None:
        self.list.close_filter()

    @on(Table.Chosen)
    def _chosen(self) -> None:
        self._set_enlarged(True)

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
        if listing is None or key is None:
            self.player.load(None)
        else:
            self.player.load(lambda: pairing.playback(session, listing.browser, key), same_place=same_place)

    def on_player_shown(self, message: Player.Shown) -> None:
        playback = message.playback
        self.details.show(playback, message.problem)
        self._caption.show(lambda width, height: [headline(playback.first)] if playback else [])
        if playback and self._pairing.similar and not playback.second:
            self.tell("There is no other success to compare it with.")

    def _put_pairing(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._show_selected()

    def _set_enlarged(self, enlarged: bool, *, zoomed: bool = False) -> None:
        self.player.can_focus = enlarged
        self.set_class(enlarged, "-enlarged")
        self.screen.set_focus(self.first_focus())
        if zoomed != self.player.zoomed:
            self.player.zoom(zoomed)
