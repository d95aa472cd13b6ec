"""The checks of `rlpp doctor`. ROS is imported late, because it may be what is missing."""

import os
import platform
import time
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ..config import ParserConfig, StageConfig
from ..errors import InputError
from ..io.pointcloud2 import POINT_CLOUD, decode
from ..io.transforms import TransformBuffer, stamp_of
from ..models.choice import SHIPPED
from . import environment
from .meter import Meter

OK, WARN, FAIL = "ok", "warn", "FAIL"

_KEPT_CLOUDS = 50
_DISCOVERY = 8.0  # seconds to wait for the first cloud
_LIBRARIES = ("numpy", "numba", "scipy", "torch")
_ROS_MODULES = (
    "rclpy",
    "diagnostic_msgs",
    "nav_msgs",
    "sensor_msgs",
    "std_srvs",
    "tf2_msgs",
    "vision_msgs",
    "visualization_msgs",
)


class Finding(NamedTuple):
    """One line of the report."""

    verdict: str
    subject: str
    text: str


def examine(topic: str | None, config: StageConfig, seconds: float) -> Iterator[Finding]:
    """Findings on the install, then on a topic, which is listened to for `seconds`."""
    yield from _libraries()
    missing = {name: fault for name in _ROS_MODULES if (fault := _import_fault(name))}
    if "rclpy" in missing:
        advice = "source your ROS 2, or run `make setup`; files and bags work without it"
        yield Finding(FAIL if topic else WARN, "ROS 2", f"{missing['rclpy']}: {advice}")
    elif missing:
        packages = (f"ros-$ROS_DISTRO-{name.replace('_', '-')}" for name in missing)
        yield Finding(FAIL, "ROS 2", f"messages are missing: apt install {' '.join(packages)}")
    else:
        yield from _middleware()
        if topic:
            yield from _listen(topic, config, seconds)


def _import_fault(name: str) -> str:
    try:
        import_module(name)
    except (ImportError, OSError) as error:
        return str(error).strip().splitlines()[0]
    return ""


def _libraries() -> Iterator[Finding]:
    if faults := [f"{name}: {fault}" for name in _LIBRARIES if (fault := _import_fault(name))]:
        yield Finding(FAIL, "libraries", "; ".join(faults))
        return
    versions = ", ".join(f"{name} {import_module(name).__version__}" for name in _LIBRARIES)
    yield Finding(OK, "libraries", f"Python {platform.python_version()}, {versions}")
    from ..parsing.parser import Parser

    for name in SHIPPED:
        try:
            yield Finding(OK, "model", f"{name} loads on {Parser.load(name).device}")
        except InputError as error:
            yield Finding(FAIL, "model", str(error))
    if fault := _import_fault("open3d"):
        advice = "`rlpp simulate` and `rlpp view` need it: apt install libusb-1.0-0 libgl1 libegl1"
        yield Finding(WARN, "Open3D", f"{fault}; {advice}")


def _middleware() -> Iterator[Finding]:
    from rclpy.utilities import get_rmw_implementation_identifier

    middleware = get_rmw_implementation_identifier()
    release, domain = os.environ.get("ROS_DISTRO", "wheels"), os.environ.get("ROS_DOMAIN_ID", "0")
    yield Finding(OK, "ROS 2", f"{release}, {middleware}, domain {domain}")
    if "fastrtps" not in middleware:
        return
    if environment.has_own_profile():
        yield Finding(OK, "transport", "your own Fast DDS profile is used")
    elif environment.dds_variables():
        yield Finding(OK, "transport", f"shared memory, by {environment.shipped_profile()}")
    else:
        free = environment.free_shared_memory() >> 20
        text = (
            f"/dev/shm has {free} MB free, so large clouds may be lost: in Docker, use --ipc=host"
        )
        yield Finding(WARN, "transport", text)


def _listen(topic: str, config: StageConfig, seconds: float) -> Iterator[Finding]:
    import rclpy
    from rclpy.exceptions import InvalidTopicNameException
    from rclpy.executors import SingleThreadedExecutor

    from .process import ros_session, stop_if_signalled
    from .subscriptions import MatchedSubscription, listen_to_tf

    buffer, meter = TransformBuffer(cache_seconds=None), Meter()
    recent: list[Any] = []

    def on_cloud(message: Any) -> None:
        meter.arrived(message.header.frame_id, stamp_of(message.header.stamp))
        recent.append(message)
        del recent[:-_KEPT_CLOUDS]

    with ros_session():
        node, executor = rclpy.create_node("rlpp_doctor"), SingleThreadedExecutor()
        executor.add_node(node)
        tf = listen_to_tf(node, buffer, on_news=lambda: None)
        try:
            clouds = MatchedSubscription(node, POINT_CLOUD, topic, on_cloud)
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
        rate = meter.arrivals()["input rate (Hz)"]
        yield Finding(OK, "topic", f"{clouds.topic} is {reliability}, at {rate} Hz")
        if losses := meter.losses():
            yield Finding(WARN, "topic", losses)
        # Not the very last clouds, which TF may not have caught up with.
        yield from _clouds(recent[: max(len(recent) - 3, 1)], config, buffer)


def _clouds(messages: list[Any], config: StageConfig, buffer: TransformBuffer) -> Iterator[Finding]:
    """What the nodes would make of the last of these, having seen them all."""
    from ..geometry.validity import returns
    from ..pipeline.obstacles import ObstacleStage
    from ..preprocessing.self_filter import SelfFilter, suggested_crop_box
    from ..preprocessing.tf_lookup import TfLookup

    tf_lookup, self_filter = TfLookup(config, buffer), SelfFilter()
    try:
        for message in messages:
            scan = tf_lookup.locate(decode(message))
            body = self_filter.find(scan) & returns(scan.measured)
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
        yield Finding(OK, "TF", f"{cloud.frame!r} is placed in {config.fixed_frame!r}")
    else:
        yield Finding(WARN, "TF", f"{scan.why}. Clouds are parsed, but not mapped")
    for guess in ("up", "deskew"):
        yield Finding(OK, guess, str(tf_lookup.status()[guess]))
    if stage.warning:
        yield Finding(WARN, "ground", stage.warning)
    else:
        yield Finding(OK, "ground", f"{found['sensor height (m)']} m under the sensor")
    if body.any():
        box = ", ".join(f"{side:.1f}" for side in suggested_crop_box(scan, body))
        frame = cloud.frame if scan.extrinsic is None else config.base_frame
        text = (
            f"{body.sum():,} points seem to be the robot's own, and count as obstacles. If nothing "
            f"else is in this box in {frame!r}, set crop_box to [{box}]"
        )
        yield Finding(WARN, "body", text)
