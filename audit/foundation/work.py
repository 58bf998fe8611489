"""Long work: reporting its progress, and sharing it among the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much is done, and how much there is. It may raise, to cancel."""

# With more, the parts that need the interpreter's lock only queue for it.
_MOST_THREADS = 6


class Announcement(str):
    """What is about to be done, if that is worth a line of its own, even where no progress is shown."""


def unreported(what: str, done: int, total: int) -> None:
    """The progress that nobody watches."""


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` in threads, for Arrow and NumPy work. It stays only a few items ahead, so memory is bounded."""
    if isinstance(items, Sized) and len(items) < 2:
        yield from map(work, items)
        return
    threads = min(local_cores(), _MOST_THREADS)
    started: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads, thread_name_prefix="work") as pool:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
