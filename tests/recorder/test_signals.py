import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from dr_audit.recorder.signals import handlers_deferred


@pytest.fixture(autouse=True)
def ordinary_handlers():
    wanted = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in wanted.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def test_handlers_run_after_the_outermost_block_even_if_one_raises():
    seen = []
    signal.signal(signal.SIGTERM, lambda number, frame: seen.append("handler"))
    with pytest.raises(KeyboardInterrupt), handlers_deferred():
        with handlers_deferred():
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGINT)
        seen.append("work")
    assert seen == ["work", "handler"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_does_not_wait():
    seen = []
    with pytest.raises(KeyboardInterrupt), handlers_deferred():
        for press in (1, 2):
            signal.raise_signal(signal.SIGINT)
            seen.append(press)
    assert seen == [1]


def test_a_signal_without_a_handler_and_other_threads_are_left_alone():
    look = handlers_deferred()(signal.getsignal)
    assert look(signal.SIGTERM) is signal.SIG_DFL
    with ThreadPoolExecutor() as pool:
        assert pool.submit(look, signal.SIGINT).result() is signal.default_int_handler
