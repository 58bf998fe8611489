import threading
import warnings

import pytest

from dr_audit.audit.foundation.work import unreported
from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.frames import episode_footage, source, with_frames
from support import FIXTURES, WRIST


@pytest.fixture
def dataset(monkeypatch):
    monkeypatch.setattr(source, "local_cores", lambda: 2)
    return open_dataset(FIXTURES / "l11_banana_dr")


def decode_for_ever(frames):
    while True:
        frames.decode(episode_footage(frames.dataset, 0), WRIST, 0)


def test_each_thread_has_its_own_source_and_results_keep_their_order(dataset):
    both, calls = threading.Barrier(2, timeout=30), []

    def work(frames, number):
        both.wait()
        return number, frames

    results = with_frames(dataset, work, range(6), "Counting", lambda *call: calls.append(call))
    assert [number for number, _ in results] == list(range(6))
    assert len({frames for _, frames in results}) == 2
    assert calls[-1] == ("Counting", 6, 6)


def test_an_interruption_stops_work_at_its_next_frame(dataset):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        with_frames(dataset, lambda frames, _: decode_for_ever(frames), range(4), "", interrupt)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("decode")]


def test_an_error_in_one_thread_stops_the_other(dataset):
    with pytest.raises(ZeroDivisionError):
        with_frames(
            dataset, lambda frames, n: decode_for_ever(frames) if n else 1 / n, [1, 0], "", unreported
        )


def test_threads_that_silence_warnings_leave_the_callers_filters_alone(dataset):
    entered, left = ([threading.Event(), threading.Event()] for _ in range(2))

    def work(_, number):
        """The first to enter is the first to leave."""
        assert not number or entered[0].wait(30)
        with warnings.catch_warnings(action="ignore"):
            entered[number].set()
            assert (left[0] if number else entered[1]).wait(30)
        left[number].set()

    before = list(warnings.filters)
    with_frames(dataset, work, [0, 1], "", unreported)
    assert warnings.filters == before
