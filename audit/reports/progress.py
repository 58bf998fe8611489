"""A progress bar on stderr, for work that turns out to take a while."""

from threading import RLock, Timer
from typing import TYPE_CHECKING, Self

from dr_audit.audit.foundation.work import Announcement
from dr_audit.audit.reports.console import console, plain

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 1.0
_UNCOUNTED = "Working", 0, 0


class ProgressBar:
    """Call it with `(what, done, total)`. Without a terminal it prints only announcements.

    While nothing is counted, it shows only that work goes on, and for how long.
    """

    def __init__(self, *, at_once: bool = False) -> None:
        self._terminal, self._patience = console(stderr=True), 0 if at_once else _PATIENCE_SECONDS
        self._state: tuple[str, int, int] = _UNCOUNTED
        self._timer: Timer | None = None
        self._shown: Progress | None = None
        self._turn = RLock()

    def __enter__(self) -> Self:
        self(*_UNCOUNTED)
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()

    def __call__(self, what: str, done: int, total: int) -> None:
        if isinstance(what, Announcement):
            self._terminal.print(plain(what), soft_wrap=True)
        elif self._terminal.is_terminal:
            with self._turn:
                self._state = (what, done, total) if done < total else _UNCOUNTED
                if self._timer is None:
                    self._timer = Timer(self._patience, self._show)
                    self._timer.start()
                self._update()

    def hide(self) -> None:
        """Leave the terminal to others, until the next report."""
        with self._turn:
            if self._timer:
                self._timer.cancel()
            if self._shown:
                self._shown.stop()
            self._timer = self._shown = None

    def _show(self) -> None:
        from rich import progress  # only long work pays for this import

        with self._turn:
            if self._timer is None or self._shown:  # it was hidden meanwhile
                return
            self._shown = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TextColumn("{task.fields[counted]}"),
                progress.TimeElapsedColumn(),
                console=self._terminal,
                transient=True,
                redirect_stdout=False,
            )
            self._shown.add_task("", total=None)
            self._update()
            self._shown.start()

    def _update(self) -> None:
        if self._shown:
            (task,), (what, done, total) = self._shown.tasks, self._state
            task.total = total or None  # which `update` cannot set back
            self._shown.update(
                task.id, description=what, completed=done, counted=f"{done:,}/{total:,}" * (total > 0)
            )
