"""The queue between a node's callbacks and its worker, in which the newest cloud wins."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from ..cloud import MAX_SENSORS

_Item = TypeVar("_Item")

_DEPTH = 16  # for each sensor: half a second of a depth camera, while TF catches up


class CloudQueue(Generic[_Item]):
    """Holds items by sensor. Sensors take turns, and each gives its newest item that is ready.

    An item is ready when it is not early or can wait no longer. Were only the very newest kept,
    a TF that always lags would starve the worker.

    Attributes:
        dropped: How many items a newer one has replaced.
        closed: Whether `close` was called.
    """

    def __init__(
        self, is_early: Callable[[_Item], bool] = lambda _: False, patience: float = 0.0
    ) -> None:
        self.dropped = 0
        self.closed = False
        self._is_early, self._patience = is_early, patience
        self._queues: dict[str, deque[tuple[float, _Item]]] = {}
        self._changed = threading.Condition()

    def put(self, sensor: str, item: _Item) -> None:
        """Add an item, without waiting."""
        with self._changed:
            if sensor not in self._queues and len(self._queues) >= MAX_SENSORS:
                self.dropped += len(self._queues.pop(next(iter(self._queues))))
            queue = self._queues.setdefault(sensor, deque())
            queue.append((time.monotonic(), item))
            self._drop(queue, max(self._newest_ready(queue), len(queue) - _DEPTH))
            self._changed.notify()

    def take(self, timeout: float) -> _Item | None:
        """The next item, or None if none is ready within `timeout` seconds."""
        end = time.monotonic() + timeout
        with self._changed:
            while not self.closed and time.monotonic() < end:
                for sensor, queue in self._queues.items():
                    if (newest := self._newest_ready(queue)) >= 0:
                        self._drop(queue, newest)
                        _, item = queue.popleft()
                        del self._queues[sensor]
                        if queue:
                            self._queues[sensor] = queue  # at the back of the line
                        return item
                overdue = (queue[0][0] + self._patience for queue in self._queues.values())
                self._changed.wait(min([end, *overdue]) - time.monotonic())
            return None

    def retry(self) -> None:
        """Wake `take`, as an early item may be ready now."""
        with self._changed:
            if self._queues:
                self._changed.notify()

    def close(self) -> None:
        """End the wait in `take`."""
        with self._changed:
            self.closed = True
            self._changed.notify()

    def _newest_ready(self, queue: deque[tuple[float, _Item]]) -> int:
        overdue = time.monotonic() - self._patience
        for position in reversed(range(len(queue))):
            arrival, item = queue[position]
            pushed_out = position == 0 and len(queue) >= _DEPTH
            if arrival <= overdue or pushed_out or not self._is_early(item):
                return position
        return -1

    def _drop(self, queue: deque[tuple[float, _Item]], count: int) -> None:
        for _ in range(count):
            queue.popleft()
            self.dropped += 1
