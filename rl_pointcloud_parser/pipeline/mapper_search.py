"""When to look for the robot in a loaded map, and when to give up."""

import numpy as np

from ..descriptor.relocalisation import SavedPlace
from ..geometry.transforms import invert
from ..mapping.voxel_map import VoxelMap
from ..preprocessing.scan import Scan
from .mapper_jumps import with_tilt_of
from .saving import Revisions

_FIRST_TRIES = (1, 2, 4, 7, 10)  # scans
_PERIOD = 10  # scans between later tries
_GROWTH = 1.1  # factor by which the live map must also have grown since the last try
_MOST_TRIES = 40
_RESTARTED = 1.0  # metres from its frame's origin, within which odometry may just have begun


class MapSearch:
    """Holds a loaded map, untouched, until the robot is found in it.

    Attributes:
        revisions: Of the map's file.
        why: What the last try lacked.
    """

    def __init__(self, saved: VoxelMap) -> None:
        self.saved = saved
        self.revisions: Revisions = dict(saved.revisions)
        self.why = "no scan has come"
        self._place = SavedPlace(saved)
        self._scans = self._tries = self._tried_at = self._voxels = 0
        self._first: Scan | None = None

    @property
    def is_over(self) -> bool:
        """Whether it has been tried too often to go on."""
        return self._tries >= _MOST_TRIES

    def update(self, live: VoxelMap, scan: Scan, has_rays: bool) -> np.ndarray | None:
        """Count a scan that was added to the `live` map, and search if a try is due.

        Gives the (4, 4) transform from the saved map's frame to the scan's, once that is sure.
        """
        self._scans += 1
        first = self._first = self._first or scan
        later = self._scans >= self._tried_at + _PERIOD and len(live) >= _GROWTH * self._voxels
        if not (self._scans in _FIRST_TRIES or later):
            return None
        self._tries, self._tried_at, self._voxels = self._tries + 1, self._scans, len(live)
        start, guesses = scan.shift @ first.steady_pose, []
        if (stood := self.saved.poses.get(first.cloud.frame)) is not None:
            guesses.append(with_tilt_of(start, self.saved.anchor @ stood) @ invert(start))
        robot = start if first.extrinsic is None else start @ invert(first.extrinsic)
        rays = scan.cloud if has_rays else scan.cloud.take(slice(0))
        trusted = not has_rays or np.hypot(*robot[:2, 3]) > _RESTARTED
        found = self._place.locate(live, rays, guesses, trusted)
        self.why = found.why
        return None if found.transform is None else invert(found.transform)
