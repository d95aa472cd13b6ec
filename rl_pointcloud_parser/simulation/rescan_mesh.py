"""Triangles between the points of a cloud, so that it stops rays as its surfaces did.

Discs about each point would fatten chair legs and posts by the spacing of the points. Triangles
between the points end where the points end.
"""

import numpy as np
from scipy.spatial import Delaunay, QhullError, cKDTree

from ..jit import helper, kernel

_NEIGHBOURS = 20  # enough to reach from one ring of a LiDAR to the next
_CHUNK = 50_000  # points whose neighbourhoods are in memory at once
_TETRAHEDRON = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) / 3**0.5
_FACES = np.array([(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)])


def triangulate(
    xyz: np.ndarray, ground: np.ndarray, gap: np.ndarray, ground_gap: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mesh through level points, by Delaunay triangulation in each point's tangent plane.

    Args:
        xyz: (N, 3) metres, z up.
        ground: (N,) bool. These points are joined as seen from above, across what hid the ground.
        gap: (N,) metres: the longest edge at each point. A wider opening stays open.
        ground_gap: The same for the ground.

    Returns:
        (V, 3) float32 vertices, (T, 3) uint32 triangles, and (V,) the row of each vertex's point.
    """
    tree, count = cKDTree(xyz), min(_NEIGHBOURS, len(xyz))
    vertices, spacing, fans = xyz.copy(), np.empty(len(xyz)), []
    for start in range(0, len(xyz), _CHUNK):
        rows = np.arange(start, min(start + _CHUNK, len(xyz)))
        distances, near = tree.query(xyz[rows], count)
        offsets = xyz[near] - xyz[rows, None]
        axes, shift = _planes(offsets)
        vertices[rows] += shift
        spacing[rows] = distances[:, 1]
        near[distances > gap[rows, None]] = -1
        stands = ~ground[rows]
        fans.append(_fans(rows[stands], near[stands], (offsets @ axes)[stands], gap))
    triangles = np.concatenate([_once(np.concatenate(fans)), _terrain(xyz, ground, ground_gap)])

    # A wire or a far post is a single file of points, which spans no triangle.
    lone = np.flatnonzero((np.bincount(triangles.ravel(), minlength=len(xyz)) < 2) & ~ground)
    radius = np.minimum(0.7 * spacing[lone], 0.2 * gap[lone])
    specks = xyz[lone, None] + radius[:, None, None] * _TETRAHEDRON
    faces = len(xyz) + 4 * np.arange(len(lone))[:, None, None] + _FACES
    return (
        np.concatenate([vertices, specks.reshape(-1, 3)]).astype(np.float32),
        np.concatenate([triangles, faces.reshape(-1, 3)]).astype(np.uint32),
        np.r_[np.arange(len(xyz)), np.repeat(lone, 4)],
    )


def _planes(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (N, K, 3) offsets to neighbours: (N, 3, 2) tangents, and (N, 3) steps onto the plane."""
    middle = offsets.mean(1)
    centred = offsets - middle[:, None]
    spread, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
    normal = axes[:, :, 0]
    # The first sensor's noise is taken off flat surfaces only, so that edges stay sharp.
    flat = spread[:, 0] < 0.12 * spread[:, 1]
    return axes[:, :, 1:], normal * (flat * (middle * normal).sum(1))[:, None]


@kernel
def _fans(rows: np.ndarray, near: np.ndarray, flat: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """(T, 3) Delaunay triangles about each point, from (N, K, 2) neighbours in its plane."""
    triangles, count = np.empty((near.size, 3), np.int64), 0
    for i in range(len(rows)):
        for a in range(1, near.shape[1]):
            if near[i, a] < 0:
                break
            b = _third_corner(flat[i], near[i], a)
            if b < 0:
                continue
            if (
                np.hypot(flat[i, a, 0] - flat[i, b, 0], flat[i, a, 1] - flat[i, b, 1])
                < gap[rows[i]]
            ):
                triangles[count] = rows[i], near[i, a], near[i, b]
                count += 1
    return triangles[:count]


@helper
def _third_corner(flat: np.ndarray, near: np.ndarray, a: int) -> int:
    """The neighbour left of the edge from the origin to `a` whose circle is empty, or -1."""
    best, left, right = -1, np.inf, -np.inf
    for b in range(1, len(near)):
        if near[b] < 0:
            break
        side = flat[a, 0] * flat[b, 1] - flat[a, 1] * flat[b, 0]
        if b == a or abs(side) < 1e-9:
            continue
        # How far to the left of the edge the centre of the circle through the three lies.
        centre = flat[b, 0] * (flat[b, 0] - flat[a, 0]) + flat[b, 1] * (flat[b, 1] - flat[a, 1])
        centre /= side
        if side < 0:
            right = max(right, centre)
        elif centre < left:
            best, left = b, centre
    return best if right <= left + 1e-4 else -1


def _once(triangles: np.ndarray) -> np.ndarray:
    """Each corner of a triangle finds it, so most come three times."""
    triangles = np.sort(triangles, 1)
    triangles = triangles[np.lexsort(triangles.T)]
    return triangles[np.diff(triangles, axis=0, prepend=-1).any(1)]


def _terrain(xyz: np.ndarray, ground: np.ndarray, gap: float) -> np.ndarray:
    rows = np.flatnonzero(ground)
    try:
        triangles = rows[Delaunay(xyz[rows, :2]).simplices]
    except QhullError:  # the points lie in a line
        return np.empty((0, 3), np.int64)
    edges = xyz[triangles] - xyz[np.roll(triangles, 1, 1)]
    return triangles[np.linalg.norm(edges, axis=2).max(1) < gap]
