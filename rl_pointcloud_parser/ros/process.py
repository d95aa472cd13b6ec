"""Start ROS, run nodes, and end cleanly."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from .. import runtime
from ..errors import InputError
from .environment import prepare_environment
from .node import ChainNode
from .parameters import explain

# A terminal that closes sends SIGHUP, which under nohup must stay ignored.
_HANG_UP = () if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else (signal.SIGHUP,)
_SIGNALS = (signal.SIGINT, signal.SIGTERM, *_HANG_UP)
_SIGNAL_POLL = 0.1  # seconds
_signalled: list[int] = []


def stop_if_signalled() -> None:
    """Raise KeyboardInterrupt if Ctrl-C or SIGTERM has come. Loops in a `ros_session` call it."""
    if _signalled:
        raise KeyboardInterrupt


@contextmanager
def ros_session() -> Iterator[None]:
    """ROS, with the shared-memory profile, for a block that `stop_if_signalled` ends quietly."""
    prepare_environment()
    # A handler that raised could do so inside rclpy's bindings, which turn it into another error,
    # or inside a finaliser, which drops it.
    earlier = [
        signal.signal(each, lambda number, _: _signalled.append(number)) for each in _SIGNALS
    ]
    try:
        with suppress(KeyboardInterrupt):
            try:
                # rclpy's own handlers would shut ROS down under a worker that is publishing.
                rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            except RuntimeError as error:
                raise InputError(f"ROS did not start: {explain(error)}") from error
            yield
    finally:
        rclpy.try_shutdown()
        for number, handler in zip(_SIGNALS, earlier, strict=True):
            # Under `ros2 launch`, Ctrl-C arrives twice.
            signal.signal(number, signal.SIG_IGN if _signalled else handler)
        _signalled.clear()


def run(*makers: Callable[..., ChainNode]) -> None:
    """Spin nodes until a signal comes. Each maker after the first is given the node before it."""
    nodes: list[ChainNode] = []
    status = 0
    logging.basicConfig(format="[%(levelname)s] %(message)s")
    runtime.prepare_node_process()
    try:
        with ros_session(), ExitStack() as ending:
            ending.callback(_stop, nodes)
            for make in makers:
                nodes.append(make(*nodes[-1:]))
            _spin_on_threads(nodes)
    except (InputError, OSError) as error:
        print(f"{Path(sys.argv[0]).name}: {' '.join(str(error).split())}", file=sys.stderr)
        status = 1
    if any(node.is_working() for node in nodes):
        # A worker that is compiling cannot be interrupted, and Python aborts if it ends under one.
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)


def _spin_on_threads(nodes: Sequence[ChainNode]) -> None:
    """Spin each node on its own thread, so that one's service holds up no other's clouds."""
    ending = threading.Event()

    def spin(node: ChainNode) -> None:
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not ending.is_set():  # the node's timers end each wait
                executor.spin_once()
        finally:
            ending.set()
            executor.shutdown()

    with ThreadPoolExecutor(len(nodes), "spin") as pool:
        spinning = [pool.submit(spin, node) for node in nodes]
        while not (_signalled or ending.wait(_SIGNAL_POLL)):
            pass
        ending.set()
    for each in spinning:
        each.result()


def _stop(nodes: Sequence[ChainNode]) -> None:
    for node in nodes:
        node.stop(timeout=3 / len(nodes))
    for node in nodes:
        node.destroy_node()  # even under a worker, or DDS leaves its segment in /dev/shm
