"""Find a robot in a saved map, with no first guess.

The objects that it has seen since it started propose where it is, by their descriptors, and so do
its walls. ICP refines each proposal. A wrong fit would spoil the map, so one stands only if the
robot's scans lie on the map, do not see through it, and fit nowhere else nearly as well.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..cloud import Cloud
from ..geometry.icp import Surface, apart
from ..geometry.transforms import invert, moved
from ..mapping.objects import group_voxels
from ..mapping.voxel_map import VoxelMap
from ..models.choice import model_with, open_model
from .alignment import FEWEST_PAIRS, Alignment, Place, propose
from .correlation import BirdsEyeView
from .objects import cut_objects

_PROPOSALS = 12
_ICP_POINTS = 900
_ROUGH, _FINE = (12, 5), (3, 1.5)  # voxels, for ICP
_HOPELESS = 0.4  # overlap after the rough rounds
_LEAST_KNOWN = 0.5  # share of the robot's upright points that must be where the map has been
_BLUR = 0.3  # metres by which drift thickens a map's walls, whose near side is then seen through
_TIE = 0.02  # of score, by which the frame as it is may trail the best fit
_SAME_FIT = 3  # voxels
_SLIDE = 8  # voxels by which a fit is pushed, to see that it is not free to slide
_LEVEL = np.cos(np.radians(10))  # a fit may tilt the scans by no more than this angle
_OBJECT_POINTS = 1024
_TOO_LITTLE = "too little that stands upright is in view"


class _Requirements(NamedTuple):
    """What a fit needs."""

    upright: int  # points in the scans
    score: float
    lead: float  # of score, over any other fit


_ALL_ROUND = _Requirements(400, 0.72, 0.07)
_NARROW = _Requirements(1500, 0.92, 0.2)  # a camera's view of one corner fits many a wrong place


class _Fit(NamedTuple):
    score: float  # the share of the scans that is on the map, less the share seen through
    transform: np.ndarray


class SavedPlace:
    """A map, made ready to be searched. That takes seconds for a large one."""

    def __init__(self, voxel_map: VoxelMap) -> None:
        self.map = voxel_map
        self._surface = Surface(voxel_map.points(), voxel_map.voxel_size)
        self._surface.covers(self._surface.tree.data[:1])  # builds its indices
        self._from_above = BirdsEyeView(self._surface)
        self._descriptor = None
        if voxel_map.classes and "label" in voxel_map.channels:
            from .descriptor import Descriptor  # late, as only this brings torch to a mapper

            # No setting names this descriptor, so it must be one that anybody may use.
            self._descriptor = Descriptor.load(open_model(model_with(voxel_map.classes)), "cpu")
        self._place = self._described(voxel_map)

    def locate(
        self, live: VoxelMap, scan: Cloud, guesses: Sequence[np.ndarray], trust_frame: bool
    ) -> Alignment:
        """How a map of the robot's scans so far lies on the saved one.

        Args:
            scan: The latest of them, in its sensor's frame; or an empty cloud if rays are unknown.
            guesses: (4, 4) transforms from the live frame to the saved one. They are only tried.
            trust_frame: The two frames may well be one. If the scans fit where they claim to be,
                that stands even in a place that repeats itself.
        """
        size, saved = self.map.voxel_size, self._surface
        seen = Surface(live.points(), size)
        if len(seen.upright) < _ALL_ROUND.upright:
            return Alignment(None, why=_TOO_LITTLE)
        starts, sample = [np.eye(4), *guesses], seen.sample(_ICP_POINTS)
        starts += self._from_above.propose(seen, _PROPOSALS)
        if self._descriptor and self._place and (here := self._described(live)):
            starts += propose(self._place, here, self._descriptor.thresholds.alike, _PROPOSALS)

        upright = seen.upright[:: 1 + len(seen.upright) // _ICP_POINTS]

        def refined(start: np.ndarray) -> _Fit:
            fit = saved.register(sample[::3], start, _ROUGH, tilt=False)
            if seen.overlap(saved, fit, _ICP_POINTS // 3) < _HOPELESS:
                return _Fit(0.0, fit)
            fit = saved.register(sample, fit, _FINE)
            if saved.covers(moved(upright, fit)).mean() < _LEAST_KNOWN or fit[2, 2] < _LEVEL:
                return _Fit(0.0, fit)
            conflict = self.map.conflict(
                replace(scan, pose=fit @ scan.level_pose),
                excused=lambda xyz: seen.holds(moved(xyz, invert(fit)), _BLUR),
            )
            return _Fit(seen.overlap(saved, fit) - conflict, fit)

        fits = [refined(start) for start in starts]
        score, best = max(fits, key=lambda fit: fit.score)
        claimed = fits[0]
        unmoved = apart(claimed.transform, starts[0], sample) < size / 2
        if unmoved := unmoved and claimed.score > score - _TIE:
            score, best = claimed.score, starts[0]
        trusted = unmoved and trust_frame
        wide = _is_wide(upright, scan.level_pose[:3, 3] if len(scan) else upright.mean(axis=0))
        needed = _ALL_ROUND if wide or trusted else _NARROW
        if len(seen.upright) < needed.upright:
            return Alignment(None, score, _TOO_LITTLE)
        if score < needed.score:
            return Alignment(None, score, f"the best fit scores only {score:.0%}")
        if not trusted:
            for x, y in _SLIDE * size * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]):
                pushed = best.copy()
                pushed[:2, 3] += x, y
                fits.append(refined(pushed))
            others = [fit for fit in fits if apart(fit.transform, best, sample) > _SAME_FIT * size]
            if any(fit.score > score - needed.lead for fit in others):
                return Alignment(None, score, "the scans fit it in several ways")
        return Alignment(best, score)

    def _described(self, voxel_map: VoxelMap) -> Place | None:
        """A map's objects and their vectors; None if they are too few."""
        slots, ids, objects = group_voxels(voxel_map, scans=1)
        if self._descriptor is None or len(objects) < FEWEST_PAIRS:
            return None
        xyz = voxel_map.points(slots)
        ids = ids * np.isin(ids, [one.id for one in objects])
        labels = voxel_map.store.cells["labels"][slots, 0]
        cut = cut_objects(xyz, labels, ids, voxel_map.classes, most=_OBJECT_POINTS)
        return Place(xyz, cut, self._descriptor.embed(cut.points))


def _is_wide(xyz: np.ndarray, viewpoint: np.ndarray) -> bool:
    """Whether (N, 3) points fill more than half of the horizon."""
    x, y = (xyz - viewpoint)[:, :2].T
    return len(np.unique(np.degrees(np.arctan2(y, x)) // 10)) > 18
