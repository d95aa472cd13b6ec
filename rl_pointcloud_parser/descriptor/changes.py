"""Pair the objects of two aligned places, and tell what appeared, vanished or moved."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..geometry.transforms import moved
from .alignment import Place
from .descriptor import Thresholds
from .objects import ROOTED, place_radius

_FEWEST = 20  # points; the other scan may just have missed a smaller object
_STILL_THERE = 0.4  # share of an object's points that the other cloud also has
_SIDES_APART = 4  # times `place_radius`
_TOUCHING = 3  # spacings
_CLEARANCE = 0.3  # metres from a thing's lowest point down to what it stands on
_IN_VIEW = 0.3  # share of its footprint on which the other cloud has points


@dataclass(frozen=True)
class Changes:
    """Rows of the two places' objects. One that is in no list is there in both clouds, but only
    one of them has it as an object, or lies where the other cloud did not look.

    Attributes:
        paired: (first, second) for the objects that stayed.
        moved: (first, second) for those that stand elsewhere.
        vanished: Rows of the first.
        appeared: Rows of the second.
    """

    paired: list[tuple[int, int]]
    moved: list[tuple[int, int]]
    vanished: list[int]
    appeared: list[int]


def compare(first: Place, second: Place, transform: np.ndarray, thresholds: Thresholds) -> Changes:
    """What changed, given the (4, 4) transform from the second place's frame to the first's."""
    a, b = first.objects, second.objects
    scores = first.vectors @ second.vectors.T
    named_alike = np.array(a.names)[:, None] == np.array(b.names)
    shifts = cdist(a.centers, moved(b.centers, transform))
    shifts /= place_radius(np.maximum(a.widths[:, None], b.widths))
    paired = _assign(2 - shifts, (shifts < 1) & (named_alike | (scores >= thresholds.alike)))

    spacing = min(first.spacing(), second.spacing())
    gone = _missing(first, {i for i, _ in paired}, moved(second.xyz, transform), spacing)
    come = _missing(
        second, {j for _, j in paired}, moved(first.xyz, np.linalg.inv(transform)), spacing
    )
    # Two sides of one thing have their middles far apart, but they touch.
    for i, j in np.argwhere(named_alike & (shifts < _SIDES_APART)):
        free = all(i != row and j != column for row, column in paired)
        if free and (gone[i] or come[j]):
            gaps = cKDTree(a.points[i]).query(moved(b.points[j], transform))[0]
            if gaps.min() < _TOUCHING * spacing:
                gone[i] = come[j] = False
    movable = gone & np.array([name not in ROOTED for name in a.names])
    shifted = _assign(scores, movable[:, None] & come & (scores >= thresholds.same))
    for i, j in shifted:
        gone[i] = come[j] = False
    return Changes(paired, shifted, np.flatnonzero(gone).tolist(), np.flatnonzero(come).tolist())


def _assign(gains: np.ndarray, allowed: np.ndarray) -> list[tuple[int, int]]:
    rows, columns = linear_sum_assignment(np.where(allowed, gains, 0), maximize=True)
    return [(int(i), int(j)) for i, j in zip(rows, columns, strict=True) if allowed[i, j]]


def _missing(place: Place, paired: set[int], other: np.ndarray, spacing: float) -> np.ndarray:
    """(M,) bool: the other cloud's points, in this place's frame, show the object's spot empty."""
    missing = np.zeros(len(place.objects), bool)
    from_above = cKDTree(other[:, :2], balanced_tree=False)
    for row in set(np.flatnonzero(place.objects.counts >= _FEWEST).tolist()) - paired:
        xyz, center = place.objects.points[row], place.objects.centers[row]
        near = other[
            from_above.query_ball_point(center[:2], place.objects.widths[row] / 2 + 2 * spacing)
        ]
        # Ground that was seen where an object stood proves that it was not there. The floor far
        # under a table top does not.
        foot = xyz[:, 2].min() + spacing
        ground = near[(near[:, 2] < foot) & (near[:, 2] > foot - 2 * spacing - _CLEARANCE)]
        if len(ground):
            in_view = cKDTree(ground[:, :2]).query(xyz[:, :2])[0] < spacing
            upper = xyz[xyz[:, 2] >= min(foot, center[2])]
            there = cKDTree(near).query(upper)[0] < spacing
            missing[row] = in_view.mean() >= _IN_VIEW and there.mean() < _STILL_THERE
    return missing
