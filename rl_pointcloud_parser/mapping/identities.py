"""Ids that last for a map's objects, however many tracks each has had."""

import numpy as np

from ..cloud import Cloud
from ..geometry.transforms import moved
from ..scene import SceneObject
from . import fusion
from .objects import CONFIRMING_SCANS, group_voxels
from .voxel_map import VoxelMap

_SAMPLE = 6000  # of a scan's object points
_OVERLAP = 0.3  # share of a track's points that must lie on an object for it to be that one
_TRACK_LIFE = 100  # scans, after which an unseen track's id may have been given to another


class Identities:
    """Gives each track the id of the object that the map has in its place.

    Attributes:
        objects: The confirmed ones as of the last `refit`, in the map's frame.
        voxels: How many voxels had an instance then.
    """

    def __init__(self, voxel_map: VoxelMap) -> None:
        self.objects: list[SceneObject] = []
        self.voxels = 0
        self._map = voxel_map
        held = voxel_map.store.cells["instance"][fusion.slots_with_instances(voxel_map.store)]
        self._next_id = int(held.max(initial=0)) + 1
        self._tracks: dict[tuple[str, int], tuple[int, int]] = {}  # its object, and its last scan

    def identify(self, cloud: Cloud, most: int = _SAMPLE) -> np.ndarray:
        """(N,) uint32 object of each point of a cloud that has `label` and `instance`, or 0."""
        readings, voxel_map = fusion.readings_of(cloud), self._map
        rows = np.flatnonzero(readings.instances)
        tracks, owner = np.unique(readings.instances[rows], return_inverse=True)
        step = 1 + len(rows) // most
        few = rows[::step]
        points = voxel_map.in_grid(moved(cloud.xyz[few], cloud.level_pose))
        held = fusion.instances_near(voxel_map.store, points, readings.labels[few])
        pairs, counts = np.unique(owner[::step] << 32 | held, return_counts=True)
        enough = counts >= _OVERLAP * np.bincount(owner[::step])[pairs >> 32]
        pairs = pairs[enough][np.argsort(counts[enough])]
        lies_on = {pair >> 32: pair & 0xFFFFFFFF for pair in pairs.tolist() if pair & 0xFFFFFFFF}

        # The object in a track's place is preferred to the one that it had. Two tracks in one scan
        # are two objects, and the larger chooses first.
        ids, taken = np.zeros(len(tracks), np.uint32), {0}
        for row in np.argsort(-np.bincount(owner)).tolist():
            track = cloud.frame, int(tracks[row])
            known, last = self._tracks.get(track, (0, 0))
            choices = lies_on.get(row, 0), known * (voxel_map.scans - last < _TRACK_LIFE)
            ids[row] = id_ = next((one for one in choices if one not in taken), 0) or self._new_id()
            self._tracks[track] = id_, voxel_map.scans
            taken.add(id_)
        instances = np.zeros(len(cloud), np.uint32)
        instances[rows] = ids[owner]
        return instances

    def refit(self) -> None:
        """Merge the objects that have turned out to be one, and fit each one's box again."""
        listed = [one.id for one in self.objects]
        slots, ids, self.objects = group_voxels(self._map, CONFIRMING_SCANS, listed, self._next_id)
        held = self._map.store.cells["instance"]
        changed = held[slots] != ids
        renamed = dict(zip(held[slots[changed]].tolist(), ids[changed].tolist(), strict=True))
        kept = set(np.unique(ids).tolist())
        held[slots] = ids
        self.voxels, self._next_id = len(slots), max(self._next_id, int(ids.max(initial=0)) + 1)
        self._tracks = {
            track: (id_ if id_ in kept else renamed.get(id_, id_), last)
            for track, (id_, last) in self._tracks.items()
            if self._map.scans - last < _TRACK_LIFE
        }

    def forget_tracks(self) -> None:
        """Take every track from now on to be a new one, as after a restart of the tracker."""
        self._tracks = {}

    def _new_id(self) -> int:
        self._next_id += 1
        return (self._next_id - 2) % (2**32 - 1) + 1  # uint32, where 0 means none
