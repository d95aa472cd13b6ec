"""Publish a bag or a folder of scans in real time, with TF and a clock."""

import time
from collections.abc import Iterator
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from ..errors import InputError
from ..io.bags.message_types import ODOMETRY
from ..io.bags.reader import Bag, is_static
from ..io.scans import ScanFolder
from ..io.transforms import SECOND, TF
from ..offline.recording import Outgoing, Selection, copied, open_source, pose_message
from ..pipeline import messages
from .convert import message_class, to_message
from .diagnostics import LOADING
from .process import stop_if_signalled
from .subscriptions import qos

_CLOCK = "rosgraph_msgs/msg/Clock"
# Only what the nodes take and give is played: a bag's velocity commands could drive a live robot.
_RESULTS = (messages.MARKERS, messages.DETECTIONS, messages.LABEL_INFO)
_TICK = 0.01  # seconds between messages on /clock
_REPORTS_WITHIN = 2.5  # seconds; a node reports each second, but an import can hold it up
_DISCOVERY = 1.0  # seconds from a node's first subscription being seen to its last


class Playlist:
    """The messages of a recording, in order.

    Attributes:
        types: The type of each topic that goes out.
        count: The number of clouds.
    """

    def __init__(
        self, path: Path, selection: Selection, name: str | None, fixed_frame: str
    ) -> None:
        """`name` is the topic for the clouds, in place of the bag's own or `points`."""
        try:
            validate_topic_name(name or "points")
        except InvalidTopicNameException as error:
            raise InputError(
                f"{name!r} is not a topic name: use letters, digits, _ and /"
            ) from error
        self._source = source = open_source(path, selection)
        self._selection, self._fixed_frame = selection, fixed_frame
        if isinstance(source, ScanFolder):
            self._name = name or "points"
            self.types = {self._name: messages.POINT_CLOUD, "/tf": TF}
            self.count = len(source.files)
            return
        if selection.poses:
            raise InputError("a bag is played with its own TF: `poses` is for a folder of scans")
        clouds = source.topics(messages.POINT_CLOUD)
        if selection.topic or name or not clouds:
            clouds = [source.cloud_topic(selection.topic)]
        kinds = (TF, ODOMETRY, *(() if selection.topic else _RESULTS))
        others = {topic: kind for kind in kinds for topic in source.topics(kind)}
        self._names = {topic: name or topic for topic in clouds} | {each: each for each in others}
        self.types = {self._names[topic]: messages.POINT_CLOUD for topic in clouds} | others
        self.count = sum(map(source.count, clouds))

    @property
    def cloud_topics(self) -> list[str]:
        """The topics that clouds go out on."""
        return [topic for topic, kind in self.types.items() if kind == messages.POINT_CLOUD]

    def __iter__(self) -> Iterator[Outgoing]:
        source = self._source
        return self._bag(source) if isinstance(source, Bag) else self._folder(source)

    def _bag(self, bag: Bag) -> Iterator[Outgoing]:
        # Static transforms go first, wherever in the bag they were recorded.
        for record in bag.records([topic for topic in self._names if is_static(topic)]):
            yield copied(record)
        for record in bag.records([topic for topic in self._names if not is_static(topic)]):
            yield copied(record)._replace(topic=self._names[record.channel.topic])

    def _folder(self, folder: ScanFolder) -> Iterator[Outgoing]:
        for _, stamp, cloud in folder.clouds():
            cloud = self._selection.axes.in_metres(cloud)
            if cloud.pose is not None:
                yield pose_message(self._fixed_frame, cloud, stamp)
            # A file's other fields stay behind: a mapper would take its `label` for the parser's.
            columns = {"xyz": cloud.xyz, "rgb": cloud.rgb, "intensity": cloud.intensity}
            present = {k: a for k, a in {**columns, "time": cloud.times}.items() if a is not None}
            message = messages.cloud_message(messages.header(stamp, cloud.frame), present)
            yield Outgoing(self._name, messages.POINT_CLOUD, stamp, message)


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
        due, now = 0.0, None  # when, by the wall, the recording's clock read `now`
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
