"""Guess which points are the robot's own, so that they give no object and stay out of the map.

The guess never removes an obstacle point, and never takes a piece that could be a person. A piece
must float: it lies wholly near the sensor, and is clear of the lowest thing in view. And either

- the sensor stands on it, as on a roof, or it is a flat piece in line with that roof, as a
  bonnet is. This shows in the first scan; or
- it has stayed put beside the sensor while the robot both drove and turned, and is thin as a mast,
  long and flat as a pair of forks, or small with rays passing under it, as a mirror is. A wall or a
  shelf keeps its place only until the robot turns. A small piece needs no turn if the sensor looks
  all round, since a long thing would then be seen to be long.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ..geometry.transforms import moved, upright
from ..jit import kernel
from .sampling import sample, viewing_axis
from .scan import Scan

_CELL = 0.1  # metres
_SIDE = 56  # cells, so the grid reaches 2.8 m each way from the sensor
_CENTRES = (np.arange(_SIDE) - _SIDE / 2 + 0.5) * _CELL
_CLEARANCE = 0.25  # metres above the lowest points
_ROOF_RADIUS = 0.8  # metres within which a roof surrounds the sensor
_GAP, _GAP_IN_ONE_PIECE = np.radians([45, 100])  # in that surround
_STEEPEST_HILL = np.radians(20)
_HOLD = 30  # scans for which a cell stays the robot's, as when someone leans on it
_PATIENCE = 3  # scans for which a piece may go unseen and still have stayed put
_SMALL = 12  # cells
_THIN, _FLAT, _WIDE, _LONG = 2, 3, 6, 7  # cells; a person is thicker, taller, narrower, shorter
_UNDER_A_PIECE = np.radians(5)  # between it and the lowest ray
_TRAVEL, _TURN = 3.0, np.radians(60)


class SelfFilter:
    """Keeps a grid of the robot's own cells, about one sensor."""

    def __init__(self) -> None:
        cells = _SIDE**3
        self._scans = 0
        self._own_until = np.zeros(cells + 1, np.int64)  # the last cell is all the rest of space
        self._last_seen = np.full(cells, -_PATIENCE - 1, np.int64)
        self._first_pose = np.zeros((cells, 3))  # x, y and heading when the cell came to be seen

    def find(self, scan: Scan) -> np.ndarray:
        """(N,) bool: which points of the next scan are the robot's own."""
        self._scans += 1
        rotation = upright(_robots_up(scan))
        cells, occupied = _rasterise(scan.measured, rotation)
        if len(points := sample(scan.cloud)):
            floating, pieces = _floating(occupied, lowest=np.quantile(points @ rotation[2], 0.05))
            own = _on_roof(floating, pieces)
            if scan.fixed:
                small = (np.bincount(pieces)[pieces] <= _SMALL) & (viewing_axis(points) is None)
                stayed = self._stayed_put(floating, small, scan.steady_pose, rotation[0])
                own |= stayed & _is_no_person(floating, pieces, points @ rotation.T)
            self._own_until[floating[own]] = self._scans + _HOLD
        return (self._own_until > self._scans).take(cells)

    def _stayed_put(
        self, cells: np.ndarray, small: np.ndarray, pose: np.ndarray, ahead: np.ndarray
    ) -> np.ndarray:
        x, y, _ = pose[:3, :3] @ ahead
        now = np.array([pose[0, 3], pose[1, 3], np.arctan2(y, x)])
        self._first_pose[cells[self._scans - self._last_seen[cells] > _PATIENCE]] = now
        self._last_seen[cells] = self._scans
        dx, dy, turn = (now - self._first_pose[cells]).T
        proven = (np.hypot(dx, dy) > _TRAVEL) & (small | (np.cos(turn) < np.cos(_TURN)))
        return proven | (self._own_until[cells] > self._scans)


def _robots_up(scan: Scan) -> np.ndarray:
    """(3,) in the sensor's frame. On a hill the robot's up is not gravity's."""
    if scan.extrinsic is not None:
        return scan.extrinsic[2, :3]
    up = scan.pose[2, :3]
    return np.array([0, 0, np.sign(up[2])]) if abs(up[2]) > np.cos(_STEEPEST_HILL) else up


def _floating(occupied: np.ndarray, lowest: float) -> tuple[np.ndarray, np.ndarray]:
    """The (K,) cells of every floating piece, and the number of each one's piece."""
    cells = np.flatnonzero(occupied)
    pieces = ndimage.label(occupied, np.ones((3, 3, 3)))[0].ravel()[cells]
    xyz = _positions(cells)
    anchored = (np.abs(xyz).max(axis=1) >= _CENTRES[-1]) | (xyz[:, 2] < lowest + _CLEARANCE)
    floating = np.bincount(pieces, anchored)[pieces] == 0
    return cells[floating], pieces[floating]


