"""Gather each track's points over its last scans, so that its vector rests on several views."""

from dataclasses import dataclass, replace

import numpy as np

from ..cloud import Cloud
from ..geometry.icp import register_shift
from ..geometry.transforms import moved
from .descriptor import Descriptor
from .objects import Objects

WINDOW = 1_700_000_000  # nanoseconds for which a sighting is kept
_SPACING = 380_000_000  # between kept sightings, so that every scan rate gathers alike
_KEPT_POINTS = 256  # of each kept sighting
_PROBES = 48  # points of a new sighting by which it is registered
_ITERATIONS = 6
_TOLERANCE, _MOST_TOLERANCE = 0.1, 0.35  # share of an object's diagonal, and metres
# Residuals are mean distances to the nearest kept point, as a share of the tolerance and at most 1.
_MOVED = 0.75  # an object has moved if following it leaves less than this share of the residual
_LOST = 0.85  # residual from which the kept points are of something else


@dataclass(eq=False)
class _Sighting:
    stamp: int
    xyz: np.ndarray
    rgb: np.ndarray
    vector: np.ndarray | float = 0.0  # times its weight


class Accumulator:
    """Keeps a few sightings of each track, and carries them along with an object that moves."""

    def __init__(self) -> None:
        self._tracks: dict[int, list[_Sighting]] = {}

    def move(self, transform: np.ndarray) -> None:
        """Carry the kept points through a (4, 4) jump of the fixed frame."""
        for kept in self._tracks.values():
            for each in kept:
                each.xyz = moved(each.xyz, transform)

    def update(self, objects: Objects, stamp: int, fixed: bool) -> Objects:
        """One scan's objects, each with its track's earlier points after its own.

        `fixed` says that their frame is the same from scan to scan. `stamp` is in nanoseconds.
        """
        self._tracks = {
            track: recent
            for track, kept in self._tracks.items()
            if (recent := [each for each in kept if 0 < stamp - each.stamp < WINDOW])
        }
        points, colours = [], []
        for track, xyz, rgb in zip(
            objects.ids.tolist(), objects.points, objects.colours, strict=True
        ):
            kept = self._tracks[track] = _registered(self._tracks.get(track, []), xyz, fixed)
            points.append(np.concatenate([xyz, *(each.xyz for each in kept)]))
            colours.append(np.concatenate([rgb, *(each.rgb for each in kept)]))
            if not kept or stamp - kept[-1].stamp >= _SPACING:
                rows = _spread(len(xyz), _KEPT_POINTS)
                kept.append(_Sighting(stamp, xyz[rows], rgb[rows]))
        return replace(objects, points=points, colours=colours)

    def embed(
        self, descriptor: Descriptor, objects: Objects, stamp: int, fixed: bool
    ) -> tuple[Objects, np.ndarray]:
        """The objects as `update` gives them, and their tracks' (M, 64) unit vectors.

        A track's vector is the mean of those of its accumulated points and of each kept sighting,
        with the root of the number of points as weight. The first knows more of the shape, and the
        others even out what depends on the viewpoint.
        """
        accumulated = self.update(objects, stamp, fixed)
        sums = _weighted(descriptor, accumulated.clouds())
        tracks = [self._tracks[track] for track in objects.ids.tolist()]
        fresh = [i for i, kept in enumerate(tracks) if kept[-1].stamp == stamp]
        # A track's first sighting is all that it has, and has just been embedded.
        later = [i for i in fresh if len(tracks[i]) > 1]
        own = sums.copy()
        own[later] = _weighted(
            descriptor, [Cloud(objects.points[i], objects.colours[i]) for i in later]
        )
        for i in fresh:
            tracks[i][-1].vector = own[i]
        for total, kept in zip(sums, tracks, strict=True):
            total += sum(each.vector for each in kept)
        return accumulated, sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _weighted(descriptor: Descriptor, clouds: list[Cloud]) -> np.ndarray:
    weights = np.sqrt([len(cloud) for cloud in clouds], dtype=np.float32)
    return descriptor.embed(clouds) * weights[:, None]


def _spread(count: int, most: int) -> np.ndarray:
    return np.arange(min(count, most)) * count // min(count, most)


def _registered(kept: list[_Sighting], xyz: np.ndarray, fixed: bool) -> list[_Sighting]:
    """The kept sightings where the object now is; none, if they fit it nowhere."""
    if not kept:
        return kept
    probes = xyz[_spread(len(xyz), _PROBES)]
    centre = probes.mean(0)
    old = (np.concatenate([each.xyz for each in kept]) - centre).T.astype(np.float32, order="C")
    probes = (probes - centre).astype(np.float32)
    diagonal = float(np.linalg.norm(np.ptp(probes, axis=0)))
    tolerance = min(_TOLERANCE * diagonal + 1e-3, _MOST_TOLERANCE)
    shift = centre - kept[-1].xyz.mean(0)
    residual = register_shift(old, probes, shift, tolerance, _ITERATIONS)
    # A still object is left where it is: registration would slide a new side onto an old one.
    if fixed:
        still = register_shift(old, probes, np.zeros(3), tolerance, 0)
        if _MOVED * still <= residual:
            return kept if still < _LOST else []
    return [replace(each, xyz=each.xyz + shift) for each in kept] if residual < _LOST else []
