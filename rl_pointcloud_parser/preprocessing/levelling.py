"""Keep a sensor's scans level over time, with a pose from TF or with none."""

import numpy as np

from ..geometry.transforms import invert, to_matrix
from .floor import Floor, find_floor, plumb_gain
from .sampling import viewing_axis
from .up import ABOUT_LEVEL, AXES, PLUMB, STEEPEST, Up, sensor_up

_FOLLOWED = np.radians(20)  # the most by which a sensor tilts between two scans
_NOISE = np.radians(2)
_STEEPER_THAN_ROADS = np.radians(15)
_CHECK_EVERY = 5  # scans
_FIRST_SCANS = 100  # each of which is checked until one shows a floor
_TRAVEL = 0.5  # metres
_PATIENCE = 3  # checks in a row that must contradict a pose that has once been confirmed
_PROVEN = 10  # checks that must confirm a frame for the checking to stop


class Leveller:
    """Follows the up direction of a sensor that has no pose in TF."""

    def __init__(self) -> None:
        self._up: Up | None = None
        self._trust = 0  # scans until a sensor that was found level is looked at again

    def level(self, xyz: np.ndarray, optical: bool = False) -> Up:
        """The up of the next scan's (K, 3) sample. It is kept while no floor is in view."""
        last = self._up
        if last is not None and self._trust:
            self._trust -= 1
            return last
        if last is None or last.floor is None:
            up = sensor_up(xyz, optical)
        elif floor := find_floor(xyz, last.direction, _FOLLOWED, sensor=True):
            direction = floor.normal
            if direction @ last.direction > np.cos(_NOISE):  # which would shake every box
                direction = direction + 3 * last.direction
            up = Up(direction / np.linalg.norm(direction), last.axis, floor)
        else:  # stairs or a leaning board must not take the floor's place
            up = sensor_up(xyz, optical)
            up = up if up.floor and plumb_gain(xyz, up.floor, last.direction) > PLUMB else last
        self._up, self._trust = up, _CHECK_EVERY - 1 if up.floor and up.pose is None else 0
        return up


class PoseCheck:
    """Checks a sensor's stated poses against its points, and levels them if they are not level.

    Odometry with no IMU takes its first pose for its world, which then leans as the sensor did. A
    wrong extrinsic looks the same until the robot moves: then its stated tilt and height stay as
    they were, and the levelled ones do not.

    Attributes:
        levelling: (4, 4) turn from the poses' frame to a level one.
        corrections: (4, 4) product of all changes of correction, by which earlier scans have moved.
        changes: How many times the correction has changed.
    """

    def __init__(self) -> None:
        self.levelling, self._extrinsic_fix = np.eye(4), np.eye(4)
        self.corrections, self.changes = np.eye(4), 0
        self._scans = self._agreed = self._contradicted = 0
        self._corrected_at: np.ndarray | None = None

    @property
    def finding(self) -> str:
        """What is being corrected, if anything is."""
        for what, turn in (
            ("the poses' frame", self.levelling),
            ("the mount", self._extrinsic_fix),
        ):
            if tilt := np.degrees(np.arccos(np.clip((np.trace(turn) - 2) / 2, -1, 1))):
                return f"levelling from the floor, as {what} is {tilt:.0f} degrees out"
        return ""

    def level(self, xyz: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """The level (4, 4) pose of the next scan, from its stated one and its (K, 3) sample."""
        self._check_extrinsic(pose)
        urgent = not self._agreed and self._scans < _FIRST_SCANS
        if self._agreed < _PROVEN and (urgent or self._scans % _CHECK_EVERY == 0):
            self._check(xyz, pose)
        self._scans += len(xyz) > 0
        return self._corrected(pose) if self.changes else pose

    def _corrected(self, pose: np.ndarray) -> np.ndarray:
        return self.levelling @ pose @ self._extrinsic_fix

    def _correct(self, levelling: np.ndarray, extrinsic_fix: np.ndarray, pose: np.ndarray) -> None:
        """Change the correction. What was seen so far moves as the scan at this pose does."""
        before = self._corrected(pose)
        self.levelling, self._extrinsic_fix = levelling, extrinsic_fix
        self.corrections = self._corrected(pose) @ invert(before) @ self.corrections
        self.changes += 1

    def _check(self, xyz: np.ndarray, pose: np.ndarray) -> None:
        stated = self._corrected(pose)[2, :3]
        floor = find_floor(xyz, stated, STEEPEST, sensor=True)
        if floor and floor.normal @ stated > np.cos(ABOUT_LEVEL):
            self._agreed, self._contradicted = self._agreed + 1, 0
            return
        if floor is None:
            floor = None if self._agreed else _floor_of_camera_world(xyz, pose)
        elif not _shows_tilt(xyz, floor, stated):
            floor = None
        self._contradicted = self._contradicted + 1 if floor else 0
        if floor and (self._contradicted >= _PATIENCE or not self._agreed):
            up = pose[:3, :3] @ floor.normal
            self._correct(_turn(up, AXES["z"]), np.eye(4), pose)
            self._corrected_at, self._agreed, self._contradicted = pose, 1, 0

    def _check_extrinsic(self, pose: np.ndarray) -> None:
        """Move the correction from the frame to the extrinsic, if the motion shows it is there."""
        if (first := self._corrected_at) is None:
            return
        up_then, up_now = ((self.levelling @ each)[2, :3] for each in (first, pose))
        way = pose[:3, 3] - first[:3, 3]
        far, climb = float(np.linalg.norm(way)), abs(self.levelling[2, :3] @ way)
        takes_off = far > _TRAVEL and climb > 2 * max(far * _NOISE, abs(way[2]))
        if up_then @ up_now > np.cos(2 * _NOISE) and not takes_off:
            return
        self._corrected_at = None
        if first[2, :3] @ pose[2, :3] > np.cos(_NOISE / 2):
            self._correct(np.eye(4), _turn(up_then, first[2, :3]), first)


def _shows_tilt(xyz: np.ndarray, floor: Floor, stated: np.ndarray) -> bool:
    """Whether a floor that slopes in the stated frame is level in truth."""
    gain = plumb_gain(xyz, floor, stated)
    if viewing_axis(xyz) is not None:  # a camera may be facing a ramp or stairs
        return gain > PLUMB
    steep = floor.normal @ stated < np.cos(_STEEPER_THAN_ROADS)
    return gain > (-PLUMB if steep else PLUMB / 2)


def _floor_of_camera_world(xyz: np.ndarray, pose: np.ndarray) -> Floor | None:
    """Visual odometry's world is a camera's first frame, whose y is about vertical."""
    own = sensor_up(xyz)
    same_axis = own.axis != "z" and AXES[own.axis] @ pose[:3, :3] @ own.direction > np.cos(STEEPEST)
    return own.floor if same_axis else None


def _turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least (4, 4) turn that takes one unit vector to another."""
    return to_matrix((0, 0, 0), (*np.cross(start, end), 1 + start @ end))
