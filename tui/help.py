"""The help, put together from the views' own descriptions and bindings."""

from collections.abc import Iterable, Iterator, Sequence

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from dr_audit.tui.styles import ACCENT, MUTED, say
from dr_audit.tui.view import View
from dr_audit.tui.widgets.dialogs import Dialog

_MOVING = [
    ("1 … 7", "Go to a view"),
    ("↑↓←→ hjkl", "Move; g and G go to the first and the last"),
    ("tab", "Go to the next pane"),
    ("ctrl+p", "Search all commands and themes"),
]


def explained(bindings: Iterable[BindingType]) -> list[Binding]:
    """The bindings that the help and the palette list: those with a tooltip."""
    return [binding for binding in bindings if isinstance(binding, Binding) and binding.tooltip]


class Help(Dialog[None]):
    BINDINGS = [
        Binding("question_mark,q", "answer", show=False),
        Binding("j", "scroll(1)", show=False),
        Binding("k", "scroll(-1)", show=False),
    ]

    def __init__(self, view: View, everywhere: Sequence[BindingType]) -> None:
        super().__init__()
        self._view, self._everywhere = view, everywhere

    def compose(self) -> ComposeResult:
        with self.box("Help", "↑↓ scroll · esc close"), VerticalScroll():
            yield Static(say(self._view.TITLE, "bold"))
            yield Static(say(self._view.ABOUT, MUTED), classes="about")
            yield from self._rows(self._keys(self._view.BINDINGS))
            yield Static(say("Everywhere", "bold"), classes="section")
            yield from self._rows([*_MOVING, *self._keys(self._everywhere)])

    def action_scroll(self, by: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=by, animate=False)

    def _keys(self, bindings: Iterable[BindingType]) -> list[tuple[str, str]]:
        return [
            (self.app.get_key_display(b.with_key(b.key.split(",")[0], b.key_display)), b.tooltip)
            for b in explained(bindings)
        ]

    @staticmethod
    def _rows(keys: Iterable[tuple[str, str]]) -> Iterator[Horizontal]:
        for key, meaning in keys:
            yield Horizontal(
                Static(say(key, f"bold {ACCENT}"), classes="key"), Static(say(meaning)), classes="binding"
            )
