"""The map's own clock, and the ageing of its voxels."""

from collections import deque

from ..cloud import Cloud
from ..mapping.voxel_map import VoxelMap

_LONGEST_GAP = 5.0  # seconds that are counted between two scans
_ASSUMED_PERIOD = 0.1  # seconds between scans that have the same stamp


class MapClock:
    """A clock that only runs forward, and only while scans come, whatever their stamps.

    Attributes:
        now: Seconds.
    """

    def __init__(self) -> None:
        self.now = 0.0
        self._sensors: dict[str, tuple[int, float]] = {}
        self._ages: deque[tuple[float, int]] = deque()

    def tick(self, cloud: Cloud, voxel_map: VoxelMap, max_age: float) -> None:
        """Count the time up to a cloud, and remove the voxels unseen for `max_age` seconds."""
        stamp = cloud.stamp or 0
        last, then = self._sensors.get(cloud.frame, (stamp, self.now))
        seconds = (stamp - last) / 1e9 or _ASSUMED_PERIOD * (cloud.frame in self._sensors)
        self.now = max(self.now, then + min(seconds, _LONGEST_GAP))
        self._sensors = {f: clock for f, clock in self._sensors.items() if f in voxel_map.poses}
        self._sensors[cloud.frame] = (stamp, self.now)
        if not max_age:
            return
        if self._ages and self.now - self._ages[-1][0] < max_age / 100:
            self._ages[-1] = (self._ages[-1][0], voxel_map.scans)
        else:
            self._ages.append((self.now, voxel_map.scans))
        while self.now - self._ages[0][0] > max_age:
            voxel_map.forget_before(self._ages.popleft()[1] + 1)
