"""The line in which a filter is typed."""

import re
from collections.abc import Sequence

from textual.binding import Binding
from textual.message import Message
from textual.suggester import Suggester
from textual.widgets import Input

from dr_audit.audit.foundation.text import printable


class ColumnSuggester(Suggester):
    """Completes the last word to a column's name."""

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self.columns: Sequence[str] = ()

    async def get_suggestion(self, value: str) -> str | None:
        word = re.split(r"[^\w.]", value)[-1]
        found = next((name for name in self.columns if word and name.startswith(word)), None)
        return found and value + printable(found[len(word) :])


class FilterBar(Input):
    BINDINGS = [
        Binding("enter", "submit", "Apply"),
        Binding("tab", "complete", "Complete"),
        Binding("escape", "cancel", "Cancel"),
    ]

    class Cancelled(Message):
        pass

    def __init__(self) -> None:
        self.names = ColumnSuggester()
        placeholder = "Words, or SQL such as  outcome = 'failure' AND seed > 7"
        super().__init__(placeholder=placeholder, suggester=self.names, compact=True, select_on_focus=False)

    async def action_complete(self) -> None:
        self.value = await self.names.get_suggestion(self.value) or self.value
        self.action_end()

    def action_cancel(self) -> None:
        self.post_message(self.Cancelled())