def _on_roof(cells: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """(K,) bool: the floating cells that are part of a roof under the sensor, or of its bonnet."""

    def whole(condition: np.ndarray) -> np.ndarray:
        return np.bincount(pieces, ~condition)[pieces] == 0

    xyz = _positions(cells)
    distance = np.hypot(xyz[:, 0], xyz[:, 1])
    under = whole(xyz[:, 2] < _CELL)
    around = under & (distance < _ROOF_RADIUS) & (distance > 2 * _CELL)
    largest = around & (pieces == np.bincount(pieces[around], minlength=1).argmax())
    if _widest_gap(xyz[around]) > _GAP and _widest_gap(xyz[largest]) > _GAP_IN_ONE_PIECE:
        return np.zeros(len(cells), bool)

    roof = under & ~whole(distance >= _ROOF_RADIUS)
    sideways = np.linalg.eigh(np.cov(xyz[roof, :2].T))[1][:, 0]
    across = xyz[:, :2] @ sideways
    in_line = np.abs(across) < np.abs(across[roof]).max() + 3 * _CELL
    height = xyz[:, 2] - (np.bincount(pieces, xyz[:, 2])[pieces] / np.bincount(pieces)[pieces])
    flat = under & whole(in_line & (np.abs(height) < 2 * _CELL)) & ~roof
    # A child's head over the bonnet's edge is flat and in line too. But it is narrow, and unlike
    # the arcs that rays draw on a bonnet it has no mirror image.
    wide = _extent(across / _CELL, pieces) >= _WIDE
    on_top = xyz[:, 2] > np.median(xyz[roof, 2]) - 1.5 * _CELL
    rows, mirrored = np.flatnonzero(flat), np.zeros(len(cells), bool)
    images = xyz[rows] - 2 * (across[rows] - across[roof].mean())[:, None] * np.r_[sideways, 0]
    twins = (cdist(images, xyz[rows]) < 3 * _CELL) & (pieces[rows, None] != pieces[rows])
    mirrored[rows] = twins.any(axis=1)
    return roof | (flat & (wide | whole(on_top) | ~whole(~mirrored)))


def _is_no_person(cells: np.ndarray, pieces: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(K,) bool for the cells of floating pieces, given (S, 3) upright points of the whole scan.

    Someone who keeps pace stays put too, and seems to float where the lowest beam cuts them off.
    """
    xyz = _positions(cells)
    x, y, tall = (_extent(axis / _CELL, pieces) for axis in xyz.T)
    lowest_ray = np.quantile(_elevation(points), 0.002)
    cut_off = np.bincount(pieces, _elevation(xyz) < lowest_ray + _UNDER_A_PIECE)[pieces] > 0
    mast = (np.maximum(x, y) <= _THIN) & (tall > _THIN)
    return mast | ((tall <= _FLAT) & ((np.maximum(x, y) >= _LONG) | ~cut_off))


def _extent(cells: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """(K,) how many cells each one's piece spans, from their (K,) places along an axis."""
    low, high = np.full((2, pieces.max(initial=0) + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, pieces, cells)
    np.maximum.at(high, pieces, cells)
    return np.round(high[pieces] - low[pieces]) + 1


def _elevation(xyz: np.ndarray) -> np.ndarray:
    return np.arctan2(xyz[:, 2], np.hypot(xyz[:, 0], xyz[:, 1]))


def suggested_crop_box(scan: Scan, own: np.ndarray) -> np.ndarray:
    """(6,) a `crop_box` about the one or more points of a scan that (N,) `own` marks."""
    xyz = scan.measured[own]
    xyz = xyz if scan.extrinsic is None else moved(xyz, scan.extrinsic)
    low, high = np.floor(xyz.min(axis=0) / _CELL - 0.25), np.ceil(xyz.max(axis=0) / _CELL + 0.25)
    return np.r_[low, high] * _CELL


def _widest_gap(xyz: np.ndarray) -> float:
    """Radians of the horizon in which the sensor has none of these (K, 3) points."""
    bearings = np.sort(np.arctan2(xyz[:, 1], xyz[:, 0]))
    return np.diff(bearings, append=bearings[:1] + 2 * np.pi).max() if len(xyz) else 2 * np.pi


def _positions(cells: np.ndarray) -> np.ndarray:
    return _CENTRES[np.column_stack(np.unravel_index(cells, (_SIDE,) * 3))]


@kernel
def _rasterise(xyz: np.ndarray, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cell, which is one past the last for a point off the grid, and the grid."""
    cells, occupied = np.empty(len(xyz), np.int32), np.zeros(_SIDE**3 + 1, np.bool_)
    m = rotation / _CELL
    for n in range(len(xyz)):
        x, y, z = xyz[n, 0], xyz[n, 1], xyz[n, 2]
        i = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + _SIDE / 2
        j = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + _SIDE / 2
        k = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + _SIDE / 2
        inside = 0 <= i < _SIDE and 0 <= j < _SIDE and 0 <= k < _SIDE
        cells[n] = (int(i) * _SIDE + int(j)) * _SIDE + int(k) if inside else _SIDE**3
        occupied[cells[n]] = True
    return cells, occupied[:-1].reshape(_SIDE, _SIDE, _SIDE)
