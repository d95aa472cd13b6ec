"""A node's subscription to clouds, with the TF that turns each into a scan."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ..config import StageConfig
from ..io.pointcloud2 import decode
from ..io.transforms import TransformBuffer, frame_name, stamp_of
from ..pipeline.stage import Figures
from ..preprocessing.scan import Scan
from ..preprocessing.tf_lookup import TfLookup
from .meter import Meter
from .queue import CloudQueue
from .subscriptions import MatchedSubscription, listen_to_tf
from .worker import Arrival


class CloudInput:
    """Its callback only queues. The worker that takes a cloud decodes it and looks up its pose.

    Attributes:
        queue: For that worker. It holds a cloud back while TF is a little behind.
        subscription: None until `subscribe`.
        classes: The names that the scans get for their `label` field.
        warning: What was wrong with the last cloud's pose or axes, or "".
    """

    def __init__(self, node: Node, config: StageConfig) -> None:
        self.buffer = TransformBuffer()
        self.tf_lookup = TfLookup(config, self.buffer)
        self.queue = CloudQueue[Arrival](self._is_early, config.tf_wait)
        self.subscription: MatchedSubscription[PointCloud2] | None = None
        self.classes: tuple[str, ...] = ()
        self.moving: tuple[str, ...] = ()
        self.model = ""
        self.warning = ""
        self._node, self._meter, self._age = node, Meter(), 0.0
        self._tf = listen_to_tf(node, self.buffer, self.queue.retry)

    def subscribe(self, topic: str, receive: Callable[[Arrival], None]) -> None:
        """Hand each cloud on `topic` to `receive`."""

        def on_cloud(message: PointCloud2) -> None:
            frame, stamp = frame_name(message.header.frame_id), stamp_of(message.header.stamp)
            self._age = (self._node.get_clock().now().nanoseconds - stamp) / 1e9
            receive(Arrival(frame, stamp, partial(self._read, message)))

        reliability = self.tf_lookup.config.reliability
        self.subscription = MatchedSubscription(
            self._node, PointCloud2, topic, on_cloud, reliability
        )

    def follow(self) -> None:
        """Keep the subscriptions matched to the publishers."""
        for subscription in filter(None, (self._tf, self.subscription)):
            subscription.follow()

    def figures(self) -> Figures:
        """For diagnostics."""
        figures: Figures = {
            "age on arrival (s)": round(self._age, 3),
            "decode and look up (ms)": round(1e3 * self._meter.median_time("read"), 1),
            **self.tf_lookup.status(),
        }
        if self.subscription:
            figures["reliability"] = "reliable" if self.subscription.reliable else "best effort"
        if self.buffer.rejected:
            figures["bad transforms"] = f"{self.buffer.rejected}: {self.buffer.last_rejection}"
        return figures

    def _is_early(self, arrival: Arrival) -> bool:
        return self.tf_lookup.is_early(arrival.frame, arrival.stamp)

    def _read(self, message: PointCloud2) -> Scan:
        with self._meter.timing("read"):
            scan = self.tf_lookup.locate(decode(message))
        advice = f". RViz shows the results with {scan.cloud.frame!r} as its fixed frame"
        self.warning = self.tf_lookup.warning or (scan.why and scan.why + advice)
        return replace(scan, classes=self.classes, moving=self.moving, model=self.model)
