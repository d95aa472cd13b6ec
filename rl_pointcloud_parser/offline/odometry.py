"""Poses from the scans alone, by KISS-ICP (Vizzo et al. 2023), for recordings that have none."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from ..cloud import Cloud
from ..errors import InputError
from ..preprocessing.motion import deskew, twist_between
from ..preprocessing.sampling import sample

if TYPE_CHECKING:
    from kiss_icp.kiss_icp import KissICP

INSTALL_HINT = "pip install '.[odometry]', in the package's folder"

_LEAST_POINTS = 50
_NEAREST = 0.02  # of the range: nearer points are mostly the vehicle, which never moves


def is_installed() -> bool:
    """Whether the optional extra is there."""
    return find_spec("kiss_icp") is not None


class Odometry:
    """Follows one sensor from its first scan."""

    def __init__(self, start: np.ndarray) -> None:
        """`start` is the (4, 4) pose of the first scan in a level frame."""
        self._start = start
        self._icp: KissICP | None = None
        self._last: tuple[int, np.ndarray] | None = None
        self._twist: np.ndarray | None = None

    def pose_of(self, cloud: Cloud) -> np.ndarray:
        """The (4, 4) pose of the next scan at its stamp."""
        valid = cloud.valid()
        if np.count_nonzero(valid) < _LEAST_POINTS:
            raise InputError("the scan has too few points")
        icp = self._icp = self._icp or _kiss_icp(cloud)
        xyz = cloud.xyz
        # KISS-ICP's own deskewing would give the pose at the sweep's end, not at the stamp.
        if cloud.times is not None and self._twist is not None:
            xyz = deskew(xyz, cloud.times, self._twist)
        icp.register_frame(xyz.compress(valid, axis=0).astype(np.float64), np.empty(0))
        pose, stamp = self._start @ icp.last_pose, cloud.stamp or 0
        if self._last is not None and stamp > self._last[0]:
            self._twist = twist_between(self._last[1], pose, (stamp - self._last[0]) / 1e9)
        self._last = stamp, pose
        return pose


def _kiss_icp(cloud: Cloud) -> "KissICP":
    """KISS-ICP's defaults are for a car's 100 m; they are scaled to what this sensor sees."""
    from kiss_icp.config import KISSConfig
    from kiss_icp.kiss_icp import KissICP

    ranges = np.linalg.norm(sample(cloud), axis=1)
    max_range = float(np.clip(4 * np.quantile(ranges, 0.9), 8, 100)) if len(ranges) else 100.0
    config = KISSConfig()
    config.data.max_range, config.data.min_range = max_range, _NEAREST * max_range
    config.data.deskew = False
    config.mapping.voxel_size = max_range / 100
    config.adaptive_threshold.initial_threshold *= max_range / 100
    config.adaptive_threshold.min_motion_th *= max_range / 100
    return KissICP(config)
