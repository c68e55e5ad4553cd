"""The thread that forks becomes the child's main one, and so the one that Ctrl-C reaches."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from penchant.online.locking import SharedLock


@pytest.mark.skipif(os.name != "posix", reason="this test forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_write_in_such_a_child_finishes_before_ctrl_c_takes_effect():
    lock = SharedLock()

    def exit_code_of_child():
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        finished = False
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with lock.writing:
                signal.raise_signal(signal.SIGINT)
                finished = True
        except KeyboardInterrupt:
            os._exit(0 if finished else 1)
        finally:
            os._exit(2)

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(exit_code_of_child).result() == 0
