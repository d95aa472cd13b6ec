"""The two signs of gravity in a cloud: a floor, and things that stand plumb."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.transforms import upright

_FEWEST_POINTS = 50
_PLANES, _PLANE_POINTS = 384, 1024
_LEAST_SUPPORT = 0.06
_RAISED = 0.15  # metres above the floor


class Floor(NamedTuple):
    """A plane that little lies under.

    Attributes:
        normal: (3,) unit vector, upwards.
        depth: Metres from it up to the origin.
        support: The share of the points on it, less half the share under it.
    """

    normal: np.ndarray
    depth: float
    support: float


def find_floor(xyz: np.ndarray, up: np.ndarray, steepest: float, sensor: bool) -> Floor | None:
    """The best floor among (K, 3) points within `steepest` radians of (3,) `up`, by RANSAC.

    `sensor` says that they were seen from the origin, which is then above the floor.
    """
    xyz = xyz[:_PLANE_POINTS]
    if len(xyz) < _FEWEST_POINTS:
        return None
    # A floor may be a small part of the view, so half of the planes go through near points.
    rng, height = np.random.default_rng(0), xyz @ up
    seeds = xyz[rng.choice(np.flatnonzero(height <= np.median(height)), _PLANES)]
    near = cKDTree(xyz).query(seeds, min(len(xyz), 48))[1]
    b, c = xyz[near[np.arange(_PLANES), rng.integers(4, near.shape[1], size=(2, _PLANES))]]
    b[::2], c[::2] = np.roll(seeds, 1, 0)[::2], np.roll(seeds, 2, 0)[::2]
    normals = np.cross(b - seeds, c - seeds)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    normals *= np.sign(normals @ up)[:, None]
    depths = -np.einsum("ij,ij->i", normals, seeds)
    # One ring of a LiDAR lies in a plane through the sensor, which is no floor.
    possible = (normals @ up > np.cos(steepest)) & ((depths > 0.1) | (not sensor))
    if not possible.any():
        return None
    normals, depths = normals[possible], depths[possible]
    ranges = np.linalg.norm(xyz - (0 if sensor else np.median(xyz, axis=0)), axis=1)
    tolerance = (0.015 + 0.005 * ranges).astype(np.float32)

    def support(above: np.ndarray) -> np.ndarray:
        on, under = np.abs(above) < tolerance, above < -3 * tolerance
        return (np.count_nonzero(on, -1) - np.count_nonzero(under, -1) / 2) / len(xyz)

    above = np.c_[normals, depths].astype(np.float32) @ np.c_[xyz, np.ones(len(xyz))].T.astype(
        np.float32
    )
    best = np.argmax(support(above) * (normals @ up))
    normal, heights = normals[best], above[best]
    for _ in range(3):
        if len(on := xyz[np.abs(heights) < tolerance]) < 10:
            return None
        spreads, axes = np.linalg.eigh(np.cov(on.T))
        normal = axes[:, 0] * np.sign(axes[:, 0] @ normal)
        heights = (xyz - on.mean(axis=0)) @ normal
    floor = Floor(normal, float(-on.mean(axis=0) @ normal), float(support(heights)))
    is_strip = spreads[1] < 25 * spreads[0]  # across a wall, and no surface
    unlikely = normal @ up < np.cos(steepest) or (sensor and floor.depth < 0.1)
    return None if is_strip or unlikely or floor.support < _LEAST_SUPPORT else floor


def plumb_gain(xyz: np.ndarray, floor: Floor, up: np.ndarray) -> float:
    """How much better the things on a floor stand along its normal than along (3,) `up`.

    Seen from true above, walls and poles crowd into lines and spots. This is the fall in the log of
    the distance between such points: about 0.2 if the cloud is tilted, as much below 0 if the floor
    is a slope, and 0 if nothing stands on it.
    """
    raised = xyz[xyz @ floor.normal + floor.depth > _RAISED]
    if len(raised) < 2 * _FEWEST_POINTS:
        return 0.0
    return plan_spread(raised, up) - plan_spread(raised, floor.normal)


def plan_spread(xyz: np.ndarray, up: np.ndarray) -> float:
    """How loosely N > 64 points, (N, 3), lie as seen from along (3,) `up`. Lines and spots are low.

    It is the mean log distance to the 8th neighbour, less half of that to the 64th.
    """
    from_above = xyz @ upright(up)[:2].T
    near, far = np.log(cKDTree(from_above).query(from_above[::4], [8, 64])[0] + 0.005).mean(0)
    return float(near - far / 2)  # a slanted view shrinks all distances, which proves nothing
