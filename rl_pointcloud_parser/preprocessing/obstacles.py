"""What stops a robot, and where it can drive, from a scan and its ground."""

from dataclasses import dataclass

import numpy as np

from ..cloud import Cloud
from ..geometry.voxels import NO_CELL, number_cells, pack
from ..jit import kernel
from .drops import find_drops
from .ground import Ground
from .ground.patches import CELL, NONE
from .ground.scan import Terrain
from .ground.terrain import STEEPEST
from .rays import RANGE, Rays, find_foreground, trace_rays
from .steps import find_reachable, find_steps

SPACING = 0.05  # metres, a Nav2 costmap's usual cell

_DOUBT = 0.16  # metres by which unproven ground may lie lower
_BESIDE = 2  # cells from drivable ground, within which a low point is more of it
_PROOF = 6  # patches that touch; fewer may be the top of a thing


@dataclass(frozen=True, eq=False)
class Obstacles:
    """Both are float32 in the cloud's frame, with one point to a cube of `SPACING`.

    Attributes:
        points: (K, 3) what is in the robot's way: things, the faces of steps, slopes that are
            too steep, and the stretches that may hold the edge of a drop.
        ground: (G, 3) the ground that it can reach without a step.
    """

    points: np.ndarray
    ground: np.ndarray


def find_obstacles(
    cloud: Cloud, ground: Ground, min_height: float = 0.08, max_height: float = 2.0
) -> Obstacles:
    """What is between two heights above the ground, in metres. A lower step is no obstacle.

    Rows of `cloud` that have become NaN since its ground was found are left out.
    """
    terrain = ground.terrain
    own_height = terrain.own.heights(terrain.xyz, terrain.relief.columns)
    rays = trace_rays(terrain, own_height, min_height)
    edges, brinks = find_drops(terrain, rays, min_height, SPACING)
    least, free = _column_limits(terrain, rays, brinks, min_height)
    kept = np.isfinite(cloud.xyz[:, 0])
    keys = _keys(
        *(terrain.xyz, kept, terrain.relief.columns.of_point, ground.height, own_height),
        *(rays.fallen, terrain.bare, least, free, float(min_height), float(max_height)),
    )
    rows = number_cells(keys)[1]
    drivable = (keys[rows] & 1) == 1
    points, floor = (cloud.xyz.take(rows.compress(each), 0) for each in (~drivable, drivable))
    points = np.concatenate([points, edges @ terrain.turn + terrain.origin], dtype=np.float32)
    return Obstacles(points, np.asarray(floor, np.float32))


def _column_limits(
    terrain: Terrain, rays: Rays, brinks: np.ndarray, min_height: float
) -> tuple[np.ndarray, np.ndarray]:
    """(C,) the height from which a point is an obstacle, and (C,) whether lower ones are ground."""
    columns, own = terrain.relief.columns, terrain.own
    if not terrain.seen:
        return np.full(len(own.gap), -np.inf), np.zeros(len(own.gap), bool)
    beside = own.gap < _BESIDE * columns.size
    # The robot may be level with gravity or with its own hill, so either excuses a slope.
    slopes = own.planes[:, 1:]
    steep = np.minimum(_squared(slopes), _squared(slopes - terrain.foot[1:])) > STEEPEST**2
    steep &= own.gap == 0

    steps = find_steps(terrain, min_height)
    reachable = find_reachable(terrain, steep | (steps > 0), brinks, min_height)
    lower = np.maximum(steps, _DOUBT * _doubtful(terrain, rays, beside))
    return np.where(steep, -min_height, min_height - lower), reachable[own.source] & beside


def _doubtful(terrain: Terrain, rays: Rays, beside: np.ndarray) -> np.ndarray:
    """(C,) bool: what stands where the ground is unproven, and so may stand lower than it."""
    (columns, patches, surfaces, _), source = terrain.relief, terrain.own.source
    island = surfaces.island + 1
    proven = beside & (np.bincount(island)[island[source]] >= _PROOF)
    upright = np.flatnonzero(columns.upright & ~proven & (_squared(columns.centre) < RANGE**2))
    around = columns.links[upright]
    apart = abs(columns.centre[around] - columns.centre[upright, None]).max(2, initial=0)
    doubtful = np.zeros(len(source), bool)
    doubtful[upright] = doubtful[around[(around != NONE) & (apart < 1.5 * CELL)]] = True
    foreground = find_foreground(terrain, rays)
    doubtful = (doubtful & ~proven) | (foreground[source] & beside)
    doubtful[patches.column[foreground]] = True
    return doubtful


def _squared(xy: np.ndarray) -> np.ndarray:
    return np.asarray(xy[:, 0] ** 2 + xy[:, 1] ** 2)


@kernel
def _keys(
    xyz: np.ndarray,
    kept: np.ndarray,
    column: np.ndarray,
    height: np.ndarray,
    own_height: np.ndarray,
    fallen: np.ndarray,
    bare: np.ndarray,
    least: np.ndarray,
    free: np.ndarray,
    min_height: float,
    max_height: float,
) -> np.ndarray:
    """A voxel key for each point: even for an obstacle, odd for drivable ground, or `NO_CELL`."""
    keys = np.full(len(xyz), NO_CELL, np.int64)
    for i in range(len(xyz)):
        c = column[i]
        if c == NONE or not kept[i]:
            continue
        # By a drop, a thing may stand on either level.
        stands = least[c] <= own_height[i] <= max_height or min_height <= height[i] <= max_height
        if stands or (fallen[i] and (bare[c] or height[i] < -min_height)):
            is_ground = 0
        elif free[c] and abs(own_height[i]) < min_height:
            is_ground = 1
        else:
            continue
        x, y, z = xyz[i, 0] * (1 / SPACING), xyz[i, 1] * (1 / SPACING), xyz[i, 2] * (1 / SPACING)
        keys[i] = pack(int(np.floor(x)), int(np.floor(y)), 2 * int(np.floor(z)) + is_ground)
    return keys
