"""The first or last frame of every row in the list, so that an odd one stands out."""

from textual.binding import Binding
from textual.content import Content

from dr_audit.audit.browse import Listing
from dr_audit.audit.browse.stills import RowStill
from dr_audit.audit.sources.dataset import Camera
from dr_audit.tui.attempts.columns import mark_text, outcome_text
from dr_audit.tui.session import Session
from dr_audit.tui.styles import MUTED, dotted, line, say
from dr_audit.tui.widgets.cards import Card, Cards


class ContactSheet(Cards):
    LEAST_WIDTH = 19
    BINDINGS = [
        Binding("e", "other_end", "First/last"),
        Binding("v", "other_camera", "Camera"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.listing: Listing | None = None
        self.last = False
        self._turn = 0

    @property
    def camera(self) -> Camera | None:
        cameras = self.session.browser.cameras
        return cameras[self._turn % len(cameras)] if cameras else None

    def show(self, listing: Listing | None, cursor: int) -> None:
        self.listing, self.cursor = listing, cursor
        shown = say(f"{'last' if self.last else 'first'} frames", "bold")
        self.border_title = dotted(
            [shown, self.camera and self.camera.name, say(f"{len(listing or ()):,} in the list", MUTED)]
        )
        self.lay_out(len(listing or ()), self.camera)

    def action_other_end(self) -> None:
        self.last = not self.last
        self.show(self.listing, self.cursor)

    def action_other_camera(self) -> None:
        self._turn += 1
        self.show(self.listing, self.cursor)

    def card(self, position: int) -> Card:
        assert self.listing
        key = int(self.listing.keys[position])
        (row,) = self.listing.page(position, position + 1)
        mark = mark_text(self.session, row)
        name = say(f"#{key}" if key >= 0 else f"episode {row['episode_index']}", "bold")
        return Card(
            RowStill(key, self.camera.key if self.camera else "", self.last),
            line(name, " ", mark) if mark else name,
            outcome_text(self.session, row, self.text_width) if key >= 0 else Content(),
            alarming=bool(self.listing.failed[position]),
        )
