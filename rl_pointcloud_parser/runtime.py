"""Settings that reach a whole process or thread. Only entry points call these."""

import gc
import os
import signal
import sys

_SWITCH_INTERVAL = 0.0002  # seconds
# Any nicer, and a thread that loses its core while it holds the GIL keeps the obstacles waiting.
_BACKGROUND_NICENESS = 3


def prepare_node_process() -> None:
    """Make a process fit to run stages on several threads."""
    # Each small torch call gives up the GIL, and would wait 5 ms to get it back from a busy thread.
    sys.setswitchinterval(_SWITCH_INTERVAL)


def prepare_worker() -> None:
    """Call it on a node's worker, once its stage has loaded."""
    from threadpoolctl import threadpool_limits

    gc.freeze()  # a full collection over torch's objects would cost a scan, and slow the exit
    threadpool_limits(1, "blas")  # NumPy's threads spin, and its products here are small


def prepare_background_worker() -> None:
    """As `prepare_worker`, for work that the robot does not wait for."""
    from threadpoolctl import threadpool_limits

    from .threads import limit_threads, thread_limit  # numba, which `rlpp --help` must not wait for

    prepare_worker()
    # On Linux each of these calls is for one thread.
    threads = max(thread_limit() // 4, 1)
    limit_threads(threads)
    threadpool_limits(threads, "openmp")
    os.nice(_BACKGROUND_NICENESS)


def exit_on_termination() -> None:
    """Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that drafts are removed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, lambda received, _: sys.exit(128 + received))
