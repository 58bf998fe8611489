"""The Appearance view."""

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding

from dr_audit.audit.browse.appearances import AppearanceGroups
from dr_audit.tui.appearance.gallery import Gallery
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session, Topic
from dr_audit.tui.view import View


class AppearanceView(View):
    TITLE = "Appearance"
    ABOUT = (
        "Each appearance group: its first frame, its seed, its attempts and episodes, and the sides of the "
        "split that hold them. A group on more than one side is marked as shared."
    )
    BINDINGS = [Binding("enter", "open", "Attempts", tooltip="Show the group's attempts")]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.gallery = Gallery(session)
        self._jobs = JobRunner(self, "groups")

    def compose(self) -> ComposeResult:
        yield self.gallery

    def load(self) -> None:
        catalog = self.session.catalog
        self._jobs.submit(lambda: AppearanceGroups(catalog), self._show)

    def noticed(self, topic: Topic) -> None:
        if topic == "split":
            self.gallery.redraw()
        elif topic == "thumbnails":
            self.gallery.pictures_arrived()

    @on(Gallery.Chosen)
    def action_open(self) -> None:
        if group := self.gallery.selected:
            self.open_attempts(f"appearance = {group.appearance}")

    def _show(self, groups: AppearanceGroups) -> None:
        self.say_instead(None if groups else "No appearance groups are recorded for this dataset.")
        self.gallery.show(groups)
