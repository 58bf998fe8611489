"""The app: it owns the session and the work that goes on behind every view."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from textual.app import SystemCommand
from textual.screen import Screen

from dr_audit.tui.checker import Checker
from dr_audit.tui.help import explained
from dr_audit.tui.launch import Start
from dr_audit.tui.main_screen import VIEWS, MainScreen
from dr_audit.tui.player.player import Player
from dr_audit.tui.reloader import Reloader
from dr_audit.tui.session import Session
from dr_audit.tui.terminal import Graphics
from dr_audit.tui.themed import ThemedApp


class InspectApp(ThemedApp):
    def __init__(self, start: Start, graphics: Graphics | None = None) -> None:
        super().__init__()
        self.session = Session(self, start, graphics or Graphics())
        self._opening = start
        self._checker = Checker(self, self.session)
        self._reloader = Reloader(self, self.session, start.data)
        self._started = False

    def get_default_screen(self) -> Screen[None]:
        self.main = MainScreen(self.session, self._opening)
        return self.main

    def on_player_shown(self, message: Player.Shown) -> None:
        """The rules wait for the first frames, with which they would compete."""
        if not self._started:
            self._started = True
            self.call_after_refresh(self._checker.start)
            self._reloader.start()

    def on_unmount(self) -> None:
        self._checker.stop()
        self.session.interrupt()

    def action_reload(self) -> None:
        self._reloader.reload()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        main = self.main
        for node in (main.view, main):
            for binding in explained(node.BINDINGS):
                yield SystemCommand(
                    binding.description, binding.tooltip, partial(node.run_action, binding.action)
                )
        for number, title in enumerate(VIEWS, 1):
            yield SystemCommand(f"Go to {title}", f"View {number}", partial(main.action_show, title.lower()))
        yield SystemCommand("All themes", "Choose from every theme", self.action_change_theme)
        yield SystemCommand(
            "Screenshot",
            "Save the screen as an SVG file",
            lambda: self.set_timer(0.1, self.deliver_screenshot),
        )
