"""ICP, and how well two clouds then coincide.

`Surface.register` is point-to-plane ICP (Chen and Medioni 1992), for scans and maps.
`register_shift` follows one object from scan to scan, from a few dozen points.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from ..cloud import spread_rows
from ..jit import fast_kernel
from .transforms import moved
from .voxels import Z_BITS, voxel_keys

_NEIGHBOURS = 12  # points from which a normal is estimated
_PATCH = 10  # spacings within which they must lie
_FLAT = 0.05  # a patch's least width, as a share of its length, both squared
_STEPS = 6  # at each matching distance
_DAMPING = 1.0  # as much as one point that holds the cloud where it is
_STACKED = (0.7, 8.0)  # spacings between two points of one upright surface
_COVER = 5  # spacings across a cell that counts as surveyed if it has a point
_ON = 2.0  # spacings from a point to the surface that it is on


class Surface:
    """A cloud in a level frame, thinned to one point in each cube of `spacing` metres.

    Attributes:
        xyz: (N, 3) float64, column by column and from the bottom up.
        upright: (U, 3) those that have another just above or below them. Ground fits any ground,
            so only these say whether two clouds are of one place.
    """

    def __init__(self, xyz: np.ndarray, spacing: float) -> None:
        self.spacing = spacing
        self._origin = np.median(xyz[:: 1 + len(xyz) // 1000], axis=0) if len(xyz) else np.zeros(3)
        keys, rows = np.unique(self._keys(xyz, spacing), return_index=True)
        self.xyz = xyz[rows].astype(np.float64, copy=False)
        rises = np.diff(self.xyz[:, 2]) / spacing
        stacked = (np.diff(keys >> Z_BITS) == 0) & (rises > _STACKED[0]) & (rises < _STACKED[1])
        self.upright = self.xyz[(np.r_[stacked, False] | np.r_[False, stacked])[: len(keys)]]

    @cached_property
    def tree(self) -> cKDTree:
        """A k-d tree of `xyz`."""
        return cKDTree(self.xyz, balanced_tree=False, compact_nodes=False)

    def sample(self, most: int) -> np.ndarray:
        """Up to `most` points to register, of which two thirds are upright."""
        return np.r_[_spread(self.upright, 2 * most // 3), _spread(self.xyz, most // 3)]

    def holds(self, xyz: np.ndarray, within: float = 0.0) -> np.ndarray:
        """(N,) bool: whether each of (N, 3) points is on it, or `within` so many metres of it."""
        distance = max(within, _ON * self.spacing)
        return np.isfinite(self.tree.query(xyz, distance_upper_bound=distance)[0])

    def covers(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) bool: whether it has any point near each of (N, 3), as seen from above."""
        cells = self._keys(xyz, _COVER * self.spacing) >> Z_BITS
        return self._covered.take(self._covered.searchsorted(cells), mode="clip") == cells

    def overlap(self, other: "Surface", transform: np.ndarray, most: int = 3000) -> float:
        """The share of its upright points that a (4, 4) transform puts on `other`.

        Only those count that land where `other` has any points, as seen from above.
        """
        xyz = moved(_spread(self.upright, most), transform)
        held = other.holds(xyz)
        return float(held.sum() / max((held | other.covers(xyz)).sum(), 0.15 * len(xyz), 1))

    def register(
        self, xyz: np.ndarray, transform: np.ndarray, distances: Sequence[float], tilt: bool = True
    ) -> np.ndarray:
        """The (4, 4) transform near `transform` that lays (N, 3) points on it.

        What the scene does not fix, such as the way along a corridor, stays as it was.

        Args:
            distances: Spacings from a point to its match, for each round, the widest first.
            tilt: Whether the points may turn about more than z.
        """
        free = [0, 1, 2, 3, 4, 5] if tilt else [0, 1, 2, 5]
        for distance in np.multiply(distances, self.spacing):
            for _ in range(_STEPS):
                current = moved(xyz, transform)
                rows = self.tree.query(current, distance_upper_bound=distance)[1]
                current, rows = current[rows < len(self.xyz)], rows[rows < len(self.xyz)]
                if not len(rows):
                    return transform
                normals, pivot = self._normals_at(rows), current.mean(axis=0)
                errors = np.einsum("ij,ij->i", normals, current - self.xyz[rows])
                jacobian = np.c_[normals, np.cross(current - pivot, normals)][:, free]
                weighted = jacobian.T / (1 + (3 * errors / distance) ** 2) ** 2  # Geman-McClure
                step = np.zeros(6)
                step[free] = np.linalg.solve(
                    weighted @ jacobian + _DAMPING * np.eye(len(free)), -weighted @ errors
                )
                change = np.eye(4)
                change[:3, :3] = Rotation.from_rotvec(step[3:]).as_matrix()
                change[:3, 3] = pivot + step[:3] - change[:3, :3] @ pivot
                transform = change @ transform
                if np.abs(jacobian @ step[free]).max() < 0.02 * distance:
                    break
        return transform

    @cached_property
    def _covered(self) -> np.ndarray:
        cells = np.sort(self._keys(self.xyz, _COVER * self.spacing) >> Z_BITS)
        return np.r_[-1, cells[np.diff(cells, prepend=-1) > 0]]

    @cached_property
    def _normals(self) -> np.ndarray:
        return np.full(self.xyz.shape, np.nan, np.float32)

    def _normals_at(self, rows: np.ndarray) -> np.ndarray:
        """(K, 3), each found when it is first wanted. A line, such as a LiDAR's ring, has 0."""
        new = np.unique(rows[np.isnan(self._normals[rows, 0])])
        near = self.tree.query(
            self.xyz[new], _NEIGHBOURS, distance_upper_bound=_PATCH * self.spacing
        )[1]
        patches = self.xyz[np.where(near < len(self.xyz), near, new[:, None])]
        patches -= patches.mean(axis=1, keepdims=True)
        spreads, axes = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)
        self._normals[new] = axes[:, :, 0] * (spreads[:, 1:2] > _FLAT * spreads[:, 2:])
        return self._normals[rows]

    def _keys(self, xyz: np.ndarray, size: float) -> np.ndarray:
        return voxel_keys((xyz - self._origin) / size)


