"""Slow work, away from the keys."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident
from typing import Any, TypeVar

from textual.dom import DOMNode

from dr_audit.audit.cli import DEBUG_VARIABLE
from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.text import first_line, printable
from dr_audit.audit.rules.verdict import CancelledError

T = TypeVar("T")

# More than there are job runners, so that a long audit never holds up a frame.
_THREADS = ThreadPoolExecutor(32, thread_name_prefix="job")


class JobRunner:
    """Runs one job at a time in a thread. The newest request wins, and a stale result is dropped."""

    def __init__(self, owner: DOMNode, name: str) -> None:
        self._owner, self._name = owner, name
        self._next: tuple[Callable[[], Any], Callable[[Any], object], Callable[[str], object]] | None = None
        self.busy = False
        self.thread: int | None = None
        """The one that is running a job, for whoever can interrupt it."""

    def submit(
        self,
        job: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """`done` gets the result, or `failed` a message (by default, shown as a notification)."""
        self._next = job, done, failed or self._complain
        if not self.busy:
            self.busy = True
            self._owner.run_worker(self._work, name=self._name, group=self._name)  # type: ignore[arg-type]

    async def _work(self) -> None:
        try:
            while self._next:
                (job, answer, failed), self._next = self._next, None
                try:
                    result = await asyncio.get_running_loop().run_in_executor(_THREADS, self._run, job)
                except CancelledError:
                    continue
                except (AuditError, UnreadableError, OSError) as error:
                    answer, result = failed, str(error)
                except Exception as error:
                    if os.environ.get(DEBUG_VARIABLE):
                        raise
                    answer, result = failed, f"a bug in dr-audit, {type(error).__name__}: {first_line(error)}"
                if self._next is None and self._owner.is_attached and self._owner.app.is_running:
                    answer(result)
        finally:
            self.busy = False

    def _run(self, job: Callable[[], T]) -> T:
        self.thread = get_ident()
        try:
            return job()
        finally:
            self.thread = None

    def _complain(self, message: str) -> None:
        self._owner.app.notify(printable(message), severity="error", markup=False)
