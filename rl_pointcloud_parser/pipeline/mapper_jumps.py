"""Keep the map lined up with its scans when the pose jumps.

Odometry is trusted: `preprocessing.motion` says when a pose has made a step that no robot could,
as when odometry restarts or SLAM closes a loop. The frame has then moved and the robot has not, so
the whole map is moved with the frame. ICP only makes that move exact.
"""

from typing import NamedTuple

import numpy as np

from ..cloud import INVALID, spread_rows
from ..geometry.icp import Surface
from ..geometry.transforms import invert, level_turn, moved
from ..mapping.voxel_map import VoxelMap
from ..preprocessing.motion import LONGEST_STEP
from ..preprocessing.scan import Scan

_RADIUS = 250  # voxels about the sensor that are compared
_SAMPLE = 1500  # points
_DISTANCES = (10, 4, 2)  # voxels, for ICP
_BETTER = 1.25  # how many times as many points one pose must fit to beat another
_EVIDENCE = 30  # how many more points it must also fit
_CONTRADICTED = 0.35  # real scans see through under 0.15 of a map from the right pose


class _Last(NamedTuple):
    stamp: int
    epoch: int
    shift: np.ndarray
    moves: int


class JumpCorrector:
    """Moves one map with the jumps of its sensors' poses.

    Attributes:
        moves: How many times the map was moved.
    """

    def __init__(self, voxel_map: VoxelMap) -> None:
        self.moves = 0
        self._map = voxel_map
        self._last: dict[str, _Last] = {}

    def update(self, scan: Scan) -> bool:
        """Before a scan is added, move the map if its pose has jumped, and say whether it has."""
        frame, stamp, voxel_map = scan.cloud.frame, scan.cloud.stamp or 0, self._map
        self._last = {name: last for name, last in self._last.items() if name in voxel_map.poses}
        last, actual = self._last.get(frame), None
        # Each sensor reports the same jump, and the map moves only for the first.
        if last is not None and last.moves == self.moves:
            if last.epoch != scan.epoch or (stamp - last.stamp) / 1e9 > LONGEST_STEP:
                actual = self._after_gap(scan)
            elif not np.array_equal(scan.shift, last.shift):
                actual = self._after_jump(scan, last.shift @ scan.steady_pose)
        if actual is not None:
            voxel_map.anchor = scan.pose @ invert(actual) @ voxel_map.anchor
            self.moves += 1
        self._last[frame] = _Last(stamp, scan.epoch, scan.shift, self.moves)
        return actual is not None

    def _after_jump(self, scan: Scan, expected: np.ndarray) -> np.ndarray | None:
        """Where the scan belongs in the map; None if the jump has put it there."""
        aligned, fit, claim = self._compare(scan, expected)
        if _beats(fit, claim):
            return aligned
        return None if claim > _EVIDENCE else expected

    def _after_gap(self, scan: Scan) -> np.ndarray | None:
        """No step is too long for a gap in the scans, but odometry may have restarted in it."""
        if self._map.conflict(scan.cloud) < _CONTRADICTED:
            return None
        stood = self._map.anchor @ self._map.poses[scan.cloud.frame]
        aligned, fit, claim = self._compare(scan, with_tilt_of(scan.pose, stood))
        return aligned if _beats(fit, 2 * claim) else None

    def _compare(self, scan: Scan, expected: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The pose near `expected` that fits the map best, and two counts of inliers.

        They are the upright points that lie on the map from that pose, and from the scan's own.
        """
        size, cloud = self._map.voxel_size, scan.cloud
        cloud = cloud.take(spread_rows(len(cloud), 20 * _SAMPLE))
        usable = cloud.valid() & (cloud.fields.get("label", 0) != INVALID)
        xyz = cloud.xyz[usable & (np.abs(cloud.xyz).max(axis=1) < _RADIUS * size)]
        seen = Surface(moved(xyz, scan.pose), size)
        there, claimed = (
            Surface(self._map.around(pose[:3, 3], _RADIUS * size).xyz, size)
            for pose in (expected, scan.pose)
        )
        back = expected @ invert(scan.pose)
        back = there.register(seen.sample(_SAMPLE), back, _DISTANCES, tilt=False)
        upright = seen.upright[spread_rows(len(seen.upright), _SAMPLE)]
        fit, claim = there.holds(moved(upright, back)), claimed.holds(upright)
        return back @ scan.pose, int(fit.sum()), int(claim.sum())


def with_tilt_of(pose: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The place and heading of `other` with the tilt of `pose`, as gravity does not jump."""
    tilted = other.copy()
    tilted[:3, :3] = level_turn(other[:3, :3] @ pose[:3, :3].T) @ pose[:3, :3]
    return tilted


def _beats(fit: int, other: int) -> bool:
    return fit > _BETTER * other + _EVIDENCE
