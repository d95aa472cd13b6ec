"""Choose where a recording's poses come from."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..cloud import Cloud
from ..config import StageConfig
from ..errors import InputError
from ..io.bags.message_types import ODOMETRY
from ..io.bags.poses import FIXED_FRAMES
from ..io.bags.reader import Bag
from ..io.poses import read_poses
from ..io.scans import ScanFolder
from ..io.transforms import TransformBuffer, TransformError, frame_name, stamp_of
from ..preprocessing.axes import Axes
from ..preprocessing.sampling import sample
from ..preprocessing.tf_lookup import TfLookup
from ..preprocessing.up import SAMPLE, sensor_up
from . import odometry

KEYWORDS = ("tf", "icp", "still")
_LEAST_CLIMB = 2.0  # metres

logger = logging.getLogger(__name__)

# From a cloud and its number in the recording to its (4, 4) pose. It raises where there is none.
PoseOf = Callable[[Cloud, int], np.ndarray]


@dataclass(frozen=True)
class PoseSource:
    """One way to find where each cloud was taken.

    Attributes:
        name: For the user.
        frame: The fixed frame that the poses are in.
        pose_of: Called once for each cloud, in order. With none, TF gives the poses.
        missing: Why there are no poses at all, if there are none.
    """

    name: str
    frame: str
    pose_of: PoseOf | None = None
    missing: str = ""


@dataclass(frozen=True)
class PoseChooser:
    """Tries TF, an odometry topic, a pose file and KISS-ICP, in that order.

    Attributes:
        count: The number of clouds in the source.
        first: The first of them.
        tree: The source's TF at about that time.
    """

    source: Bag | ScanFolder
    count: int
    first: Cloud
    tree: TransformBuffer
    config: StageConfig
    axes: Axes

    def choose(self, wanted: str | None) -> PoseSource:
        """`wanted` is a keyword, a pose file or an odometry topic; None takes the best there is."""
        if wanted == "tf":
            found, why = self._tf(trust_static=True), self._no_tf()
        elif wanted == "icp":
            found, why = self._icp(), f"it needs KISS-ICP: {odometry.INSTALL_HINT}"
        elif wanted == "still":
            return self._still()
        elif wanted is None or isinstance(self.source, ScanFolder):
            return self._best()
        elif Path(wanted).expanduser().is_file():
            return self._file(Path(wanted))
        else:
            found = self._odometry(self.source, f"/{wanted.lstrip('/')}", insist=True)
            choices = ", ".join([*self.source.topics(ODOMETRY), *KEYWORDS])
            why = f"it is not a file, nor one of {choices}"
        if found is None:
            raise InputError(f"`poses` {wanted}: {why}")
        return found

    def _best(self) -> PoseSource:
        # A static link to the world is often there only to satisfy RViz, while the sensor moves.
        found = self._tf(trust_static=self._frame_is_named())
        if isinstance(self.source, Bag):
            if found is None and self._frame_is_named() and self.tree.frames():
                raise InputError(f"{self._no_tf()}: name another fixed frame, or give `poses`")
            for topic in self.source.topics(ODOMETRY):
                found = found or self._odometry(self.source, topic, insist=False)
        elif self.source.pose_file:
            self._refuse_cameras_poses(self.source.poses)
            found = self._with_named_up(
                str(self.source.pose_file), self.config.fixed_frame, _own_pose
            )
        return found or (self._still() if self.count == 1 else self._icp()) or self._none()

    def _frame_is_named(self) -> bool:
        return "fixed_frame" in self.config.model_fields_set

    def _tf(self, trust_static: bool) -> PoseSource | None:
        own, known = self.first.frame, [self.first.frame, *self.tree.frames()]
        usual = [each for name in FIXED_FRAMES for each in known if each.split("/")[-1] == name]
        for frame in [self.config.fixed_frame] if self._frame_is_named() else usual:
            joined = self.tree.root(frame) == self.tree.root(own)
            if joined and (trust_static or frame == own or not self.tree.is_static(frame, own)):
                if self.axes.names_up:
                    raise InputError(f"TF levels the clouds, in {frame!r}: leave out `up`")
                return PoseSource(f"TF, in {frame}", frame)
        return None

    def _no_tf(self) -> str:
        own, root = self.first.frame, self.tree.root(self.first.frame)
        how_far = "nowhere" if root == own else f"as far as {root!r}"
        return f"TF leads from {own!r} {how_far}, and not to {self.config.fixed_frame!r}"

    def _odometry(self, bag: Bag, topic: str, insist: bool) -> PoseSource | None:
        """Poses from a topic. With `insist` they are the sensor's own if TF has no extrinsic."""
        if topic not in bag.topics(ODOMETRY):
            return None
        odometry_tf, extrinsic, name = TransformBuffer(cache_seconds=None), None, topic
        # In order, as the buffer takes a stamp that goes back for a loop, and forgets the past.
        read = (message for _, message in bag.messages([topic]))
        for message in sorted(read, key=lambda message: stamp_of(message.header.stamp)):
            if extrinsic is None:
                frame = frame_name(message.header.frame_id)
                try:
                    extrinsic = self.tree.lookup(message.child_frame_id, self.first.frame)
                except TransformError:
                    if not insist:
                        return None
                    extrinsic, name = np.eye(4), f"{topic}, taken as the sensor's own"
            pose = message.pose.pose
            odometry_tf.add_stamped(message.header, topic, pose.position, pose.orientation)
        if extrinsic is None:
            return None
        return self._with_named_up(
            name, frame, lambda c, _: odometry_tf.lookup(frame, topic, c.stamp) @ extrinsic
        )

    def _file(self, path: Path) -> PoseSource:
        poses, frame = read_poses(path), self.config.fixed_frame
        self._refuse_cameras_poses(list(poses.matrices))
        # KITTI's times count from the first scan, so a pose for each cloud may be all that fits.
        timed = poses.stamps is not None and poses.stamps.max() >= (self.first.stamp or 0)
        if timed or (poses.stamps is not None and len(poses) != self.count):
            return self._with_named_up(
                str(path), frame, lambda cloud, _: poses.at(cloud.stamp or 0)
            )
        if len(poses) != self.count:
            raise InputError(f"{path} has no times, and {len(poses)} poses for {self.count} clouds")
        return self._with_named_up(str(path), frame, lambda _, number: poses.matrices[number])

    def _refuse_cameras_poses(self, poses: list[np.ndarray | None]) -> None:
        """KITTI's poses are its camera's. Taken for the LiDAR's, they drive it into the sky."""
        known = np.array([pose for pose in poses if pose is not None]).reshape(-1, 4, 4)
        if self.axes.names_up or len(known) < 2:
            return
        up = sensor_up(sample(self.first, SAMPLE))
        steps = np.einsum("kji,kj->ki", known[:-1, :3, :3], np.diff(known[:, :3, 3], axis=0))
        climb, way = (steps @ up.direction).sum(), np.linalg.norm(steps, axis=1).sum()
        if up.floor and up.axis == "z" and climb > max(_LEAST_CLIMB, 0.95 * way):
            raise InputError(
                f"these poses take the sensor {climb:.0f} m straight up, as a camera's do when "
                "they are given for a LiDAR: put KITTI's calib.txt beside the scans or the poses, "
                "or give `up` z if it really climbs"
            )

    def _with_named_up(self, name: str, frame: str, pose_of: PoseOf) -> PoseSource:
        """Poses in a world whose up axis the user may have named."""
        if not self.axes.names_up or (turn := self.axes.levelling(self.first)) is None:
            return PoseSource(name, frame, pose_of)
        return PoseSource(name, frame, lambda cloud, number: turn @ pose_of(cloud, number))

    def _level(self) -> np.ndarray:
        """The first cloud's pose in a level frame: as the user says, else as a node would find."""
        if self.axes.names_up:
            pose = self.axes.levelling(self.first)
        else:
            tf_lookup = TfLookup(self.config, self.tree)
            if (pose := tf_lookup.locate(replace(self.first, pose=None)).cloud.pose) is not None:
                logger.warning(tf_lookup.status()["up"])
        return np.eye(4) if pose is None else pose

    def _still(self) -> PoseSource:
        level = self._level()
        return PoseSource("a sensor that stands still", self.config.fixed_frame, lambda *_: level)

    def _icp(self) -> PoseSource | None:
        if not odometry.is_installed():
            return None
        icp = odometry.Odometry(self._level())
        return PoseSource("KISS-ICP", self.config.fixed_frame, lambda c, _: icp.pose_of(c))

    def _none(self) -> PoseSource:
        missing = (
            f"{self._no_tf()}; give `poses` (a file, an odometry topic or still), or "
            f"{odometry.INSTALL_HINT} to find them from the scans"
        )
        pose_of = self._still().pose_of if self.axes.names_up else None
        return PoseSource("nowhere", self.config.fixed_frame, pose_of, missing)


def _own_pose(cloud: Cloud, _: int) -> np.ndarray:
    if cloud.pose is None:
        raise InputError("the scan's time is outside those of the pose file")
    return cloud.pose
