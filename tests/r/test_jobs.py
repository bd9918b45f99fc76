"""The thread on which an operation runs while R waits."""

import _thread
import signal
import time

import pytest

from pybridge.rbridge.jobs import Job


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    """A background process starts with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, signal.SIG_DFL if before is None else before)


@pytest.mark.parametrize("delay", [0, 0.02, 0.12], ids=["at the start", "in the first wait", "in a later wait"])
def test_an_interrupt_ends_the_thread_whenever_it_comes(delay):
    def work():
        time.sleep(delay)
        _thread.interrupt_main()  # Like a signal that another thread got, this does not cut the wait short.
        for _ in range(3000):
            time.sleep(0.001)

    job = Job(work)
    with pytest.raises(KeyboardInterrupt):
        job.start()
    assert not job.thread.is_alive()
