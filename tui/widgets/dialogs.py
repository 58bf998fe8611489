"""Small questions, asked over the current view. Escape answers None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.events import Click
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static

from dr_audit.audit.foundation.text import printable
from dr_audit.tui.styles import MUTED, say
from dr_audit.tui.widgets.table import Column, ListTable, Table

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS = [Binding("escape", "answer", "Cancel")]

    def action_answer(self, answer: T | None = None) -> None:
        # Keys typed ahead can answer twice.
        if self.is_active:
            self.dismiss(answer)

    def on_click(self, event: Click) -> None:
        if event.widget is self:
            self.action_answer()

    def box(self, title: str, keys: str = "enter accept · esc cancel") -> Vertical:
        box = Vertical(classes="dialog")
        box.border_title, box.border_subtitle = say(title), say(keys)
        return box


class Prompt(Dialog[str]):
    def __init__(self, title: str, hint: str = "", value: str = "", known: Sequence[str] = ()) -> None:
        super().__init__()
        self._title, self._hint, self._value, self._known = title, hint, value, known

    def compose(self) -> ComposeResult:
        with self.box(self._title):
            suggester = SuggestFromList(map(printable, self._known))
            yield Input(printable(self._value), compact=True, suggester=suggester)
            yield Static(say(self._hint, MUTED), classes="hint")

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        self.action_answer(event.value.strip())


@dataclass(frozen=True)
class Choice(Generic[T]):
    name: str
    value: T
    note: str = ""


class Picker(Dialog[T]):
    """One of a list, which typing narrows."""

    BINDINGS = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self, title: str, choices: Sequence[Choice[T]], current: T | None = None) -> None:
        super().__init__()
        self._title, self._choices, self._current = title, choices, current
        self._table = ListTable[Choice[T]](
            [Column("", 40), Column("")], lambda c: [c.name, say(c.note, MUTED)], empty="Nothing matches."
        )
        self._table.can_focus = False

    def compose(self) -> ComposeResult:
        with self.box(self._title, "↑↓ move · enter accept · esc cancel"):
            yield Input(placeholder="Type to narrow the list", compact=True)
            yield self._table

    def on_mount(self) -> None:
        values = [choice.value for choice in self._choices]
        self._table.styles.height = min(len(values), 14) + 1
        self._table.show(self._choices, values.index(self._current) if self._current in values else 0)

    def matching(self, typed: str) -> list[Choice[T]]:
        found = [choice for choice in self._choices if typed.lower() in choice.name.lower()]
        return sorted(found, key=lambda choice: not choice.name.lower().startswith(typed.lower()))

    def action_move(self, by: int) -> None:
        self._table.action_move(by)

    @on(Input.Changed)
    def _narrow(self, event: Input.Changed) -> None:
        if event.value or self._table.items is not self._choices:
            self._table.show(self.matching(event.value.strip()), 0)

    @on(Input.Submitted)
    @on(Table.Chosen)
    def _accept(self) -> None:
        if choice := self._table.selected:
            self.action_answer(choice.value)


class ExpressionPicker(Picker[str]):
    """A column from a list, or whatever SQL expression is typed."""

    def matching(self, typed: str) -> list[Choice[str]]:
        return super().matching(typed) or [Choice(typed, typed, "as a SQL expression")]