def apart(one: np.ndarray, other: np.ndarray, xyz: np.ndarray) -> float:
    """Mean metres between where two (4, 4) transforms put (N, 3) points."""
    return float(np.linalg.norm(moved(xyz, one) - moved(xyz, other), axis=1).mean())


def _spread(xyz: np.ndarray, most: int) -> np.ndarray:
    return xyz[spread_rows(len(xyz), most)]


@fast_kernel
def register_shift(
    old: np.ndarray, probes: np.ndarray, shift: np.ndarray, tolerance: float, iterations: int
) -> float:
    """Refine, in place, the (3,) shift that lays (3, K) old points on (P, 3) new ones.

    This is point-to-point ICP with no rotation, which a few rings on one side of an object would
    not settle. It compares every pair, so K is at most 4096. Gives the mean distance from a new
    point to the nearest old one, as a share of `tolerance` and at most 1.
    """
    gaps, residual = np.empty(old.shape[1], np.float32), 1.0
    for iteration in range(iterations + 1):
        pull, weights, residual = np.zeros(3), 0.0, 0.0
        for probe in probes:
            x, y = np.float32(probe[0] - shift[0]), np.float32(probe[1] - shift[1])
            z = np.float32(probe[2] - shift[2])
            for k in range(len(gaps)):
                dx, dy, dz = x - old[0, k], y - old[1, k], z - old[2, k]
                gaps[k] = dx * dx + dy * dy + dz * dz
            nearest = _argmin(gaps)
            gap = np.sqrt(gaps[nearest]) / tolerance
            weight = 1 / (1 + gap * gap)  # Cauchy's, so that a newly seen part pulls little
            pull[0] += weight * (x - old[0, nearest])
            pull[1] += weight * (y - old[1, nearest])
            pull[2] += weight * (z - old[2, nearest])
            weights += weight
            residual += min(gap, 1.0) / len(probes)
        if iteration < iterations:
            shift += pull / weights
    return residual


@fast_kernel
def _argmin(gaps: np.ndarray) -> int:
    """A vectorised argmin. Positive floats sort as their bits do; the lowest 12 take the row."""
    bits, best = gaps.view(np.int32), np.int32(0x7FFFFFFF)
    for k in range(len(bits)):
        best = min(best, np.int32(bits[k] & ~0xFFF | k))
    return int(best & 0xFFF)
