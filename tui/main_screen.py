"""The frame around the views, and moving between them."""

import importlib

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Footer

from dr_audit.tui.attempts.view import AttemptsView
from dr_audit.tui.header import TabBar, TitleBar
from dr_audit.tui.help import Help
from dr_audit.tui.launch import Start
from dr_audit.tui.session import Session
from dr_audit.tui.view import OpenAttempts, View

# Each is the class `<Title>View` of `<title>/view.py`, imported and mounted when it is first shown.
VIEWS = ("Attempts", "Findings", "Physics", "Appearance", "Splits", "Triage", "Coverage")


class MainScreen(Screen[None]):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
    BINDINGS = [
        *(
            Binding(str(number), f"show('{title.lower()}')", title, show=False)
            for number, title in enumerate(VIEWS, 1)
        ),
        Binding("r", "app.reload", "Reload", show=False, tooltip="Read the dataset again"),
        Binding("ctrl+t", "app.toggle_dark", "Theme", show=False, tooltip="Switch between light and dark"),
        Binding("question_mark", "help", "Help", tooltip="Show the keys of the current view"),
        Binding("q", "app.quit", "Quit", tooltip="Leave dr-audit"),
    ]

    def __init__(self, session: Session, start: Start) -> None:
        super().__init__()
        self._session = session
        self._tabs = TabBar(VIEWS)
        self.attempts = AttemptsView(session, start)
        self.view: View = self.attempts
        self._mounted_views: dict[str, View] = {"attempts": self.attempts}

    def compose(self) -> ComposeResult:
        yield TitleBar(self._session)
        yield self._tabs
        yield Container(self.attempts, id="views")
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        self.attempts.enter()

    async def action_show(self, name: str) -> None:
        if name == self.view.id:
            return
        if name not in self._mounted_views:
            module = importlib.import_module(f"{__package__}.{name}.view")
            view = getattr(module, f"{name.title()}View")(self._session)
            view.display = False
            await self.query_one("#views").mount(view)
            self._mounted_views[name] = view
        self.view.leave()
        self.view = self._mounted_views[name]
        self.view.enter()
        self._tabs.current = name
        self._tabs.refresh()

    def action_help(self) -> None:
        self.app.push_screen(Help(self.view, self.BINDINGS))

    async def on_open_attempts(self, message: OpenAttempts) -> None:
        origin = self.view.id
        await self.action_show("attempts")
        self.attempts.open(message, origin)
