"""The fields that are read from ROS messages. rclpy's classes and rosbags' both have them."""

from collections.abc import Sequence
from typing import Protocol


class Time(Protocol):
    sec: int
    nanosec: int


class Header(Protocol):
    stamp: Time
    frame_id: str


class PointField(Protocol):
    name: str
    offset: int
    datatype: int
    count: int


class PointCloud2(Protocol):
    header: Header
    height: int
    width: int
    fields: Sequence[PointField]
    is_bigendian: bool
    point_step: int
    row_step: int
    data: bytes  # or any other buffer of bytes


class Vector3(Protocol):
    x: float
    y: float
    z: float


class Quaternion(Vector3, Protocol):
    w: float


class Transform(Protocol):
    translation: Vector3
    rotation: Quaternion


class TransformStamped(Protocol):
    header: Header
    child_frame_id: str
    transform: Transform


class TFMessage(Protocol):
    transforms: Sequence[TransformStamped]
