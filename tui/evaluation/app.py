"""The app of `eval --inspect`."""

from textual.screen import Screen

from dr_audit.audit.analyses.evaluation import Evaluation
from dr_audit.tui.evaluation.overview import Overview
from dr_audit.tui.terminal import Graphics
from dr_audit.tui.themed import ThemedApp


class EvalApp(ThemedApp):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [("ctrl+t", "toggle_dark")]

    def __init__(self, evaluation: Evaluation, graphics: Graphics | None = None) -> None:
        super().__init__()
        self._overview = Overview(evaluation, graphics or Graphics())

    def get_default_screen(self) -> Screen[None]:
        return self._overview
