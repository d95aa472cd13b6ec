"""A sensor's motion: its velocity, the jumps in its pose, and undoing its movement in a sweep."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.transforms import level_turn
from ..geometry.validity import is_return
from ..jit import kernel

# The most by which a pose may miss its prediction, in metres and radians, and how that grows with
# the square of the time since the last. No ground robot or hand-held camera accelerates harder.
_SLACK = np.array([0.3, 0.2])
_ACCELERATION = np.array([6.0, 4.0])
_TOP_SPEED = np.array([70.0, 7.0])
LONGEST_STEP = 1.5  # seconds, after which nothing can be predicted
_NEAREST_MOVED = 0.1  # metres; a missed return that was deskewed would become an obstacle


def twist_between(start: np.ndarray, end: np.ndarray, seconds: float) -> np.ndarray:
    """(2, 3) linear and angular velocity, on the axes of `start`, that leads to the pose `end`."""
    step = np.linalg.solve(start, end)
    turn = Rotation.from_matrix(step[:3, :3]).as_rotvec()
    # A turning robot follows an arc, whose chord points half way round the turn.
    return np.array([Rotation.from_rotvec(-turn / 2).apply(step[:3, 3]), turn]) / seconds


def advance(pose: np.ndarray, twist: np.ndarray, seconds: float) -> np.ndarray:
    """The (4, 4) pose after moving at a (2, 3) twist for a time."""
    step = np.eye(4)
    step[:3, :3] = Rotation.from_rotvec(twist[1] * seconds).as_matrix()
    step[:3, 3] = Rotation.from_rotvec(twist[1] * seconds / 2).apply(twist[0] * seconds)
    return pose @ step


class Motion:
    """Follows one sensor's poses in the fixed frame.

    Attributes:
        twist: (2, 3) velocity over the last step, or None when that is not known.
        shift: (4, 4) sum of the jumps so far. It turns only about z, so it keeps a frame level.
    """

    def __init__(self) -> None:
        self.twist: np.ndarray | None = None
        self.shift = np.eye(4)
        self._last: tuple[int, np.ndarray] | None = None

    def update(self, stamp: int, pose: np.ndarray) -> None:
        """Take the pose of the next scan."""
        last, self._last = self._last, (stamp, pose)
        if last is None or not 0 < (seconds := (stamp - last[0]) / 1e9) <= LONGEST_STEP:
            self.twist = None
            return
        twist = twist_between(last[1], pose, seconds)
        if self.is_plausible(twist, seconds):
            self.twist = twist
            return
        expected = last[1] if self.twist is None else advance(last[1], self.twist, seconds)
        jump = np.eye(4)
        jump[:3, :3] = level_turn(pose[:3, :3] @ expected[:3, :3].T)
        jump[:3, 3] = pose[:3, 3] - jump[:3, :3] @ expected[:3, 3]
        # Had the old velocity been wrong, keeping it would make a jump of every later step.
        self.shift, self.twist = jump @ self.shift, None

    def is_plausible(self, twist: np.ndarray, seconds: float) -> bool:
        """Whether the sensor can have moved at `twist` for the next `seconds`."""
        if self.twist is None:
            change, limit = twist, _TOP_SPEED * seconds
        else:
            change, limit = twist - self.twist, _ACCELERATION * seconds**2
        return bool((np.linalg.norm(change, axis=1) * seconds <= _SLACK + limit).all())


def deskew(xyz: np.ndarray, times: np.ndarray, twist: np.ndarray) -> np.ndarray:
    """(N, 3) points as the sensor would have seen them at time 0. Misses stay where they are."""
    return _deskew(np.ascontiguousarray(xyz), np.ascontiguousarray(times, np.float32), twist)


@kernel
def _deskew(xyz: np.ndarray, times: np.ndarray, twist: np.ndarray) -> np.ndarray:
    out = xyz.copy()
    (vx, vy, vz), (wx, wy, wz) = twist[0], twist[1]
    rate = wx * wx + wy * wy + wz * wz
    for i, t in enumerate(times):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        if not is_return(x, y, z, _NEAREST_MOVED) or not np.isfinite(t):
            continue
        # The exponential map, with sine and cosine as series: a sweep turns far under a radian.
        ux, uy, uz = vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x
        ax, ay, az = wy * uz - wz * uy, wz * ux - wx * uz, wx * uy - wy * ux
        second, third = t * t * (0.5 - rate * t * t / 24), t * t * t / 6
        out[i, 0] = x + t * ux + second * ax + third * (wy * az - wz * ay)
        out[i, 1] = y + t * uy + second * ay + third * (wz * ax - wx * az)
        out[i, 2] = z + t * uz + second * az + third * (wx * ay - wy * ax)
    return out
