"""`rlpp doctor TOPIC`: listen to a sensor, and say what the nodes would make of its clouds."""

import time
from collections.abc import Iterator

import numpy as np
import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import PointCloud2

from ..config import ParserConfig, StageConfig
from ..errors import InputError
from ..geometry.validity import returns
from ..io.pointcloud2 import decode
from ..io.transforms import TransformBuffer, stamp_of
from ..pipeline.obstacles import ObstacleStage
from ..preprocessing.self_filter import SelfFilter, suggested_crop_box
from ..preprocessing.tf_lookup import TfLookup
from .findings import FAIL, OK, WARN, Finding
from .meter import Meter
from .process import ros_session, stop_if_signalled
from .subscriptions import MatchedSubscription, listen_to_tf

_KEPT_CLOUDS = 50
_DISCOVERY = 8.0  # seconds to wait for the first cloud


def check_topic(topic: str, config: StageConfig, seconds: float) -> Iterator[Finding]:
    """Findings on a topic, which is listened to for `seconds` from its first cloud."""
    buffer, meter = TransformBuffer(cache_seconds=None), Meter()
    recent: list[PointCloud2] = []

    def on_cloud(message: PointCloud2) -> None:
        meter.arrived(message.header.frame_id, stamp_of(message.header.stamp))
        recent.append(message)
        del recent[:-_KEPT_CLOUDS]

    with ros_session():
        node, executor = rclpy.create_node("rlpp_doctor"), SingleThreadedExecutor()
        executor.add_node(node)
        tf = listen_to_tf(node, buffer, on_news=lambda: None)
        try:
            clouds = MatchedSubscription(node, PointCloud2, topic, on_cloud)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is not a topic name") from error
        # The time runs from the first cloud, as discovery can take seconds on a busy machine.
        end = time.monotonic() + _DISCOVERY
        while time.monotonic() < end:
            stop_if_signalled()
            waiting = not recent
            executor.spin_once(0.1)
            clouds.follow()
            tf.follow()
            if waiting and recent:
                end = time.monotonic() + seconds
        silence = "" if recent else clouds.why_silent()
        node.destroy_node()
        if silence:
            yield Finding(FAIL, "topic", silence)
            return
        reliability = "reliable" if clouds.reliable else "best effort"
        rate = meter.input_figures()["input rate (Hz)"]
        yield Finding(OK, "topic", f"{clouds.topic} is {reliability}, at {rate} Hz")
        if losses := meter.losses():
            yield Finding(WARN, "topic", losses)
        # Not the very last clouds, which TF may not have caught up with.
        yield from _clouds(recent[: max(len(recent) - 3, 1)], config, buffer)


def _clouds(
    messages: list[PointCloud2], config: StageConfig, buffer: TransformBuffer
) -> Iterator[Finding]:
    """What the nodes would make of the last of these, having seen them all."""
    tf_lookup, self_filter = TfLookup(config, buffer), SelfFilter()
    try:
        for message in messages:
            scan = tf_lookup.locate(decode(message))
            on_robot = self_filter.find(scan) & returns(scan.measured)
    except InputError as error:
        yield Finding(FAIL, "cloud", str(error))
        return
    cloud, stage = scan.cloud, ObstacleStage(ParserConfig())
    blind, found = stage.process(scan).blind, stage.status()
    count, fields = np.count_nonzero(cloud.valid()), " ".join(f.name for f in message.fields)
    text = f"{count:,} usable points of {len(cloud):,} in {cloud.frame!r}, with {fields}"
    yield Finding(FAIL if blind else OK, "cloud", text)
    if tf_lookup.warning:
        yield Finding(WARN, "axes", tf_lookup.warning)
    if scan.fixed:
        yield Finding(OK, "TF", f"{cloud.frame!r} has a pose in {config.fixed_frame!r}")
    else:
        yield Finding(WARN, "TF", f"{scan.why}. Clouds are parsed, but not mapped")
    for guess in ("up", "deskew"):
        yield Finding(OK, guess, str(tf_lookup.status()[guess]))
    if stage.warning:
        yield Finding(WARN, "ground", stage.warning)
    else:
        yield Finding(OK, "ground", f"{found['sensor height (m)']} m under the sensor")
    if on_robot.any():
        box = ", ".join(f"{side:.1f}" for side in suggested_crop_box(scan, on_robot))
        frame = cloud.frame if scan.extrinsic is None else config.base_frame
        text = (
            f"{on_robot.sum():,} points seem to be the robot's own, and count as obstacles. If "
            f"nothing else is in this box in {frame!r}, set crop_box to [{box}]"
        )
        yield Finding(WARN, "self filter", text)
