"""Decoding on all of this machine's cores, with progress, and so that it can be stopped at any frame."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from threading import Event
from typing import TypeVar

Tool = TypeVar("Tool")
Item = TypeVar("Item")
Result = TypeVar("Result")

Checkpoint = Callable[[], None]
"""Called at every frame. It raises to stop work whose result is no longer wanted."""
Report = Callable[[int], None]
"""Told how much is done, several times a second and on the calling thread. It may raise, to cancel."""

REPORT_SECONDS = 0.1
_LARGE_BLOCK = 2**24


def in_threads(
    work: Callable[[Tool, Item], Result],
    items: Sequence[Item],
    tool: Callable[[Checkpoint], AbstractContextManager[Tool]],
    threads: int,
    report: Report,
    size: Callable[[Item], int] = lambda _: 1,
) -> list[Result]:
    """The results in the order of the items. Each thread opens a `tool` of its own.

    Threads cost nothing to start, and FFmpeg, Pillow and Arrow all work without the interpreter's lock.
    """
    if not items:
        return []
    # Once so large a block has been freed, glibc stops handing each frame's memory back to the system.
    bytes(_LARGE_BLOCK)
    stopped, waiting = Event(), enumerate(items)
    results: dict[int, Result] = {}
    done = [0] * min(threads, len(items))

    def checkpoint() -> None:
        if stopped.is_set():
            raise CancelledError

    def run(thread: int) -> None:
        with tool(checkpoint) as opened:
            for position, item in waiting:
                checkpoint()
                results[position] = work(opened, item)
                done[thread] += size(item)

    # Threads that silence warnings at the same time restore each other's filters, and not the caller's.
    with warnings.catch_warnings(), ThreadPoolExecutor(len(done), thread_name_prefix="decode") as pool:
        try:
            running = {pool.submit(run, thread) for thread in range(len(done))}
            while running:
                ended, running = wait(running, REPORT_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                report(sum(done))
        finally:
            stopped.set()
    return [results[position] for position in range(len(items))]
