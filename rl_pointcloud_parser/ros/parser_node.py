"""`parser_node`: obstacles, labels, objects and tracks for one sensor's clouds."""

from dataclasses import replace

from sensor_msgs.msg import PointCloud2

from .. import runtime
from ..config import ParserConfig
from ..errors import InputError
from ..io.pointcloud2 import decode
from ..pipeline import topics
from ..pipeline.stage import Figures
from .node import ChainNode
from .outbox import Outbox
from .process import run
from .subscriptions import MatchedSubscription


class ParserNode(ChainNode[ParserConfig]):
    """One worker publishes each scan's obstacles at once, and another parses the newest scan.

    It also subscribes to `local_map`, once it has met a sensor that needs context.
    """

    subscribes = "points"
    reads_sensor = True
    publishes = (
        topics.OBSTACLE_POINTS,
        topics.GROUND_POINTS,
        topics.LABEL_INFO,
        topics.MOVING_CLASSES,
        topics.PARSER_MODEL,
        topics.LABELED_POINTS,
        topics.DETECTIONS,
        topics.TRACKS,
        topics.MARKERS,
        topics.SEARCH_MARKERS,
    )

    def __init__(self, **options: object) -> None:
        super().__init__("parser_node", ParserConfig, None, **options)
        self._local_map: MatchedSubscription[PointCloud2] | None = None
        obstacles = self.chain.add_obstacles(self.config, self.publish)
        self._outbox = Outbox(self.publish, self.is_wanted, self.get_logger().error)
        parser = self.chain.add_parser(self.config, self._outbox)
        self.obstacles = self.add_worker("obstacles", obstacles, runtime.prepare_worker)
        self.parser = self.add_worker("parser", parser, runtime.prepare_worker)

    def follow(self) -> None:
        super().follow()
        # The mapper builds `local_map` only for a subscriber, and a LiDAR has no use for it.
        if self._local_map:
            self._local_map.follow()
        elif self.parser.stage and self.parser.stage.wants_context and not self.chain.mapper:
            self._local_map = MatchedSubscription(
                self, PointCloud2, topics.LOCAL_MAP.name, self._on_local_map, depth=1
            )

    def stop(self, timeout: float) -> None:
        super().stop(timeout)
        if not self.is_working():  # otherwise the process ends with the scan unfinished
            self._outbox.close()

    def figures(self) -> Figures:
        own = {f"obstacles: {name}": v for name, v in self.obstacles.meter.output_figures().items()}
        return super().figures() | own

    def _on_local_map(self, message: PointCloud2) -> None:
        assert self.input and self.parser.stage
        try:
            cloud = decode(message)
            pose = self.input.buffer.lookup(self.config.fixed_frame, cloud.frame, cloud.stamp)
        except InputError as error:
            self.get_logger().warning(f"local_map is not used: {error}", throttle_duration_sec=10)
        else:
            self.parser.stage.context = replace(cloud, pose=self.input.tf_lookup.levelling @ pose)


def main() -> None:
    run(ParserNode)
