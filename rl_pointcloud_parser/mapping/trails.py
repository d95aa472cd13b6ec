"""Remove what moving things leave behind, where too few rays pass again to clear it.

From a moving robot a voxel is seldom crossed by a later ray. But a sighting of a vehicle or a
person has many points, and later scans check it as a whole. If they see through it, or find its
track elsewhere, it goes, with the parts that no ray has passed. All lengths are in voxels.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..cloud import Cloud, spread_rows
from ..geometry.transforms import moved
from ..geometry.voxels import voxel_keys
from . import store as voxels
from .range_image import rays_past
from .voxel_map import VoxelMap

_CHECK_PERIOD = 0.35  # seconds between two checks of the sightings
_CHECKED_FOR = 3.0  # seconds for which a sighting is checked against later scans
_KEPT_FOR = 10.0  # seconds for which it is still removed if its track turns out to move
_KEPT, _PROBES = 256, 64  # points of a sighting that are kept, and that are checked
_LOOSE = 15  # side of the squares that group the points with no track
_NEAR = 2.0  # from a probe to a return that confirms it; twice that upwards, between rings
_UPWARDS = np.array([1, 1, 0.5])
_CLOSE = 0.7  # how near a ray must pass a probe to say anything of it
_STILL = 0.5  # share of a sighting's probes that are confirmed if it has not moved
_LEAST_THROUGH, _LEAST_SHARE = 3, 0.1  # count and share of them that are seen through if it has
_OUTWEIGHS = 0.7  # least ratio of the probes that rays pass to those that stop rays
_ELSEWHERE = 25  # by which a track's middle must shift: more than a parked car's length
_MOVING = 2  # sightings that must go for a track to count as moving
_FEW_HITS = 2  # scans; a voxel hit by no more goes with the sighting, whatever its label


@dataclass(eq=False)
class _Sighting:
    track: int  # 0 for none
    time: float
    scan: int
    points: np.ndarray  # (K, 3), spread evenly
    count: int  # before they were thinned
    still: bool = False
    through: int = 0  # probes so far that rays have passed
    stopped: float = 0  # probes so far at which rays have ended

    @cached_property
    def probes(self) -> np.ndarray:
        return self.points[spread_rows(len(self.points), _PROBES)]

    @cached_property
    def middle(self) -> complex:
        return complex(*self.points[:, :2].mean(axis=0))

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points.min(axis=0) - [_NEAR, _NEAR, 1], self.points.max(axis=0) + _NEAR


class Trails:
    """Follows what one sensor sees of the classes that move by themselves."""

    def __init__(self, voxel_map: VoxelMap) -> None:
        self._map = voxel_map
        self._sightings: list[_Sighting] = []
        self._gone: Counter[int] = Counter()  # by track
        self._checked_at = -np.inf

    def update(self, cloud: Cloud, tracks: np.ndarray) -> None:
        """Take the cloud that was just added to the map with clearing, and its (N,) track ids."""
        voxel_map, time = self._map, (cloud.stamp or 0) / 1e9
        rows = np.flatnonzero(voxel_map.mobile_labels().take(cloud.fields["label"]) & cloud.valid())
        points = voxel_map.in_grid(moved(cloud.xyz[rows], cloud.level_pose))
        tracks = tracks[rows].astype(np.int64)
        squares = voxel_keys(points[:, :2] / _LOOSE)
        groups = np.where(tracks > 0, tracks, -1 - squares)
        order = np.argsort(groups, kind="stable")
        ids, starts = np.unique(groups[order], return_index=True)
        new = [
            _Sighting(
                max(id_, 0), time, voxel_map.scans, own[spread_rows(len(own), _KEPT)], len(own)
            )
            for id_, own in zip(ids.tolist(), np.split(points[order], starts)[1:], strict=True)
            if id_ > 0 or len(own) >= _LEAST_THROUGH
        ]
        if time == self._checked_at:  # with stamps that stand still, nothing could ever be checked
            return
        if not 0 < time - self._checked_at < _CHECK_PERIOD:
            self._checked_at = time
            self._check(time, points, new, voxel_map.in_grid(cloud.level_pose[:3, 3]))
        self._sightings += new

    def _check(
        self, time: float, points: np.ndarray, new: list[_Sighting], sensor: np.ndarray
    ) -> None:
        returns = cKDTree(points * _UPWARDS, balanced_tree=False)
        middles = {one.track: one.middle for one in new if one.track}

        def confirmed(one: _Sighting) -> np.ndarray:
            probes = one.probes * _UPWARDS
            return np.isfinite(returns.query(probes, distance_upper_bound=_NEAR)[0])

        kept, gone = [], []
        for one in self._sightings:
            if not 0 <= (age := time - one.time) < _KEPT_FOR:
                continue
            if _CHECK_PERIOD <= age < _CHECKED_FOR and not one.still:
                held = confirmed(one)
                one.still = bool(held.sum() >= _STILL * len(held))
                left = abs(middles.get(one.track, one.middle) - one.middle) > _ELSEWHERE
                if not one.still and self._has_gone(one, held, left, points, sensor):
                    gone.append(one)
                    self._gone[one.track] += one.track > 0
                    continue
            kept.append(one)

        # What stood still, as at a red light, goes once its track has been seen to move.
        self._sightings = []
        for one in kept:
            departed = self._gone[one.track] >= _MOVING and confirmed(one).mean() < _STILL
            (gone if departed else self._sightings).append(one)
        alive = {one.track for one in (*self._sightings, *new)}
        self._gone = Counter({track: n for track, n in self._gone.items() if track in alive})
        if gone:
            self._map.clear(np.unique(np.concatenate([self._voxels_of(one) for one in gone])))

    def _has_gone(
        self, one: _Sighting, held: np.ndarray, left: bool, points: np.ndarray, sensor: np.ndarray
    ) -> bool:
        """Whether it is seen through, or its track has `left` and the rays do not deny that."""
        misses, gaps = rays_past(self._map.range_image, one.probes - sensor)
        close = misses < _CLOSE
        through = int(np.count_nonzero(close & (gaps > _NEAR) & ~held))
        stopped = float(np.count_nonzero(close & (held | (abs(gaps) <= _NEAR))))
        clear = through >= max(_LEAST_THROUGH, _LEAST_SHARE * len(held))
        if clear or left:  # rays also pass through windows, so any return from within it counts
            returns = _within(one, points).sum() * len(held) / one.count
            stopped = max(stopped, returns)
        one.through, one.stopped = one.through + through, one.stopped + stopped
        # All scans so far are summed, so that one poor view does not undo several good ones.
        return (clear and one.through >= _OUTWEIGHS * one.stopped) or (
            left and 2 * one.through >= one.stopped
        )

    def _voxels_of(self, one: _Sighting) -> np.ndarray:
        """The slots of what is left of a sighting, with its wrongly labelled parts."""
        store, (low, high) = self._map.store, one.bounds
        slots = voxels.slots_of(store, voxels.tiles_within(store, low, high))
        slots = slots[_within(one, voxels.positions(store, slots, np.eye(3, 4)))]
        cells = store.cells[slots]
        own = self._map.mobile_labels()[cells["labels"][:, 0]] & (cells["seen"] < self._map.scans)
        return slots[own | ((cells["seen"] == one.scan) & (cells["hits"] <= _FEW_HITS))]


def _within(one: _Sighting, points: np.ndarray) -> np.ndarray:
    """(N,) bool: the points that are in a sighting's outline, as seen from above."""
    low, high = one.bounds
    inside = (points[:, 0] > low[0]) & (points[:, 0] < high[0])
    inside[inside] = ((points[inside] > low) & (points[inside] < high)).all(axis=1)
    if inside.any():
        outline = cKDTree(one.points[:, :2])
        inside[inside] = outline.query(points[inside, :2], distance_upper_bound=_NEAR)[0] < np.inf
    return inside
