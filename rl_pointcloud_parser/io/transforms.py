"""The TF buffer: tf2's tree and interpolation in float64, without ROS and without waiting."""

import math
import threading
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..geometry.transforms import invert, to_matrix
from .messages import Header, Quaternion, TFMessage, Time, Vector3

TF = "tf2_msgs/msg/TFMessage"
SECOND = 1_000_000_000  # stamps are whole nanoseconds

_JUMP = SECOND  # a transform this much older than its link's newest means that time went back
_QUATERNION_TOLERANCE = 1e-2  # on the squared norm, as in tf2
_Pose = tuple[float, ...]  # x, y, z, then the quaternion's x, y, z, w


class TransformError(InputError):
    """TF cannot give, or cannot take, a transform."""


class NotConnected(TransformError):
    """No chain of transforms joins the two frames."""


class OutOfTime(TransformError):
    """TF does not cover the stamp. `offset` is the seconds by which the stamp is later."""

    def __init__(self, message: str, offset: float) -> None:
        super().__init__(message)
        self.offset = offset


class TooEarly(OutOfTime):
    """The stamp is newer than TF, which may yet catch up."""


class TooLate(OutOfTime):
    """The stamp is older than all that TF holds."""


@dataclass
class _Link:
    """The poses of one frame in its parent. A static link has one pose and no stamps."""

    parent: str
    child: str
    stamps: list[int] = field(default_factory=list)
    poses: list[_Pose] = field(default_factory=list)

    def at(self, stamp: int) -> _Pose:
        """The pose at a stamp, held at the ends of what is known."""
        after = bisect_left(self.stamps, stamp)
        if after == 0 or after == len(self.stamps):
            return self.poses[-1 if after else 0]
        start, end = self.stamps[after - 1], self.stamps[after]
        return _interpolated(
            self.poses[after - 1], self.poses[after], (stamp - start) / (end - start)
        )

    def check_covers(self, stamp: int) -> None:
        if not self.stamps or self.stamps[0] <= stamp <= self.stamps[-1]:
            return
        early = stamp > self.stamps[-1]
        nearest = self.stamps[-1 if early else 0]
        offset = (stamp - nearest) / SECOND
        raise (TooEarly if early else TooLate)(
            f"the stamp {stamp / SECOND:.3f} is {abs(offset):.3f} s "
            f"{'after the newest' if early else 'before the oldest'} transform from "
            f"'{self.parent}' to '{self.child}' ({nearest / SECOND:.3f})"
            + (": the two may be on different clocks" if abs(offset) > 30 else ""),
            offset,
        )


