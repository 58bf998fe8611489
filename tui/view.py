"""What the numbered views have in common."""

import shlex
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from dr_audit.audit.browse import Query
from dr_audit.audit.browse.listing import as_typed
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.text import printable
from dr_audit.tui.session import Session, Topic
from dr_audit.tui.styles import say

W = TypeVar("W", bound=Widget)


@dataclass(frozen=True)
class Partner:
    """An episode to show underneath another."""

    episode: int
    role: str
    shift: int = 0
    catalog: Catalog | None = None
    """If it is of another dataset."""


@dataclass
class OpenAttempts(Message):
    """Asks for the Attempts view with this filter."""

    query: Query
    partners: dict[int, Partner] = field(default_factory=dict)
    """By episode."""


class Prose(VerticalScroll):
    """Text that may be longer than its pane."""

    BINDINGS = [Binding("j", "scroll_down", show=False), Binding("k", "scroll_up", show=False)]

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.text = Static(markup=False)

    def compose(self) -> ComposeResult:
        yield self.text


def pane(widget: W, title: str = "") -> W:
    widget.add_class("pane")
    widget.border_title = say(title)
    return widget


class View(Vertical):
    """Mounted when first shown. While hidden, it only notes that it has gone stale."""

    TITLE: ClassVar[str]
    ABOUT: ClassVar[str]
    """What it shows, for the help."""
    DEPENDS_ON: ClassVar[tuple[Topic, ...]] = ("dataset",)

    def __init__(self, session: Session) -> None:
        super().__init__(id=self.TITLE.lower())
        self.session = session
        self._stale = True
        self._instead = Static(classes="nothing")

    def load(self) -> None:
        """Show the session as it is now."""
        raise NotImplementedError

    def noticed(self, topic: Topic) -> None:
        """For changes that need less than `load`."""

    def enter(self) -> None:
        self.display = True
        self.first_focus().focus()
        if self._stale:
            self._stale = False
            self.load()

    def leave(self) -> None:
        self.display = False

    def first_focus(self) -> Widget:
        if self.has_class("-nothing"):
            return self._instead
        return next(widget for widget in self.query("*") if widget.can_focus)

    def open_attempts(self, condition: str) -> None:
        self.post_message(OpenAttempts(Query(as_typed(self.session.browser, condition))))

    def say_instead(self, message: str | None) -> None:
        """Put a sentence in place of the view's content, or with None the content back."""
        self.set_class(message is not None, "-nothing")
        self._instead.update(say(message))
        self._instead.can_focus = message is not None
        if self.display:
            self.screen.set_focus(self.first_focus())

    def tell(self, message: str, *, problem: bool = False) -> None:
        self.notify(printable(message), severity="warning" if problem else "information", markup=False)

    def command(self, name: str, *arguments: str) -> str:
        """A command line for this dataset."""
        return printable(shlex.join(["dr-audit", name, self.session.catalog.dataset.argument, *arguments]))

    def copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.tell(f"Copied: {text[:300]}")

    def on_mount(self) -> None:
        self.mount(self._instead)
        self.session.changed.subscribe(self, self._changed)

    def _changed(self, topic: Topic) -> None:
        if topic not in self.DEPENDS_ON:
            self.noticed(topic)
        elif self.display:
            self.load()
        else:
            self._stale = True
