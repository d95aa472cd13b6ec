"""Undo a sensor's motion within each sweep, once and only once."""

from collections import deque
from dataclasses import replace

import numpy as np

from ..cloud import Cloud, spread_rows
from ..geometry.validity import returns
from ..io.point_times import point_times, time_field
from .motion import deskew

_LONGEST_SWEEP = 1.5  # seconds
_STILL = 1e-3  # metres or radians a second
_REMEMBERED_SCANS = 30
_SAMPLE, _FEWEST_POINTS = 2000, 300
_FINEST_ELEVATION = 2e-5  # radians; finer differences are rounding
_CLEARLY_SHARPER = 0.08  # in the entropy of elevations
_CLEAR_CHANGE_OF_TURN = 0.2  # radians a second, as a standard deviation
_STEADY_SPIN = 0.05  # radians by which a spinning LiDAR's bearings may miss a line in time


class Deskewer:
    """Follows one sensor's sweeps.

    A cloud that another node has deskewed often keeps its times, so the points must tell:

    - A spinning LiDAR's beams lie on cones. Deskewing blurs those, and undoing it restores them.
    - Its bearings grow in time at its own rate of spin, to which deskewing adds the robot's turn.

    Attributes:
        choice: What was done with the last cloud, and why.
    """

    def __init__(self) -> None:
        self.choice = "off: no cloud has come"
        self._stamp: int | None = None
        self._steps: deque[float] = deque(maxlen=_REMEMBERED_SCANS)
        self._spins: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_SCANS)
        self._done_before = False

    def timed(self, cloud: Cloud) -> Cloud:
        """The cloud, with its times read again now that the sensor's period is known."""
        if self._stamp is not None and cloud.stamp is not None and cloud.stamp > self._stamp:
            self._steps.append((cloud.stamp - self._stamp) / 1e9)
        self._stamp = cloud.stamp
        if not self._steps or time_field(cloud) is None:
            return cloud
        # The lower quartile is the period even when most clouds are lost.
        return replace(cloud, times=point_times(cloud, sorted(self._steps)[len(self._steps) // 4]))

    def deskewed(self, cloud: Cloud, twist: np.ndarray | None, setting: str) -> Cloud:
        """The cloud as it would have been seen at its stamp, or itself if it is left alone.

        Args:
            twist: (2, 3) the sensor's velocity over the sweep, where that is known.
            setting: `auto`, `always` or `never`.
        """
        if setting == "never":
            self.choice = "off: by the setting"
        elif cloud.times is None or sweep_of(cloud) is None:
            self.choice = "off: the points have no usable times"
        elif twist is None:
            self.choice = "off: the sensor's motion is not known"
        elif setting == "auto" and self._was_done_before(cloud.xyz, cloud.times, twist):
            self.choice = "off: the points are deskewed already"
        else:
            self.choice = "on"
            if np.abs(twist).max() > _STILL:
                xyz, name = deskew(cloud.xyz, cloud.times, twist), time_field(cloud)
                # A reader of this cloud must not take the field for the times of these positions.
                fields = {f"source_{k}" if k == name else k: v for k, v in cloud.fields.items()}
                return replace(cloud, xyz=xyz, times=None, fields=fields)
        return cloud

    def _was_done_before(self, xyz: np.ndarray, times: np.ndarray, twist: np.ndarray) -> bool:
        """The last clear answer stands while the sensor moves too little to give another."""
        rows = spread_rows(len(xyz), _SAMPLE)
        rows = rows[returns(xyz[rows]) & np.isfinite(times[rows])]
        if len(rows) < _FEWEST_POINTS:
            return self._done_before
        xyz, times = xyz[rows], times[rows]
        sharpening = _elevation_entropy(xyz) - _elevation_entropy(deskew(xyz, -times, twist))
        if (spin := _spin(xyz, times)) is not None:
            self._spins.append((twist[1, 2], spin))
        turns, spins = np.array(self._spins).reshape(-1, 2).T
        if abs(sharpening) > _CLEARLY_SHARPER:
            self._done_before = sharpening > 0
        elif len(turns) and turns.std() > _CLEAR_CHANGE_OF_TURN:
            self._done_before = bool(np.polyfit(turns, spins, 1)[0] > 0.5)
        return self._done_before


def sweep_of(cloud: Cloud) -> tuple[float, float] | None:
    """Seconds from a cloud's stamp to its first and its last point; None if they are no sweep."""
    if cloud.times is None or not len(cloud):
        return None
    first, last = (float(ends.reduce(cloud.times)) for ends in (np.fmin, np.fmax))
    return (first, last) if first < last and max(-first, last) <= _LONGEST_SWEEP else None


def _elevation_entropy(xyz: np.ndarray) -> float:
    """Of (K, 3) points, from the gaps between their sorted elevations; low if those are few."""
    elevations = np.sort(np.arctan2(xyz[:, 2], np.hypot(xyz[:, 0], xyz[:, 1])))
    return float(np.log(elevations[8:] - elevations[:-8] + _FINEST_ELEVATION).mean())


def _spin(xyz: np.ndarray, times: np.ndarray) -> float | None:
    """Radians a second at which the bearings of (K, 3) points grow; None if they do not spin."""
    order = np.argsort(times)
    bearings = np.unwrap(np.arctan2(xyz[order, 1], xyz[order, 0]).astype(np.float64))
    times = times[order] - times.mean(dtype=np.float64)
    bearings -= bearings.mean()
    if not (spread := times @ times) or np.ptp(bearings) < np.pi:
        return None
    rate = float(bearings @ times / spread)
    return rate if np.std(bearings - rate * times) < _STEADY_SPIN else None
