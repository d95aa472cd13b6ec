"""Say where each cloud was taken: from TF where it can, else from the points. It never waits."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from ..cloud import MAX_SENSORS, Cloud
from ..config import StageConfig
from ..errors import InputError
from ..io.transforms import OutOfTime, TooEarly, TransformBuffer, TransformError
from .deskewing import Deskewer, sweep_of
from .levelling import Leveller, PoseCheck
from .motion import Motion, deskew, twist_between
from .sampling import sample, viewing_axis
from .scan import Scan, height_of
from .up import SAMPLE

_BACKWARD_JUMP = 0.25e9  # nanoseconds; less is a jittery stamp, not a bag that looped
_OTHER_CLOCK = 2.0  # seconds between a cloud and TF that no delay explains
_BODY_TO_OPTICAL = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]], np.float32)  # REP 103

logger = logging.getLogger(__name__)


@dataclass
class _Sensor:
    stamp: int = 0
    motion: Motion = field(default_factory=Motion)
    leveller: Leveller = field(default_factory=Leveller)
    extrinsic_check: PoseCheck = field(default_factory=PoseCheck)
    pose_check: PoseCheck = field(default_factory=PoseCheck)
    deskewer: Deskewer = field(default_factory=Deskewer)


class TfLookup:
    """Turns the clouds of one sensor or several into level, deskewed scans.

    Attributes:
        warning: What was wrong with the last cloud's axes, if anything was.
        levelling: That of the last scan with a pose.
    """

    def __init__(self, config: StageConfig, buffer: TransformBuffer, check: bool = True) -> None:
        """Without `check`, poses are taken to be level whatever the points show."""
        self.config = config
        self.warning = ""
        self.levelling = np.eye(4)
        self._buffer, self._check = buffer, check
        self._sensors: dict[str, _Sensor] = {}
        self._time_jumps = self._relevellings = 0
        self._choices: dict[str, str] = {}

    def warm_up(self) -> None:
        """Compile the deskewing kernel."""
        deskew(np.ones((1, 3), np.float32), np.zeros(1), np.zeros((2, 3)))

    def status(self) -> dict[str, str | int]:
        """Figures for diagnostics, with the guesses that were made for the last cloud."""
        return {"time jumps": self._time_jumps, **self._choices}

    def is_early(self, frame: str, stamp: int) -> bool:
        """Whether TF is a little behind a cloud's stamp, so that holding it would give a pose."""
        try:
            self._lookup(self.config.fixed_frame, self.config.sensor_frame or frame, stamp)
        except TransformError as error:
            return isinstance(error, TooEarly) and abs(error.offset) < _OTHER_CLOCK
        return False

    def locate(self, cloud: Cloud) -> Scan:
        """Give a cloud a level pose, and deskew it. A pose that it has is in the fixed frame."""
        frame = self.config.sensor_frame or cloud.frame
        if not frame and cloud.pose is None:
            raise InputError("the cloud's frame_id is empty: fix the driver, or set sensor_frame")
        sensor = self._sensor(frame, cloud.stamp or 0)
        cloud, points = self._on_its_frames_axes(replace(cloud, frame=frame))
        cloud = sensor.deskewer.timed(cloud)
        extrinsic = self._find(self.config.base_frame, frame, cloud.stamp)
        footprint = self._find(self.config.ground_frame, frame, None)
        if cloud.sensor_height is None and footprint is not None:
            cloud = replace(cloud, sensor_height=height_of(footprint))

        why, twist = "", None
        try:
            pose, how = self._level_pose(cloud, sensor, points)
        except TransformError as error:
            level_pose, how = self._level_without_pose(frame, sensor, points, extrinsic)
            why = f"no pose: {error}{_clock_advice(error)}; {how}"
            posed = replace(cloud, pose=level_pose)
        else:
            if cloud.stamp is not None:
                sensor.motion.update(cloud.stamp, pose)
                twist = self._twist(cloud, sensor.motion)
            posed = replace(cloud, pose=pose)
        posed = sensor.deskewer.deskewed(posed, twist, self.config.deskew)
        self._choices = {"up": how, "deskew": sensor.deskewer.choice}
        return Scan(
            posed,
            fixed=not why,
            why=why,
            levelling=sensor.pose_check.levelling,
            corrections=sensor.pose_check.corrections,
            epoch=self._time_jumps + self._relevellings,
            shift=sensor.motion.shift,
            extrinsic=extrinsic,
            skewed=None if posed.xyz is cloud.xyz else cloud.xyz,
        )

    def _sensor(self, frame: str, stamp: int) -> _Sensor:
        if frame in self._sensors and stamp < self._sensors[frame].stamp - _BACKWARD_JUMP:
            self._time_jumps += 1
            for each in self._sensors.values():  # what is known of the sensors themselves stays
                each.stamp, each.motion = 0, Motion()
        sensor = self._sensors.pop(frame) if frame in self._sensors else _Sensor()
        self._sensors[frame] = sensor  # last, as the first makes room
        if len(self._sensors) > MAX_SENSORS:
            del self._sensors[next(iter(self._sensors))]
        sensor.stamp = stamp
        return sensor

    def _on_its_frames_axes(self, cloud: Cloud) -> tuple[Cloud, np.ndarray]:
        """The cloud and a sample. Gazebo sends body axes under the name of an optical frame."""
        points, self.warning = sample(cloud, SAMPLE), ""
        looks = viewing_axis(points) if _is_optical(cloud.frame) and len(points) >= 50 else None
        if looks is None or looks[0] <= 0:
            return cloud, points
        self.warning = (
            f"{cloud.frame!r} is an optical frame, but the cloud's range runs along x, so it is "
            "turned onto that frame's axes: to keep them, set sensor_frame to the camera's body"
        )
        with np.errstate(invalid="ignore"):  # an infinite return is as invalid as NaN
            return replace(cloud, xyz=cloud.xyz @ _BODY_TO_OPTICAL.T), points @ _BODY_TO_OPTICAL.T

    def _level_pose(
        self, cloud: Cloud, sensor: _Sensor, points: np.ndarray
    ) -> tuple[np.ndarray, str]:
        """The cloud's pose in a level frame that stands still, and how that was found."""
        fixed, check, pose = self.config.fixed_frame, sensor.pose_check, cloud.pose
        if pose is None:
            pose = self._lookup(fixed, cloud.frame, cloud.stamp)
        changes = check.changes
        pose = check.level(points, pose) if self._check else pose
        if check.changes != changes:
            logger.warning(check.finding)
            self._relevellings += 1
            sensor.motion = Motion()
        self.levelling = check.levelling
        return pose, check.finding or f"taking z of {fixed!r} as up"

    def _level_without_pose(
        self, frame: str, sensor: _Sensor, points: np.ndarray, extrinsic: np.ndarray | None
    ) -> tuple[np.ndarray | None, str]:
        if extrinsic is None:
            up = sensor.leveller.level(points, _is_optical(frame))
            return up.pose, str(up)
        pose = sensor.extrinsic_check.level(points, extrinsic) if self._check else extrinsic
        return pose, sensor.extrinsic_check.finding or f"levelling from {self.config.base_frame!r}"

    def _lookup(self, target: str, source: str, stamp: int | None) -> np.ndarray:
        latest = self.config.transform_time == "latest" or not stamp  # as 0 means to tf2
        return self._buffer.lookup(target, source, None if latest else stamp)

    def _find(self, target: str, source: str, stamp: int | None) -> np.ndarray | None:
        """A transform within the robot, for which the latest will do if the stamp's is missing."""
        for when in (stamp, None):
            with suppress(TransformError):
                return self._lookup(target, source, when)
        return None

    def _twist(self, cloud: Cloud, motion: Motion) -> np.ndarray | None:
        """(2, 3) velocity over the sweep. The last step's serves until TF covers the sweep."""
        from_tf = cloud.pose is None and self.config.transform_time == "stamp"
        if from_tf and cloud.stamp is not None and (sweep := sweep_of(cloud)):
            with suppress(TransformError):
                start, end = (
                    self._lookup(self.config.fixed_frame, cloud.frame, cloud.stamp + round(t * 1e9))
                    for t in sweep
                )
                measured = twist_between(start, end, sweep[1] - sweep[0])
                if motion.is_plausible(measured, sweep[1] - sweep[0]):
                    return measured
        return motion.twist


def _is_optical(frame: str) -> bool:
    return "optical" in frame


def _clock_advice(error: TransformError) -> str:
    if isinstance(error, OutOfTime) and abs(error.offset) >= _OTHER_CLOCK:
        return " (if the sensor has its own clock, synchronise it or set transform_time to latest)"
    return ""
