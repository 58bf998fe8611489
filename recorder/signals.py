"""Keeping signal handlers out of work that they must not cut into."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_ENDING = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")]
_deferring = threading.Lock()


@contextmanager
def handlers_deferred() -> Iterator[None]:
    """The program's handlers, and Ctrl-C, run after the block. A second Ctrl-C does not wait.

    A signal without a Python handler is left alone: it may have one in C, which could not be put back.
    """
    if threading.current_thread() is not threading.main_thread() or _deferring.locked():
        yield
        return
    handlers = {number: h for number in _ENDING if callable(h := signal.getsignal(number))}
    process, waiting = os.getpid(), set()

    with ExitStack() as afterwards:

        def defer(number: int, frame: FrameType | None) -> None:
            handler = handlers[signal.Signals(number)]
            # LeRobot's encoders are forked inside a save. They sit out a Ctrl-C, and nothing else.
            at_once = number in waiting if number == signal.SIGINT else os.getpid() != process
            if at_once:
                handler(number, frame)
            elif number not in waiting:
                waiting.add(number)
                afterwards.callback(handler, number, frame)

        with _deferring, ExitStack() as restoring:
            for number, handler in handlers.items():
                restoring.callback(signal.signal, number, handler)
                signal.signal(number, defer)
            yield
