"""Asking for labels and notes, and saving them."""

import asyncio
from collections.abc import Callable, Iterable

from dr_audit.audit.catalog.labels import Field, Labels
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count
from dr_audit.tui.view import View
from dr_audit.tui.widgets.dialogs import Prompt


class Labelling:
    """Unlike a JobRunner's jobs, no change here may be dropped, so they queue."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._turn = asyncio.Lock()

    def ask(
        self, labels: Labels, field: Field, attempts: Iterable[int], whom: str, current: str | None = None
    ) -> None:
        """`labels` are those of the catalog that numbers the attempts. Another may be shown by the answer."""

        def answered(text: str | None) -> None:
            if text is not None:
                self._change(labels, lambda: _saved(labels, attempts, field, text))

        known = labels.in_use() if field == "label" else []
        hint = (
            f"In use: {', '.join(known[:6])}. " * bool(known)
            + "Saved at once; empty removes it, and u undoes it."
        )
        self._view.app.push_screen(Prompt(f"{field.title()} {whom}", hint, current or "", known), answered)

    def undo(self) -> None:
        labels = self._view.session.catalog.labels
        self._change(labels, lambda: _undone(labels))

    def _change(self, labels: Labels, change: Callable[[], str]) -> None:
        async def work() -> None:
            session = self._view.session
            async with self._turn:
                try:
                    self._view.tell(await asyncio.to_thread(change))
                except AuditError as error:
                    self._view.tell(str(error), problem=True)
                if labels is not session.catalog.labels:  # the dataset was read again meanwhile
                    await asyncio.to_thread(session.catalog.labels.reload)
            session.changed.publish("labels")

        self._view.run_worker(work, group="labels")  # type: ignore[arg-type]


def _saved(labels: Labels, attempts: Iterable[int], field: Field, text: str) -> str:
    change = labels.set(attempts, field, text)
    return f"{'Saved' if text else 'Removed'} the {field} of {count(len(change), 'attempt')}."


def _undone(labels: Labels) -> str:
    change = labels.undo()
    return (
        "There is nothing to undo."
        if change is None
        else f"Undid the {change.field} of {count(len(change), 'attempt')}."
    )
