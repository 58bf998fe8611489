"""A progress bar on stderr, for work that turns out to take a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from dr_audit.audit.foundation.work import Announcement
from dr_audit.audit.reports.console import console, plain

_PATIENCE_SECONDS = 0.5


@contextmanager
def progress_bar(*, at_once: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Gives `report(what, done, total)`. Without a terminal it prints only announcements."""
    terminal, started = console(stderr=True), time.monotonic()
    with ExitStack() as stack:

        @cache
        def bar() -> Callable[[str, int, int], None]:
            from rich import progress  # only long work pays for this import

            columns = (
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
            )
            shown = stack.enter_context(progress.Progress(*columns, console=terminal, transient=True))
            task = shown.add_task("")
            return lambda what, done, total: shown.update(task, description=what, completed=done, total=total)

        def report(what: str, done: int, total: int) -> None:
            if isinstance(what, Announcement):
                terminal.print(plain(what), soft_wrap=True)
            elif terminal.is_terminal and (at_once or time.monotonic() - started > _PATIENCE_SECONDS):
                bar()(what, done, total)

        yield report
