"""Publish a bag or a folder of scans in real time, with TF and a clock."""

import time
from collections.abc import Iterator

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.node import Node

from ..io.bags.reader import is_static
from ..io.transforms import SECOND, TF
from ..pipeline import messages
from .convert import message_class, to_message
from .diagnostics import LOADING
from .playlist import Playlist
from .process import stop_if_signalled
from .subscriptions import qos

_CLOCK = "rosgraph_msgs/msg/Clock"
_TICK = 0.01  # seconds between messages on /clock
_REPORTS_WITHIN = 2.5  # seconds; a node reports each second, but an import can hold it up
_DISCOVERY = 1.0  # seconds from a node's first subscription being seen to its last


class Player(Node):
    """Offers a playlist's topics, reliably."""

    def __init__(self, playlist: Playlist) -> None:
        super().__init__("player")
        self._playlist = playlist
        # Latching what is not TF serves RViz's displays of the map, and costs others nothing.
        self._outputs = {
            topic: self.create_publisher(
                message_class(kind),
                topic,
                qos(100 if kind == TF else 10, latched=kind != TF or is_static(topic)),
            )
            for topic, kind in playlist.types.items()
        }
        self._ticks = self.create_publisher(message_class(_CLOCK), "/clock", qos(10))

    def wait_for_subscriber(self) -> None:
        """Return when something listens to the clouds, so that it misses none."""
        clouds = [self._outputs[topic] for topic in self._playlist.cloud_topics]
        while not any(publisher.get_subscription_count() for publisher in clouds):
            stop_if_signalled()
            time.sleep(0.1)
        time.sleep(_DISCOVERY)
        listeners = map(self.get_subscriptions_info_by_topic, self._playlist.cloud_topics)
        if any(one.node_name == "parser_node" for each in listeners for one in each):
            self._wait_for_models()

    def _wait_for_models(self) -> None:
        """The parser takes clouds for their obstacles while it is still loading."""
        last_loading = time.monotonic()

        def on_report(report: DiagnosticArray) -> None:
            nonlocal last_loading
            if any(status.message == LOADING.summary for status in report.status):
                last_loading = time.monotonic()

        reports = self.create_subscription(DiagnosticArray, "/diagnostics", on_report, 10)
        while time.monotonic() < last_loading + _REPORTS_WITHIN:
            stop_if_signalled()
            rclpy.spin_once(self, timeout_sec=0.1)
        self.destroy_subscription(reports)

    def play(self, rate: float) -> Iterator[str]:
        """Play once through, at `rate` times real time, and yield each cloud's topic as it goes."""
        due, now = 0.0, None  # the recording's clock reads `now` at the wall time `due`
        for topic, kind, stamp, message, _ in self._playlist:
            stop_if_signalled()
            if now is None and kind == messages.POINT_CLOUD:
                due, now = time.monotonic(), stamp
                self._tick(now)
            if now is not None and stamp > now:
                # A slow disk delays the rest, and does not send it in a burst.
                due = max(due + (stamp - now) / SECOND / rate, time.monotonic() - 5 * _TICK)
                while (left := due - time.monotonic()) > _TICK:
                    self._tick(max(now, stamp - round(left * rate * SECOND)))
                    time.sleep(_TICK)
                    stop_if_signalled()
                time.sleep(max(left, 0))
                self._tick(now := stamp)
            ready = message if isinstance(message, bytes) else to_message(kind, message)
            self._outputs[topic].publish(ready)
            if kind == messages.POINT_CLOUD:
                yield topic
        for publisher in self._outputs.values():
            publisher.wait_for_all_acked(Duration(seconds=2))

    def _tick(self, stamp: int) -> None:
        self._ticks.publish(to_message(_CLOCK, {"clock": messages.header(stamp, "")["stamp"]}))
