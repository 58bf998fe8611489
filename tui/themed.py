"""What our apps share: the stylesheet and the themes."""

import os
from pathlib import Path

from textual.app import App

from dr_audit.tui.styles import DARK, LIGHT


class ThemedApp(App[None]):
    TITLE = "dr-audit"
    CSS_PATH = Path(__file__).with_name("app.tcss")

    def __init__(self) -> None:
        super().__init__()
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        wanted = os.environ.get("TEXTUAL_THEME")
        self.theme = wanted if wanted in self.available_themes else DARK.name
        # Textual has taken that name as its default already, before it knew the theme, and sees no change.
        self.mutate_reactive(App.theme)

    def action_toggle_dark(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name
