"""Build and send a stage's messages on another thread, while the stage takes its next scan."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from ..pipeline.stage import Message, Publish
from ..pipeline.topics import Topic


class Outbox:
    """A `Publish` that returns at once. Messages go out in the order in which they were offered.

    None is dropped: a stage that gets a whole scan ahead waits.
    """

    def __init__(
        self, publish: Publish, wanted: Callable[[Topic], bool], log_error: Callable[[str], object]
    ) -> None:
        self._publish, self._wanted, self._log_error = publish, wanted, log_error
        self._thread = ThreadPoolExecutor(1, "outbox")
        self._last: dict[Topic, Future[None]] = {}

    def __call__(self, topic: Topic, build: Callable[[], Message], /) -> bool:
        if topic.latched:  # such as the labels' names, which must be out before the labels
            return self._publish(topic, build)
        if wanted := self._wanted(topic):
            if topic in self._last:
                self._last[topic].result()
            self._last[topic] = self._thread.submit(self._send, topic, build)
        return wanted

    def close(self) -> None:
        """Send what is waiting, and end the thread."""
        self._thread.shutdown()

    def _send(self, topic: Topic, build: Callable[[], Message]) -> None:
        try:
            self._publish(topic, build)
        except Exception:  # whatever one message does, the next gets its turn
            self._log_error(traceback.format_exc())