class TransformBuffer:
    """Static and dynamic transforms between named frames. Any thread may call any method.

    When a link's stamps go back, as in a looping bag, that link alone starts anew.

    Attributes:
        rejected: Transforms that `add_message` could not take.
        last_rejection: Why the last of them was not taken.
    """

    def __init__(self, cache_seconds: float | None = 10.0) -> None:
        """Keep `cache_seconds` of each link's past, or all of it with None."""
        self._cache = None if cache_seconds is None else round(cache_seconds * SECOND)
        self._links: dict[str, _Link] = {}  # by child
        self._lock = threading.RLock()
        self.rejected = 0
        self.last_rejection = ""

    def add(
        self,
        parent: str,
        child: str,
        stamp: int,
        translation: Iterable[float],
        quaternion: Iterable[float],
        static: bool = False,
    ) -> None:
        """Take the pose of `child` in `parent`: metres, and a quaternion as x, y, z, w.

        Raises:
            TransformError: A frame has no name, the pose is not one, or the tree would loop.
        """
        parent, child = frame_name(parent), frame_name(child)
        about = f"the transform from '{parent}' to '{child}'"
        if not parent or not child:
            raise TransformError(f"{about} has an empty frame id")
        position, turn = tuple(map(float, translation)), tuple(map(float, quaternion))
        norm = math.hypot(*turn)
        if not (math.isfinite(sum(position)) and abs(norm * norm - 1) <= _QUATERNION_TOLERANCE):
            raise TransformError(f"{about} is not finite, or its quaternion is not of unit length")
        pose = (*position, *(part / norm for part in turn))
        with self._lock:
            link = self._links.get(child)
            if link is None or link.parent != parent:
                if child in self._ancestors(parent):
                    raise TransformError(f"{about} would close a loop in the tree")
                link = None
            if static:
                self._links[child] = _Link(parent, child, [], [pose])
            else:
                self._insert(link, parent, child, int(stamp), pose)

    def add_message(self, message: TFMessage, static: bool = False) -> None:
        """Take a TFMessage, rclpy's or rosbags'. A bad transform is counted and passed over."""
        for each in message.transforms:
            transform = each.transform
            self.add_stamped(
                each.header, each.child_frame_id, transform.translation, transform.rotation, static
            )

    def add_stamped(
        self, header: Header, child: str, at: Vector3, turn: Quaternion, static: bool = False
    ) -> None:
        """Take one pose as a message's header, point and quaternion, or count it as rejected."""
        position, quaternion = (at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w)
        try:
            self.add(header.frame_id, child, stamp_of(header.stamp), position, quaternion, static)
        except TransformError as error:
            with self._lock:
                self.rejected += 1
                self.last_rejection = str(error)

    def lookup(self, target: str, source: str, stamp: int | None = None) -> np.ndarray:
        """(4, 4) transform that takes points in `source` to `target`.

        With no stamp, it is taken at the latest time that every link between them has reached.

        Raises:
            NotConnected: The frames are in different trees, or one is unknown.
            TooEarly: A link has not reached the stamp yet.
            TooLate: A link does not go back as far as the stamp.
        """
        target, source = frame_name(target), frame_name(source)
        if not target or not source:
            raise NotConnected(f"TF cannot join '{source}' to '{target}': a frame id is empty")
        with self._lock:
            rising, falling = self._path(source, target)
            links = rising + falling
            if stamp is None:
                stamp = min((link.stamps[-1] for link in links if link.stamps), default=0)
            else:
                # A stamp that is too old is reported first, because waiting cannot help it.
                for link in sorted(links, key=lambda link: link.stamps[:1], reverse=True):
                    link.check_covers(stamp)
            up, down = ([link.at(stamp) for link in chain] for chain in (rising, falling))
        return invert(_chained(down)) @ _chained(up) if down else _chained(up)

    def is_static(self, first: str, second: str) -> bool:
        """Whether two connected frames are joined by static transforms alone."""
        with self._lock:
            rising, falling = self._path(frame_name(first), frame_name(second))
            return not any(link.stamps for link in rising + falling)

    def frames(self) -> list[str]:
        """The names of all known frames."""
        with self._lock:
            return sorted({*self._links, *(link.parent for link in self._links.values())})

    def root(self, frame: str) -> str:
        """The top of the tree that a frame is in; itself, if it has no parent."""
        with self._lock:
            return self._ancestors(frame_name(frame))[-1]

    def _insert(self, link: _Link | None, parent: str, child: str, stamp: int, pose: _Pose) -> None:
        if link and link.stamps and stamp < link.stamps[-1] - _JUMP:
            link = None
        if link is None or not link.stamps:
            link = self._links[child] = _Link(parent, child)
        index = bisect_left(link.stamps, stamp)
        end = index + (link.stamps[index : index + 1] == [stamp])
        link.stamps[index:end], link.poses[index:end] = [stamp], [pose]
        if self._cache is not None:
            # One pose from before the window stays, so that a slow link still spans it.
            stale = max(bisect_left(link.stamps, link.stamps[-1] - self._cache) - 1, 0)
            del link.stamps[:stale], link.poses[:stale]

    def _ancestors(self, frame: str) -> list[str]:
        frames = [frame]
        while link := self._links.get(frames[-1]):
            frames.append(link.parent)
        return frames

    def _path(self, source: str, target: str) -> tuple[list[_Link], list[_Link]]:
        """The links from each frame up to their nearest common ancestor."""
        rising, falling = self._ancestors(source), self._ancestors(target)
        if rising[-1] != falling[-1]:
            raise NotConnected(
                f"TF does not connect '{source}' to '{target}': "
                f"{self._describe(source)}, and {self._describe(target)}"
            )
        up = [self._links[frame] for frame in rising if frame not in falling]
        return up, [self._links[frame] for frame in falling if frame not in rising]

    def _describe(self, frame: str) -> str:
        if frame not in self.frames():
            return f"'{frame}' is in no transform"
        root = self.root(frame)
        return f"'{frame}' is " + ("the root of a tree" if root == frame else f"under '{root}'")


def frame_name(frame_id: str) -> str:
    """A frame id without the leading slash of ROS 1, which tf2 refuses."""
    return frame_id.strip().lstrip("/")


def stamp_of(time: Time) -> int:
    """A Time message in nanoseconds."""
    return int(time.sec) * SECOND + int(time.nanosec)


def _chained(poses: Sequence[_Pose]) -> np.ndarray:
    matrix = np.eye(4)
    for pose in poses:
        matrix = to_matrix(pose[:3], pose[3:]) @ matrix
    return matrix


def _interpolated(start: _Pose, end: _Pose, share: float) -> _Pose:
    """A straight line between the positions, and the shorter arc between the rotations."""
    cosine = sum(a * b for a, b in zip(start[3:], end[3:], strict=True))
    angle = math.acos(min(abs(cosine), 1.0))
    first, second = 1 - share, share
    if angle > 1e-6:
        first, second = (math.sin(part * angle) / math.sin(angle) for part in (first, second))
    second = math.copysign(second, cosine)
    return (
        *(a + share * (b - a) for a, b in zip(start[:3], end[:3], strict=True)),
        *(first * a + second * b for a, b in zip(start[3:], end[3:], strict=True)),
    )
